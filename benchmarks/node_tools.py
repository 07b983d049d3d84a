"""splat-transform and the Khronos validator: the peers that the formats are checked and timed against."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .paths import ROOT

FOLDER = Path(os.environ.get("BLENDER_GS_NODE_TOOLS", ROOT / "build/node"))
INSTALL = f"npm install --prefix {FOLDER} @playcanvas/splat-transform@3.13.1 gltf-validator@2.0.0-dev.3.10"
_SPLAT_TRANSFORM = FOLDER / "node_modules/@playcanvas/splat-transform"
_VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then(report => console.log(JSON.stringify(report.issues)));
"""


def are_installed() -> bool:
    return bool(shutil.which("node")) and _SPLAT_TRANSFORM.is_dir()


def splat_transform(*arguments: object) -> list[str]:
    """Its command. It takes an SPZ's Y for down, against the specification."""
    return ["node", str(_SPLAT_TRANSFORM / "bin/cli.mjs"), "-q", "-w", "-g", "cpu", *map(str, arguments)]


def gltf_messages(path: Path) -> list[dict[str, Any]]:
    report = subprocess.run(["node", "-e", _VALIDATE, path], cwd=FOLDER, capture_output=True, check=True)
    return json.loads(report.stdout)["messages"]

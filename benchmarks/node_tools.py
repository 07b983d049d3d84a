"""splat-transform and the Khronos validator: the peers that the formats are checked and timed against."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from dev import NODE_PACKAGES, NODE_TOOLS

INSTALL = f"npm install --prefix {NODE_TOOLS} {' '.join(NODE_PACKAGES)}"
_SPLAT_TRANSFORM = NODE_TOOLS / "node_modules/@playcanvas/splat-transform"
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
    report = subprocess.run(["node", "-e", _VALIDATE, path], cwd=NODE_TOOLS, capture_output=True, check=True)
    return json.loads(report.stdout)["messages"]

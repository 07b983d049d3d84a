"""The text for a bug report: versions, hardware, the self-tests, and where the last unexpected error arose.

It is meant to be pasted in public. Messages can name a user's files, so of an error it keeps only the type
and the lines of code.
"""

import json
import os
import platform
import re
import tempfile
import tomllib
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PureWindowsPath

from ..core.errors import UserError
from ..core.explain import LOG_PREFIX
from . import worker
from .job import Job

ADDON_FOLDER = Path(__file__).parents[1]
LIBRARIES = ("numpy", "pillow", "pycolmap", "av", "cuda-bindings", "wgpu")
FRAME = re.compile(r'^ +File "(?P<file>.+)", line (?P<line>\d+), in (?P<function>\S+)$', re.MULTILINE)
ERROR_TYPE = re.compile(r"^[\w.]+(?:Error|Exception)(?=:|$)", re.MULTILINE)
# From the start of an absolute path to the end of its line, since a path may hold spaces.
PATH = re.compile(r"(?<![\w.])(?:[A-Za-z]:[\\/]|\\\\|~?/(?=\S)).*")


def diagnostics(job: Job, python: Path | None, blender: list[str]) -> str:
    """`blender` are lines about Blender itself, and `python` is the trainer's, if the user has named one."""
    import psutil

    job.status("Testing the devices")
    try:
        self_tests = json.dumps(worker.run(job, python, ["doctor"]), indent=1)
    except UserError as error:
        self_tests = f"The trainer does not start: {error}"
    version = tomllib.loads((ADDON_FOLDER / "blender_manifest.toml").read_text("utf-8"))["version"]
    lines = [
        f"blender-gs {version}",
        *blender,
        f"{platform.platform()}, Python {platform.python_version()}",
        f"{os.cpu_count()} logical cores, {psutil.virtual_memory().total / 2**30:.0f} GB of memory",
        ", ".join(_library_versions()),
        f"Trainer: {'a Python that the user named' if python else 'bundled'}",
        PATH.sub("<path>", self_tests),
        *_last_error(),
    ]
    return "\n".join(lines)


def _library_versions() -> list[str]:
    versions = []
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # Not every platform has all of them.
            versions.append(f"{name} {metadata.version(name)}")
    return versions


def _last_error() -> list[str]:
    logs = [log for log in Path(tempfile.gettempdir()).glob(f"{LOG_PREFIX}*.log") if os.access(log, os.R_OK)]
    if not logs:
        return []
    log = max(logs, key=os.path.getmtime).read_text("utf-8")
    frames = (
        # A Windows path reads both kinds of separator.
        f"  {PureWindowsPath(frame['file']).name}, line {frame['line']}, in {frame['function']}"
        for frame in FRAME.finditer(log)
    )
    return [f"Last unexpected error: {', '.join(ERROR_TYPE.findall(log))}", *frames]

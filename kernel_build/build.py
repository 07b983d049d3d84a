"""Drives ninja over both back ends' rules."""

import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import ninja
from filelock import FileLock
from ninja.ninja_syntax import Writer, escape

from . import cpu, cuda, gpu
from .headers import write_headers
from .paths import BUILD, ROOT
from .rule import Rule

# Named as Blender names them, with whether NVIDIA's driver exists there.
PLATFORMS = {"linux-x64": True, "linux-arm64": True, "windows-x64": True, "macos-arm64": False}
BACKENDS = ("cpu", "cuda", "gpu")


def host_platform() -> str:
    system = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]
    return f"{system}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"


def build(
    target: str | None = None, backends: Sequence[str] = BACKENDS, only: str | None = None
) -> list[Path]:
    """Build what is out of date for a platform, and return the files that its package must carry.

    `only` names the one instruction set or CUDA target to build.
    """
    target = target or host_platform()
    write_headers()
    rules = cpu.rules(target, only) if "cpu" in backends else []
    if "cuda" in backends and PLATFORMS[target]:
        rules += cuda.rules([only] if only else cuda.TARGETS)
    if "gpu" in backends:
        rules += gpu.rules()
    run_rules(rules, target)
    return [rule.output for rule in rules if not rule.output.is_relative_to(BUILD)]


def run_rules(rules: Sequence[Rule], name: str) -> None:
    with FileLock(BUILD / "lock"):  # two ninjas in one folder would spoil each other's log and outputs
        _run_ninja(rules, name)


def _run_ninja(rules: Sequence[Rule], name: str) -> None:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    script = BUILD / f"{name}.ninja"
    with script.open("w", encoding="utf-8") as file:
        writer = Writer(file, width=sys.maxsize)
        writer.variable("builddir", escape(str(BUILD)))
        writer.rule("run", "$line", description="$out")
        for rule in rules:
            line = escape(join([str(part) for part in rule.command]))
            writer.build(
                str(rule.output), "run", [str(path) for path in rule.inputs], variables={"line": line}
            )
    subprocess.run([Path(ninja.BIN_DIR) / "ninja", "-f", script], cwd=ROOT, check=True)

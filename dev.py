"""Sets up .venv with everything that the project needs, then runs a task in it.

    python3 dev.py test [PYTEST ARGUMENTS]
    python3 dev.py demo [ARGUMENTS]
    python3 dev.py lint
    python3 dev.py zip [ARGUMENTS]
    python3 dev.py setup

With BLENDER_GS_SERIES=5.3 set, a task runs on that series of Blender, in build/blender-5.3.
Any Python from 3.11 on can run this. It installs nothing outside the checkout but, on Debian or Ubuntu,
missing system packages.
"""

import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BLENDER = os.environ.get("BLENDER_GS_SERIES")
ENVIRONMENT = ROOT / "build" / f"blender-{BLENDER}" if BLENDER else ROOT / ".venv"
TOOLS = ROOT / "build" / "tools"
PYTHON_VERSION = "3.13"  # the only one that bpy is built for
TASKS = {
    "setup": [],
    "test": [["python", "-m", "pytest", "--numprocesses=2", "--dist=loadfile"]],
    "demo": [["python", "-m", "demo"]],
    "zip": [["python", "build_addon.py"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
}
# Debian's packages: by the library that bpy or pycolmap links, and by the program that the tests call.
LIBRARIES = {
    "GL": "libgl1",
    "EGL": "libegl1",
    "ICE": "libice6",
    "SM": "libsm6",
    "X11": "libx11-6",
    "Xext": "libxext6",
    "Xfixes": "libxfixes3",
    "Xi": "libxi6",
    "Xrender": "libxrender1",
    "xkbcommon": "libxkbcommon0",
}
TEST_PROGRAMS = {"g++": "g++", "qemu-aarch64": "qemu-user", "npm": "npm"}
NODE_TOOLS = ROOT / "build" / "node"
NODE_PACKAGES = ("@playcanvas/splat-transform@3.13.1", "gltf-validator@2.0.0-dev.3.10")


def program(environment: Path, name: str) -> Path:
    return environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name


def run(*command: object) -> None:
    if status := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(status)


def succeeds(*command: object) -> bool:
    return not subprocess.run([str(part) for part in command], capture_output=True, cwd=ROOT).returncode


def install_system_packages(programs: dict[str, str]) -> None:
    if sys.platform != "linux":
        return
    missing = [package for library, package in LIBRARIES.items() if not ctypes.util.find_library(library)]
    missing += [package for name, package in programs.items() if not shutil.which(name)]
    if not missing:
        return
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    if not all(map(shutil.which, apt)):
        print(f"Install these Debian packages, or your system's equivalents: {' '.join(missing)}")
        return
    print(f"Installing system packages: {' '.join(missing)}", flush=True)
    run(*apt, "update", "-qq")
    run(*apt, "install", "-qq", "--yes", "--no-install-recommends", *missing)


def find_uv() -> Path:
    if (found := shutil.which("uv")) and succeeds(found, "--version"):
        return Path(found)
    if not program(TOOLS, "uv").exists():
        if not succeeds(sys.executable, "-m", "ensurepip", "--version"):
            install_system_packages({"ensurepip": "python3-venv"})  # Debian ships Python without it
        run(sys.executable, "-m", "venv", TOOLS)
        run(program(TOOLS, "python"), "-m", "pip", "install", "--quiet", "uv")
    return program(TOOLS, "uv")


def find_python(uv: Path) -> Path | str:
    """An installed Python of the right version, else conda-forge's, else the version, for uv to download."""
    if succeeds(uv, "python", "find", "--no-project", PYTHON_VERSION):
        return PYTHON_VERSION
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    if installed := sorted(pyenv.glob(f"versions/{PYTHON_VERSION}.*/bin/python{PYTHON_VERSION}")):
        return installed[-1]
    if shutil.which("micromamba") and os.name != "nt":
        prefix = ROOT / "build" / "python"
        run(
            "micromamba",
            "create",
            "--yes",
            "--prefix",
            prefix,
            "-c",
            "conda-forge",
            f"python={PYTHON_VERSION}",
        )
        return program(prefix, "python")
    return PYTHON_VERSION


def install_python_packages() -> None:
    content = (ROOT / "pyproject.toml").read_bytes()
    stamp, digest = ENVIRONMENT / "installed", hashlib.sha256(content).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    uv, python = find_uv(), program(ENVIRONMENT, "python")
    if not python.exists():
        run(uv, "venv", "--no-project", "--python", find_python(uv), ENVIRONMENT)
    kernel_tools = tomllib.loads(content.decode())["build-system"]["requires"]
    run(uv, "pip", "install", "--python", python, "--group", "dev", "--editable", ".[train]", *kernel_tools)
    if BLENDER:
        run(uv, "pip", "install", "--python", python, f"bpy=={BLENDER}.*")
    stamp.write_text(digest)


def install_node_packages() -> None:
    """The programs that the splat formats are tested against."""
    if (npm := shutil.which("npm")) and not (NODE_TOOLS / "package.json").exists():
        run(npm, "install", "--silent", "--prefix", NODE_TOOLS, *NODE_PACKAGES)


def main() -> None:
    task, *arguments = sys.argv[1:] or [""]
    if task not in TASKS:
        sys.exit(__doc__)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # each worker would compile torch anew
    install_system_packages(TEST_PROGRAMS if task == "test" else {})
    install_python_packages()
    if task == "test":
        install_node_packages()
    if task != "lint":
        run(program(ENVIRONMENT, "python"), "-m", "kernel_build")
    for name, *rest in TASKS[task]:
        run(program(ENVIRONMENT, name), *rest, *arguments)


if __name__ == "__main__":
    main()

"""Sets up .venv with everything that the project needs, then runs a task in it.

    python3 dev.py test [PYTEST ARGUMENTS]
    python3 dev.py demo [ARGUMENTS]
    python3 dev.py lint
    python3 dev.py zip [ARGUMENTS]
    python3 dev.py setup
    python3 dev.py ranges     tests the library at both ends of the versions that pyproject.toml allows
    python3 dev.py pin        lists a changed pyproject.toml's packages in pins/, keeping the other versions
    python3 dev.py upgrade    raises every version in pins/, and runs all checks

It installs exactly the versions in pins/dev.txt, and the zip bundles those in pins/addon.txt.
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
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BLENDER = os.environ.get("BLENDER_GS_SERIES")
ENVIRONMENT = ROOT / "build" / f"blender-{BLENDER}" if BLENDER else ROOT / ".venv"
TOOLS = ROOT / "build" / "tools"
PYTHON_VERSION = "3.13"  # the only one that bpy is built for
# Each end of the library's ranges: how uv chooses the versions, and on which Python.
RANGE_ENDS = {"lowest-direct": "3.12", "highest": PYTHON_VERSION}
DEV_PINS, ADDON_PINS = ROOT / "pins" / "dev.txt", ROOT / "pins" / "addon.txt"
TASKS = {
    "setup": [],
    "test": [["python", "-m", "pytest", "--numprocesses=2", "--dist=loadfile"]],
    "demo": [["python", "-m", "demo"]],
    "zip": [["python", "build_addon.py"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
}
# Between them, these tests call every library that the package depends on.
RANGE_TESTS = ("tests/capture", "tests/cli/test_commands.py", "tests/formats/test_round_trips.py")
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
TEST_LIBRARIES = {"vulkan": "libvulkan1", "vulkan_lvp": "mesa-vulkan-drivers", "EGL_mesa": "libegl-mesa0"}
ZIP_PROGRAMS = {"npm": "npm"}  # for the viewer of web pages
TEST_PROGRAMS = ZIP_PROGRAMS | {"g++": "g++", "qemu-aarch64": "qemu-user", "chromium": "chromium"}
TEST_PROGRAMS |= {"/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1": "libc6-arm64-cross"}
NODE_TOOLS = ROOT / "build" / "node"
NODE_PACKAGES = ("@playcanvas/splat-transform@3.13.1", "gltf-validator@2.0.0-dev.3.10")


def program(environment: Path, name: str) -> Path:
    return environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name


def run(*command: object) -> None:
    if status := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(status)


def succeeds(*command: object) -> bool:
    return not subprocess.run([str(part) for part in command], capture_output=True, cwd=ROOT).returncode


def install_system_packages(programs: dict[str, str], libraries: dict[str, str] = LIBRARIES) -> None:
    if sys.platform != "linux":
        return
    missing = [package for library, package in libraries.items() if not ctypes.util.find_library(library)]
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
        run(program(TOOLS, "python"), "-m", "pip", "install", "--quiet", "--constraint", DEV_PINS, "uv")
    return program(TOOLS, "uv")


def find_python(uv: Path, version: str) -> Path | str:
    """An installed Python of that version, else conda-forge's, else the version, for uv to download."""
    if succeeds(uv, "python", "find", "--no-project", "--system", version):
        return version
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    if installed := sorted(pyenv.glob(f"versions/{version}.*/bin/python{version}")):
        return installed[-1]
    if shutil.which("micromamba") and os.name != "nt":
        prefix = ROOT / "build" / f"python-{version}"
        run("micromamba", "create", "--yes", "--prefix", prefix, "-c", "conda-forge", f"python={version}")
        return program(prefix, "python")
    return version


def install(environment: Path, python_version: str, *commands: list[object]) -> None:
    """Runs these `uv pip` commands on the environment, unless it already has today's packages."""
    content = (ROOT / "pyproject.toml").read_bytes() + DEV_PINS.read_bytes()
    stamp, digest = environment / "installed", hashlib.sha256(content).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    uv, python = find_uv(), program(environment, "python")
    if not python.exists():
        run(uv, "venv", "--no-project", "--python", find_python(uv, python_version), environment)
    for command in commands:
        run(uv, "pip", *command, "--python", python)
    stamp.write_text(digest)


def install_pinned_packages() -> None:
    # An editable install needs `editables`, which is among the pins.
    project: list[object] = ["install", "--no-deps", "--no-build-isolation", "--editable", "."]
    other_blender: list[list[object]] = [["install", f"bpy=={BLENDER}.*"]] if BLENDER else []
    install(ENVIRONMENT, PYTHON_VERSION, ["sync", DEV_PINS], project, *other_blender)


def write_pins(*options: str) -> None:
    """The lists hold only names, versions and platform markers, so they serve any package index."""
    compile_list = [find_uv(), "pip", "compile", "--quiet", "--universal", "--no-header", "--no-annotate"]
    compile_list += [f"--python-version={PYTHON_VERSION}", "pyproject.toml", *options]
    kernel_tools = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["build-system"]["requires"]
    with tempfile.TemporaryDirectory() as folder:
        (tools := Path(folder, "tools.txt")).write_text("\n".join([*kernel_tools, "editables"]))
        run(*compile_list, tools, "--extra=torch", "--group=dev", "--output-file", DEV_PINS)
    run(*compile_list, "--constraint", DEV_PINS, "--output-file", ADDON_PINS)


def test_ranges(arguments: list[str]) -> None:
    perform("setup", [])  # The kernels are built with the pinned tools, as they are for users.
    wanted: list[object] = ["--requirement=pyproject.toml", "--group=ranges", "--only-binary=:all:"]
    for resolution, python_version in RANGE_ENDS.items():
        environment = ROOT / "build" / resolution
        install(environment, python_version, ["install", "--upgrade", f"--resolution={resolution}", *wanted])
        run(program(environment, "python"), "-m", "pytest", *(arguments or RANGE_TESTS))


def install_node_packages() -> None:
    """The programs that the splat formats are tested against."""
    if (npm := shutil.which("npm")) and not (NODE_TOOLS / "package.json").exists():
        run(npm, "install", "--silent", "--prefix", NODE_TOOLS, *NODE_PACKAGES)


def perform(task: str, arguments: list[str]) -> None:
    if task == "test":
        install_system_packages(TEST_PROGRAMS, LIBRARIES | TEST_LIBRARIES)
    else:
        install_system_packages(ZIP_PROGRAMS if task in ("demo", "zip") else {})
    install_pinned_packages()
    if task == "test":
        install_node_packages()
    if task != "lint":
        run(program(ENVIRONMENT, "python"), "-m", "kernel_build")
        run(program(ENVIRONMENT, "python"), "-m", "web_viewer")
    for name, *rest in TASKS[task]:
        run(program(ENVIRONMENT, name), *rest, *arguments)


def main() -> None:
    task, *arguments = sys.argv[1:] or [""]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each test's process would compile its imports anew
    if task in TASKS:
        perform(task, arguments)
    elif task == "ranges":
        test_ranges(arguments)
    elif task == "pin":
        write_pins()
    elif task == "upgrade":
        write_pins("--upgrade")
        perform("lint", [])
        perform("test", ["-m", ""])  # the long tests too
        test_ranges([])
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()

"""Packages for a machine that has CUDA's tools, torch and pytest, but no network. Imports none of them."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from .paths import PACKED

# What such a machine lacks, of what training, the portable back end and the comparison need.
WHEELS = (
    "cattrs",
    "cffi",
    "platformdirs",
    "plyfile",
    "pycolmap",
    "pycparser",
    "rendercanvas",
    "wgpu",
    "zstandard",
)
PEER = "gsplat==1.5.3"
VULKAN_LOADERS = ("libvulkan1", "libegl1", "libglvnd0", "libopengl0", "libgl1", "libglx0", "libgles2")


def pack_tools(folder: Path, python_version: str) -> None:
    """Downloads the versions that are installed here, for Linux on x86-64."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    command += [f"--python-version={python_version}", "--platform=manylinux2014_x86_64", f"--dest={folder}"]
    command += [f"--platform=manylinux_2_{glibc}_x86_64" for glibc in range(17, 36)]
    subprocess.run([*command, PEER, *(f"{name}=={version(name)}" for name in WHEELS)], check=True)
    subprocess.run(["apt-get", "download", "-qq", *VULKAN_LOADERS], cwd=folder, check=True)


def unpack_tools(packed: Path = PACKED) -> None:
    """Makes them available to this process and its children, and changes nothing outside the folder."""
    tools, site, draft = packed / "tools", packed / "site", packed / "unpacking"
    if tools.is_dir() and not site.is_dir():
        for wheel in tools.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(draft)
        for package in tools.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, draft], check=True)
        draft.rename(site)
    if site.is_dir() and str(site) not in sys.path:
        sys.path.insert(0, str(site))
        for name, folder in (("PYTHONPATH", site), ("LD_LIBRARY_PATH", site / "usr/lib/x86_64-linux-gnu")):
            os.environ[name] = os.pathsep.join(filter(None, (os.environ.get(name), str(folder))))

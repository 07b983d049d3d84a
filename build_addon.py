"""Builds the add-on's zip: the package, its kernels for one platform, and the wheels that it needs."""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from packaging.requirements import Requirement

import web_viewer
from blender_gs.core.files import replacing
from kernel_build.build import build as build_kernels
from kernel_build.build import host_platform
from kernel_build.paths import PACKAGE, ROOT

BLENDER_PYTHON = "3.13"  # that of Blender's own builds; a Linux distribution's may have another
MANIFEST = "blender_manifest.toml"
PINS = ROOT / "pins" / "addon.txt"
WHEEL_CACHE = ROOT / "build" / "wheels"
LICENCE_FILE = re.compile(r".*\.dist-info/(.*/)?(LICEN[CS]E|COPYING|NOTICE)[^/]*", re.IGNORECASE)
BLENDER_HAS = ("attrs", "cattrs", "numpy", "typing-extensions", "zstandard")


class Platform(NamedTuple):
    sys_platform: str
    machine: str
    wheel_tags: tuple[str, ...]


# Blender asks for glibc 2.28, so any wheel for that or an older one will do.
PLATFORMS = {
    "linux-x64": Platform(
        "linux", "x86_64", tuple(f"manylinux_2_{minor}_x86_64" for minor in range(28, 16, -1))
    ),
    "windows-x64": Platform("win32", "AMD64", ("win_amd64",)),
    "macos-arm64": Platform("darwin", "arm64", ("macosx_14_0_arm64",)),
}


def build(
    platform: str | None = None, python_version: str = BLENDER_PYTHON, output: Path = ROOT / "dist"
) -> Path:
    platform = platform or host_platform()
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    wheels = fetch_wheels(platform, python_version)
    package_files = sorted(
        [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.html"), *build_kernels(platform), *web_viewer.fetch()]
    )
    suffix = "" if python_version == BLENDER_PYTHON else f"-cp{python_version.replace('.', '')}"
    path = output / f"blender_gs-{project['version']}-{platform}{suffix}.zip"
    output.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, manifest(project["version"], platform, wheels))
        for file in package_files:
            archive.write(file, file.relative_to(PACKAGE))
        for name in ("LICENSE", "THIRD_PARTY.md"):
            archive.write(ROOT / name, name)
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)
            for name, text in licences(wheel).items():
                archive.writestr(f"licenses/{name}", text)
    return path


def manifest(version: str, platform: str, wheels: list[Path]) -> str:
    source = (PACKAGE / MANIFEST).read_text(encoding="utf-8")
    if tomllib.loads(source)["version"] != version:
        sys.exit(f"{MANIFEST} and pyproject.toml must have the same version.")
    paths = [f"./wheels/{wheel.name}" for wheel in wheels]
    # Keys after a table would belong to it, so these go first.
    return f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(paths)}\n{source}"


def licences(wheel: Path) -> dict[str, bytes]:
    """The licence texts in a wheel, by package and file name."""
    with zipfile.ZipFile(wheel) as archive:
        names = (name for name in archive.namelist() if LICENCE_FILE.fullmatch(name))
        return {f"{wheel.name.split('-')[0]}/{name.rpartition('/')[2]}": archive.read(name) for name in names}


def pinned_requirements(platform: str, python_version: str) -> list[Requirement]:
    """What the zip bundles for a platform. pip would judge the list's markers by this machine instead."""
    target = PLATFORMS[platform]
    markers = {"sys_platform": target.sys_platform, "platform_machine": target.machine}
    markers |= {"python_version": python_version, "python_full_version": f"{python_version}.0"}
    return [
        requirement
        for requirement in map(Requirement, PINS.read_text(encoding="utf-8").splitlines())
        if requirement.name not in BLENDER_HAS
        and (not requirement.marker or requirement.marker.evaluate(markers))
    ]


def fetch_wheels(platform: str, python_version: str = BLENDER_PYTHON) -> list[Path]:
    """The pinned wheels, downloaded once for each list of pins."""
    target = PLATFORMS[platform]
    wanted = [f"{each.name}{each.specifier}" for each in pinned_requirements(platform, python_version)]
    key = hashlib.sha256(repr((wanted, target)).encode()).hexdigest()[:8]
    folder = WHEEL_CACHE / f"{platform}-{python_version}-{key}"
    if not folder.is_dir():
        WHEEL_CACHE.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=WHEEL_CACHE) as scratch:
            download = Path(scratch) / "wheels"
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", "--no-deps"]
            command += [f"--dest={download}", f"--python-version={python_version}"]
            command += [f"--platform={tag}" for tag in target.wheel_tags]
            subprocess.run([*command, *wanted], check=True)
            with suppress(OSError):  # Another build has put the same wheels there meanwhile.
                download.rename(folder)
    return sorted(folder.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--platform", choices=[*PLATFORMS, "all"], default=host_platform(), help="default: this one"
    )
    parser.add_argument("--python-version", default=BLENDER_PYTHON, help="Blender's (default: %(default)s)")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="folder (default: dist)")
    options = parser.parse_args()
    if options.platform not in (*PLATFORMS, "all"):
        parser.error(f"choose a --platform: pycolmap has no wheel for {host_platform()}")
    for platform in PLATFORMS if options.platform == "all" else [options.platform]:
        print(build(platform, options.python_version, options.output))


if __name__ == "__main__":
    main()

"""What the zips bundle: the tested versions, their licences, and every library that those link."""

import re
import tomllib
import zipfile
from functools import cache
from importlib import metadata

import lief
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

import build_addon
from kernel_build.paths import ROOT

BINARY = re.compile(r".*\.(so(\.\d+)*|dll|pyd|dylib)")
OPENMP = re.compile(r"(libgomp|libomp|libiomp|vcomp)")
# What the system provides, on the oldest one that is supported, or Blender's Python does.
PROVIDED = {
    "linux-x64": r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\+\+|z))\.so\.\d",
    "windows-x64": r"(api-ms-win-.*|advapi32|avicap32|bcrypt|crypt32|dbghelp|gdi32|iphlpapi|kernel32"
    r"|msvcrt|ncrypt|ole32|oleaut32|pdh|powrprof|psapi|secur32|shell32|shlwapi|user32|ws2_32"
    r"|bcryptprimitives|ntdll|opengl32|setupapi"
    r"|python3|python313|vcruntime140|vcruntime140_1)\.dll",
    "macos-arm64": r"/system/library/frameworks/.*"
    r"|/usr/lib/lib(system\.b|bz2\.1\.0|c\+\+\.1|compression|curl\.4|ffi|iconv\.2|objc\.a|z\.1)\.dylib",
}
each_platform = pytest.mark.parametrize("platform", build_addon.PLATFORMS)


def pins(name):
    return [Requirement(line) for line in (ROOT / "pins" / name).read_text().splitlines()]


def needed_libraries(content):
    binary = lief.parse(content)
    if not isinstance(binary, lief.MachO.Binary):
        return set(binary.libraries)
    # A Mac loads a library without one that it links weakly.
    kinds = lief.MachO.LoadCommand.TYPE
    return {
        each.name for each in binary.libraries if each.command not in (kinds.ID_DYLIB, kinds.LOAD_WEAK_DYLIB)
    }


@cache
def binaries(wheel):
    """The libraries that each binary in the wheel links, by its file name."""
    lief.logging.disable()
    with zipfile.ZipFile(wheel) as archive:
        names = filter(BINARY.fullmatch, archive.namelist())
        return {name.rpartition("/")[2].lower(): needed_libraries(archive.read(name)) for name in names}


def test_the_pins_fit_the_project_and_name_no_index():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for name, wanted in (
        ("addon.txt", project["project"]["dependencies"]),
        ("dev.txt", [*project["build-system"]["requires"], *map(str, pins("addon.txt"))]),
    ):
        versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins(name)}
        assert not any(pin.url for pin in pins(name))
        for requirement in map(Requirement, wanted):
            version = versions.get(canonicalize_name(requirement.name))
            assert version, f"{requirement} is not pinned. Run: python3 dev.py pin"
            assert version in requirement.specifier


def test_these_tests_run_on_the_versions_that_the_zip_bundles():
    for pin in pins("addon.txt"):
        if not pin.marker or pin.marker.evaluate():
            assert metadata.version(pin.name) in pin.specifier


@each_platform
def test_the_wheels_are_the_pinned_ones_and_fit_the_zip(platform):
    wheels = build_addon.fetch_wheels(platform)
    bundled = {"{}=={}".format(*parse_wheel_filename(wheel.name)) for wheel in wheels}
    assert bundled <= {f"{pin.name}{pin.specifier}" for pin in pins("addon.txt")}
    assert {"av", "pycolmap", "pillow"} <= {name.partition("==")[0] for name in bundled}
    assert sum(wheel.stat().st_size for wheel in wheels) < 170e6  # Our own files take under 30 MB.


@each_platform
def test_each_wheel_has_its_licence_and_is_credited(platform):
    for wheel in build_addon.fetch_wheels(platform):
        assert build_addon.licences(wheel), wheel.name
        assert f"| {parse_wheel_filename(wheel.name)[0]} |" in (ROOT / "THIRD_PARTY.md").read_text()


@each_platform
def test_every_linked_library_is_in_its_wheel_or_on_the_system(platform):
    for wheel in build_addon.fetch_wheels(platform):
        needed = {name.lower() for names in binaries(wheel).values() for name in names}
        outside = {name for name in needed if name.rpartition("/")[2] not in binaries(wheel)}
        if wheel.name.startswith("xatlas"):
            outside.discard("msvcp140.dll")  # meshing/texture.py finds Blender's.
        assert not {name for name in outside if not re.fullmatch(PROVIDED[platform], name)}, wheel.name


@each_platform
def test_there_is_one_openmp_runtime(platform):
    """Two in one process abort it on a Mac and on Windows. Blender's own Python loads none."""
    # Linux loads a library once, however many wheels carry it under the same name. A Mac loads each copy.
    names = [name for wheel in build_addon.fetch_wheels(platform) for name in binaries(wheel)]
    names = set(names) if platform == "linux-x64" else names
    assert len(list(filter(OPENMP.match, names))) == 1

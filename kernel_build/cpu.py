"""The CPU kernels: a library for each instruction set, cross-compiled by Zig's clang."""

import sys
from pathlib import Path

from .elements import Family, families
from .paths import BUILD, INCLUDE_FOLDERS, PACKAGE, shared_headers
from .rule import Rule

SOURCE = PACKAGE / "cpu" / "rasterizer.cpp"

# Zig's names for the processors. The feature taken away would split 512-bit vectors in two.
_X86 = {"sse4": "x86_64_v2", "avx2": "x86_64_v3", "avx512": "x86_64_v4-prefer_256_bit"}
# The oldest systems are Blender's own. A library's suffix and instruction set together tell its platform.
_PLATFORMS = {
    "linux-x64": ("x86_64-linux-gnu.2.28", ".so", _X86),
    "linux-arm64": ("aarch64-linux-gnu.2.28", ".so", {"neon": "generic"}),
    "windows-x64": ("x86_64-windows-gnu", ".dll", _X86),
    "macos-arm64": ("aarch64-macos.11.0", ".dylib", {"neon": "apple_m1"}),
}

# Not -ffast-math: the kernels rely on NaN failing comparisons, and on the order of their sums.
_FLAGS = (
    *("-std=c++20", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-strict-aliasing"),
    *("-fno-exceptions", "-fno-rtti", "-fno-stack-protector", "-fomit-frame-pointer", "-fvisibility=hidden"),
    # A lambda left as a call passes its vectors through memory. NOINLINE marks the calls that should stay.
    *("-mllvm", "-inline-threshold=20000"),
    *("-Wall", "-Wno-psabi", "-Wno-unused-const-variable"),
)


def sources() -> list[Path]:
    own = sorted(set(SOURCE.parent.glob("*.h")) - {SOURCE.with_name("element.h")})
    return [SOURCE, *own, *shared_headers(), Path(__file__)]


def element_sources(family: Family) -> list[Path]:
    """The first is the one to compile."""
    own = [SOURCE.with_name(name) for name in ("element.h", "lanes.h", "simd.h", "system.h")]
    return [
        family.write_cpp_source(".cpp", "element.h"),
        *family.headers(),
        *own,
        *shared_headers(),
        Path(__file__),
    ]


def _zig(target: str) -> list[str | Path]:
    # `cc`, unlike `c++`, links no C++ library.
    return [sys.executable, "-m", "ziglang", "cc", "-target", target]


def compiler(target: str, processor: str) -> list[str | Path]:
    """The start of a command."""
    includes = [f"-I{folder}" for folder in (*INCLUDE_FOLDERS, SOURCE.parent)]
    return [*_zig(target), f"-mcpu={processor}", *_FLAGS, *includes]


def rules(platform: str, instruction_set: str | None = None) -> list[Rule]:
    """Linking apart, for no particular processor, lets Zig build each platform's C runtime only once."""
    target, suffix, processors = _PLATFORMS[platform]
    units = {"rasterizer": sources()} | {family.name: element_sources(family) for family in families()}
    steps = []
    for name in [instruction_set] if instruction_set else processors:
        objects = [BUILD / platform / name / f"{unit}.o" for unit in units]
        for compiled, inputs in zip(objects, units.values(), strict=True):
            steps.append(
                Rule(compiled, inputs, [*compiler(target, processors[name]), "-c", inputs[0], "-o", compiled])
            )
        library = SOURCE.parent / "lib" / f"{name}{suffix}"
        link = [*_zig(target), "-O2", "-shared", *objects, "-o", library]
        if suffix == ".dll":  # keeps the by-products out of the package
            link += ["-s", f"-Wl,--out-implib,{BUILD / platform / name}.lib"]
        steps.append(Rule(library, objects, link))
    return steps

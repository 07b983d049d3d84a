"""The CUDA kernels, compiled by NVRTC. `python -m kernel_build.cuda -h` compiles one variant."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from .elements import Family, families
from .paths import INCLUDE_FOLDERS, PACKAGE, shared_headers
from .rule import Rule

SOURCE = PACKAGE / "cuda" / "rasterizer.cu"
# A cubin also runs on later cards of its major version. The PTX serves all others.
TARGETS = ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_75")


def sources() -> list[Path]:
    return [SOURCE, *sorted(SOURCE.parent.glob("*.cuh")), *shared_headers()]


def element_sources(family: Family) -> list[Path]:
    """The first is the one to compile."""
    own = [SOURCE.with_name(name) for name in ("element.cuh", "lane.cuh")]
    return [family.write_cpp_source(".cu", "element.cuh"), *family.headers(), *own, *shared_headers()]


def rules(targets: Sequence[str] = TARGETS) -> list[Rule]:
    """The rasterizer's images lie in lib, and each family of element kernels has a folder there."""
    units = {"": sources()} | {family.name: element_sources(family) for family in families()}
    steps = []
    for (folder, inputs), target in product(units.items(), targets):
        output = SOURCE.parent / "lib" / folder / f"{target}.{'cubin' if target.startswith('sm_') else 'ptx'}"
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "kernel_build.cuda",
            target,
            output,
            "--source",
            inputs[0],
        ]
        steps.append(Rule(output, [*inputs, Path(__file__)], command))
    return steps


def compile_kernels(
    target: str, defines: Mapping[str, object] | None = None, source: Path = SOURCE
) -> tuple[bytes, str]:
    """The cubin or PTX, and the compiler's report of registers and spills. Call write_headers first.

    `defines` overrides the numbers in cuda/tuning.cuh.
    """
    from cuda.bindings import nvrtc
    from cuda.pathfinder import find_nvidia_header_directory

    def call(function: Any, *arguments: object) -> Any:
        status, *results = function(*arguments)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise RuntimeError(f"{function.__name__}: {status.name}")
        return results[0] if results else None

    def fetch(size_of: Any, copy: Any) -> bytes:
        content = bytearray(call(size_of, program))
        call(copy, program, content)
        return bytes(content)

    folders = [SOURCE.parent, *INCLUDE_FOLDERS, find_nvidia_header_directory("cudart")]
    options = [f"-arch={target}", "-std=c++20", "-default-device", "--use_fast_math", "--ptxas-options=-v"]
    options += [f"-I{folder}" for folder in folders]
    options += [f"-D{name}={value}" for name, value in (defines or {}).items()]
    program = call(nvrtc.nvrtcCreateProgram, source.read_bytes(), source.name.encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode().rstrip("\0")
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(f"{source.name} does not compile for {target}:\n{log}")
    if target.startswith("sm_"):
        return fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), log
    return fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log


def main() -> None:
    parser = argparse.ArgumentParser(description="Compile the CUDA kernels. The report goes beside them.")
    parser.add_argument("target", help="such as sm_86 or compute_75")
    parser.add_argument("output", type=Path)
    parser.add_argument("defines", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--source", type=Path, default=SOURCE, help="default: the rasterizer")
    arguments = parser.parse_args()
    defines = dict(pair.split("=") for pair in arguments.defines)
    image, report = compile_kernels(arguments.target, defines, arguments.source)
    arguments.output.write_bytes(image)
    arguments.output.with_suffix(".log").write_text(report)


if __name__ == "__main__":
    main()

"""Finds and loads the kernels that this machine can run."""

import ctypes
import platform
import sys
from functools import cache
from pathlib import Path

from ..core.errors import UserError
from ..kernels.job import Job

_FOLDER = Path(__file__).parent / "lib"
_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_NARROWEST_FIRST = (
    ("neon",) if platform.machine().lower() in ("arm64", "aarch64") else ("sse4", "avx2", "avx512")
)


def instruction_sets() -> tuple[str, ...]:
    """Returns the instruction sets that this machine supports, fastest first."""
    wider = load_library(_NARROWEST_FIRST[0]).wider_instruction_sets()
    return _NARROWEST_FIRST[wider::-1]


@cache
def load_library(instruction_set: str) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(_FOLDER / f"{instruction_set}{_SUFFIX}"))
    except OSError as error:
        raise UserError(
            f"The CPU kernels cannot be loaded ({error}). Install the package made for this platform, "
            "or in a source tree run `python -m kernel_build`."
        ) from error
    if library.job_size() != ctypes.sizeof(Job):
        raise UserError("The CPU kernels are out of date. Run `python -m kernel_build`, or restart Blender.")
    library.open_frame.argtypes, library.open_frame.restype = [ctypes.c_uint32], ctypes.c_void_p
    library.close_frame.argtypes, library.close_frame.restype = [ctypes.c_void_p], None
    library.run_stage.argtypes = [ctypes.c_void_p, ctypes.POINTER(Job), ctypes.c_uint32]
    library.run_stage.restype = ctypes.c_bool
    library.run_elements.argtypes, library.run_elements.restype = [ctypes.c_void_p] * 4, None
    return library

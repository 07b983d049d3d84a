"""Choosing a back end."""

from ..core.errors import UserError
from ..cuda.backend import CudaBackend, has_nvidia_driver
from ..kernels.backend import Backend

__all__ = ["DEVICES", "Backend", "cpu_instead", "open_backend", "shared_backend"]

DEVICES = ("auto", "cpu", "cuda")
_shared: dict[str, Backend] = {}


def shared_backend(device: str) -> Backend:
    """One for the process. After a GPU has failed, `auto` gives the CPU unless the card works again."""
    if device not in _shared or _shared[device].has_failed():
        _shared[device] = open_backend(device)
    return _shared[device]


def release_backends() -> None:
    """Their threads and memory go with the last renderer that uses them."""
    _shared.clear()


def open_backend(device: str = "auto") -> Backend:
    """`auto` is CUDA where it works, and else the CPU. A UserError says why a named one is missing."""
    # Imported late: the CUDA bindings are slow to load, and a Mac has none.
    if device == "cpu":
        from ..cpu.backend import CpuBackend

        return CpuBackend()
    if device == "cuda":
        try:
            from ..cuda.driver import NvidiaDriver
        except ImportError as error:
            raise UserError("CUDA needs the cuda-bindings package, on Linux or Windows.") from error
        return CudaBackend(NvidiaDriver())
    if device != "auto":
        raise UserError(f"Unknown device {device!r}: choose from {', '.join(DEVICES)}.")
    try:
        return open_backend("cuda")
    except UserError as error:
        return cpu_instead(str(error))


def cpu_instead(reason: str) -> Backend:
    backend = open_backend("cpu")
    if has_nvidia_driver():  # so this user expects the card to be used
        backend.notes.append(f"The CPU is used in place of the graphics card. {reason}")
    return backend

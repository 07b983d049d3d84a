"""Choosing where to train."""

from ..core.errors import DeviceFailure, UserError
from ..raster.backends import Backend, cpu_instead, open_backend

RESTART = "If the computer has slept or its driver was updated, restart it."


def open_device(device: str) -> tuple[Backend, str]:
    """The back end and, if `auto` had to take the CPU, why."""
    if device not in {"auto", "cuda"}:
        return open_backend(device), ""
    try:
        backend = open_backend("cuda")
    except UserError as error:
        reason = f"{error} {RESTART}" if isinstance(error, DeviceFailure) else str(error)
        if device == "cuda":
            raise UserError(reason) from error  # no new process mends a card that fails at once
        return cpu_instead(reason), reason
    return backend, ""

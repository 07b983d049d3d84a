"""Choosing where to train: the kernels and torch must both reach the device."""

import torch

from ..core.errors import DeviceFailure, UserError
from ..raster.backends import Backend, cpu_instead, open_backend

RESTART = "If the computer has slept or its driver was updated, restart it."


def open_device(device: str) -> tuple[Backend, str]:
    """The back end and, if `auto` had to take the CPU, why."""
    if device not in {"auto", "cuda"}:
        return open_backend(device), ""
    try:
        backend = open_backend("cuda")
        _try_torch(backend)
    except UserError as error:
        reason = f"{error} {RESTART}" if isinstance(error, DeviceFailure) else str(error)
        if device == "cuda":
            raise UserError(reason) from error  # no new process mends a card that fails at once
        return cpu_instead(reason), reason
    return backend, ""


def cause_of(error: Exception) -> str:
    """torch's message, without the advice on debugging that follows it."""
    return str(error).partition("\n")[0].rstrip(".")


def _try_torch(backend: Backend) -> None:
    """A CUDA build may still lack kernels for this card, which only running one shows."""
    try:
        torch.ones(1, device=backend.torch_device).item()
    except (AssertionError, RuntimeError) as error:
        cause = cause_of(error)
        lacks_kernels = not torch.version.cuda or "no kernel image" in cause
        advice = (
            "Install its build for CUDA 13."
            if lacks_kernels
            else f"Close other programs that use it. {RESTART}"
        )
        raise UserError(
            f"This torch ({torch.__version__}) cannot use the {backend.description}: {cause}. {advice}"
        ) from error

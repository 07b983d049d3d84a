"""Choosing where to train: the kernels and torch must both reach the device."""

import torch

from ..core.errors import UserError
from ..raster.backends import Backend, cpu_instead, open_backend


def open_device(device: str) -> tuple[Backend, str]:
    """The back end and, if `auto` had to take the CPU, why."""
    if device not in {"auto", "cuda"}:
        return open_backend(device), ""
    try:
        backend = open_backend("cuda")
        _try_torch(backend)
    except UserError as error:
        if device == "cuda":
            raise UserError(str(error)) from error  # no new try mends a card that fails at once
        return cpu_instead(str(error)), str(error)
    return backend, ""


def _try_torch(backend: Backend) -> None:
    """A CUDA build may still lack kernels for this card, which only running one shows."""
    try:
        torch.ones(1, device=backend.torch_device).item()
    except (AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UserError(
            f"This torch ({torch.__version__}) cannot use the {backend.description}: {cause}. "
            "Install its CUDA build."
        ) from error

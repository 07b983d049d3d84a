"""Choosing where to train: the kernels and torch must both reach the device."""

import torch

from ..core.errors import UserError
from ..raster.backends import Backend, open_backend


def open_device(device: str | Backend) -> tuple[Backend, list[str]]:
    """The back end, and a note if a graphics card had to be passed over."""
    backend = open_backend(device) if isinstance(device, str) else device
    if backend.torch_device == "cpu" or torch.cuda.is_available():
        return backend, list(backend.notes)
    problem = f"This torch ({torch.__version__}) cannot use the graphics card: install its CUDA build"
    if device != "auto":
        raise UserError(f"{problem}.")
    return open_backend("cpu"), [f"{problem}. Training runs on the CPU."]

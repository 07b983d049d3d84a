"""What will train, and why that is not a graphics card."""

import sys
from functools import cache

from ...core.errors import UserError
from ...core.progress import Device
from ...jobs.torch_build import is_cpu_only
from ...raster.backends import open_backend, shared_backend
from .. import preferences

CPU_ONLY_TORCH = "The trainer's PyTorch was built without CUDA."


def training_device() -> Device:
    """Raises UserError if the preferences demand a device that does not work."""
    wanted, python = preferences.device(), preferences.trainer_python()
    backend = shared_backend(wanted)
    if wanted == "cpu":
        return Device("cpu", "CPU", "The add-on's preferences ask for the CPU.")
    if backend.name == "cpu":
        return Device("cpu", "CPU", _why_not_cuda())
    if python and is_cpu_only(python):
        return Device("cpu", "CPU", CPU_ONLY_TORCH)
    return Device(backend.name, backend.description, "")


def can_install_cuda(device: Device) -> bool:
    is_private = device.reason == CPU_ONLY_TORCH and not preferences.named_python()
    return is_private and not preferences.private_environment().has_torch


@cache
def _why_not_cuda() -> str:
    if sys.platform == "darwin":
        return "A Mac has no NVIDIA card."
    try:
        open_backend("cuda")
    except UserError as error:
        return str(error)
    return "The card did not answer when Blender first asked."

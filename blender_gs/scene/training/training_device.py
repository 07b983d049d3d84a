"""What will train, and why that is not a graphics card."""

import sys
from functools import cache

from ...core.errors import UserError
from ...core.progress import Device
from ...raster.backends import open_backend, shared_backend
from .. import preferences


def training_device() -> Device:
    """Raises UserError if the preferences demand a device that does not work."""
    wanted = preferences.device()
    backend = shared_backend(wanted)
    if wanted == "cpu":
        return Device("cpu", "CPU", "The add-on's preferences ask for the CPU.")
    if backend.name == "cpu":
        return Device("cpu", "CPU", _why_not_cuda())
    return Device(backend.name, backend.description, "")


@cache
def _why_not_cuda() -> str:
    if sys.platform == "darwin":
        return "A Mac has no NVIDIA card."
    try:
        open_backend("cuda")
    except UserError as error:
        return str(error)
    return "The card did not answer when Blender first asked."

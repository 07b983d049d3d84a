"""What will train, and why."""

from ...core.progress import Device
from ...raster.backends import shared_backend
from .. import devices, preferences

TESTING = "Testing the graphics card, once for each driver"


def training_device() -> Device | None:
    """Returns the device, or None while the cards are being tested.

    Raises UserError if the chosen one does not work.
    """
    if preferences.device() == "cpu":
        return Device("cpu", "CPU", "The add-on's preferences ask for the CPU.")
    if devices.is_testing():
        return None
    backend = shared_backend(preferences.device())
    return Device(backend.name, "CPU" if backend.name == "cpu" else backend.description, backend.reason)

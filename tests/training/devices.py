"""The back ends that the trainer's parts are tested on."""

import pytest

from blender_gs.raster.backends import shared_backend
from tests.raster.conftest import open_named

CPU = shared_backend("cpu")


@pytest.fixture(scope="session", params=["cpu", "shim", "portable", "cuda"])
def device(request):
    return CPU if request.param == "cpu" else open_named(request.param)

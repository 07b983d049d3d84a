from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.portable import write_transforms
from blender_gs.capture.capture import View, assemble_capture
from blender_gs.core.pixels import to_8_bit
from blender_gs.core.splats import SH_DC
from blender_gs.raster.backends import open_backend
from tests.raster import device
from tests.raster.scenes import affine, splats_in_view, straight_camera


@pytest.fixture(scope="session")
def tiny_capture(tmp_path_factory):
    """Five photos of forty splats, with a point for each splat."""
    photos, folder = tmp_path_factory.mktemp("photos"), tmp_path_factory.mktemp("capture")
    backend, front, views = open_backend("cpu"), straight_camera(48, 32), []
    splats = splats_in_view(front, 40, pixels=(3, 7), logits=(0, 3), degree=0)
    for index in range(5):
        camera = replace(front, world_to_camera=affine((0, 0.1 * index, 0), (-0.4 * index, 0, 0)))
        path = photos / f"{index}.png"
        Image.fromarray(to_8_bit(device.render(backend, splats, camera)[..., :3])).save(path)
        views.append(View(path.name, camera, path))
    colors = to_8_bit(0.5 + SH_DC * splats.sh[:, 0])
    write_transforms(assemble_capture(photos, views, splats.positions.astype(np.float64), colors), folder)
    return folder

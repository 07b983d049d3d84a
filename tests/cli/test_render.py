"""The quality options of `render`."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from blender_gs.cli.console import main
from blender_gs.formats.cameras_json import write_cameras
from blender_gs.formats.ply import write_ply
from tests.film.shrinking import shrunk
from tests.raster import oracle
from tests.raster.measures import psnr
from tests.synthetic import random_splats, ring_of_cameras

(CAMERA,) = ring_of_cameras(1).values()
SPLATS = random_splats(80, degree=0)
SPLATS = replace(SPLATS, log_scales=np.tile(np.float32([-1, -2, -5]), (80, 1)), sh=SPLATS.sh.clip(-1.5, 1.5))


def rendered(folder, *options, photo_size=0):
    write_ply(folder / "splats.ply", replace(SPLATS, photo_size=photo_size))
    write_cameras(folder / "cameras.json", {"view": CAMERA})
    files = [folder / "splats.ply", "--cameras", folder / "cameras.json", "-o", folder]
    assert main(["render", *map(str, files), *options]) == 0
    with Image.open(folder / "view.png") as image:
        return np.asarray(image) / 255


@pytest.mark.parametrize(
    ("options", "photo_size", "width", "factor"),
    [
        ([], 64, 64, 1),
        ([], 128, 64, 2),
        (["--width", "16"], 0, 16, 4),
        (["--width", "16", "--supersampling", "1"], 64, 16, 1),
        (["--supersampling", "3"], 0, 64, 3),
    ],
)
def test_a_small_frame_is_a_large_one_shrunk(tmp_path, options, photo_size, width, factor):
    height = width * 3 // 4
    large = oracle.render([(SPLATS, None)], CAMERA.resized(width * factor, height * factor))[..., :3]
    wanted = shrunk(large, factor)
    assert psnr(rendered(tmp_path, *options, photo_size=photo_size), wanted) > 50


def test_per_pixel_order_changes_only_where_splats_cross(tmp_path):
    assert 20 < psnr(rendered(tmp_path, "--per-pixel-order"), rendered(tmp_path)) < 45

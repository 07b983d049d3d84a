"""Every camera model, against pycolmap's unprojection, which undistortion does not use."""

import numpy as np
import pycolmap
import pytest

from blender_gs.capture.photos import load_map, load_photo
from blender_gs.capture.reader import read_capture
from tests.capture.test_photos import slopes
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo

MODELS = sorted(pycolmap.CameraModelId.__members__.keys() - {"INVALID"})
STRONG = {"FOV": [0.8], "EUCM": [0.6, 1.1]}


def sky(rays):
    return 128 + 100 * np.sin(9 * rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def assert_undistorts(folder, model):
    line = f"{model.model_name} {model.width} {model.height} {' '.join(map(str, model.params))}"
    cameras = ring_of_cameras(1)
    write_colmap_text(folder, cameras, [], [], line)
    centres = np.indices((model.height, model.width))[::-1].reshape(2, -1).T + 0.5
    rays = model.cam_ray_from_img(centres) @ cameras["photo_00.png"].world_to_camera[:3, :3]
    seen = np.nan_to_num(sky(rays)).reshape(model.height, model.width, 3)
    write_photo(folder / "photo_00.png", np.rint(seen).astype(np.uint8))
    views = read_capture(folder).views
    for view in views:
        camera, pixels = load_photo(view)
        x, y = slopes(camera)
        expected = sky(np.stack([x, y, np.ones_like(x)], axis=-1) @ camera.world_to_camera[:3, :3])
        assert np.abs(pixels - expected).mean() < 1
        assert np.abs(pixels - expected).max() < 8
        assert np.abs(load_map(view, seen[..., 0]) - expected[..., 0]).mean() < 0.5
    return [load_photo(view)[0] for view in views]


@pytest.mark.parametrize("name", MODELS)
def test_every_model(tmp_path, name):
    model = pycolmap.Camera.create_from_model_name(
        1, name, 190.0, 320, 160 if name == "EQUIRECTANGULAR" else 240
    )
    params, extra = np.array(model.params), model.extra_params_idxs()
    params[model.principal_point_idxs()] += (9, -6)[: len(model.principal_point_idxs())]
    params[extra] = STRONG.get(name, [-0.06, *[0.003] * 11][: len(extra)])
    model.params = params
    cameras = assert_undistorts(tmp_path, model)
    if model.is_spherical():
        assert np.allclose(sum(np.abs(camera.world_to_camera[2, :3]) for camera in cameras) > 1.9, True)
    else:
        assert cameras[0].width >= 300
        assert cameras[0].height >= 225


def test_a_fisheye_wider_than_a_half_turn(tmp_path):
    model = pycolmap.Camera(
        model="OPENCV_FISHEYE", width=480, height=480, params=[135, 135, 240, 240, 0, 0, 0, 0]
    )
    (camera,) = assert_undistorts(tmp_path, model)
    assert 110 < 2 * np.degrees(np.arctan(camera.width / 2 / camera.fx)) < 125

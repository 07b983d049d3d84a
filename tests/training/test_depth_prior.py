from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from blender_gs.core.errors import UserError
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.settings.presets import PRESETS
from tests.synthetic import write_photo

from .room import HALF_SIDE, arc_of_cameras, nearest_surface, room_capture, trace
from .test_preparation import prepared, surface_points
from .test_standard import trained

PAPER = PRESETS["paper"].recipe
KINDS = {
    "inverse.png": lambda depth: np.uint16(65535 * (1 / depth - (1 / depth).min()) / np.ptp(1 / depth)),
    "millimetres.PNG": lambda depth: np.uint16(1000 * depth),
    "near_is_white.png": lambda depth: np.uint8(255.5 - 254 * depth / depth.max())[..., None].repeat(3, 2),
    "metres.npy": lambda depth: depth[None],
    "inverse.tiff": lambda depth: np.float32(7 / depth + 2),
}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return room_capture(tmp_path_factory.mktemp("room"))


def write_depths(capture, folder, kind="inverse.png"):
    folder.mkdir(exist_ok=True)
    for view in capture.views:
        file = folder / f"{view.photo.stem}.{kind.split('.')[1]}"
        values = KINDS[kind](trace(view.camera.resized(200, 150))[0])
        np.save(file, values) if kind.endswith("npy") else write_photo(file, values)
    return folder


def prior_error(preparation, index):
    prior = preparation.photos[index].depth.read()
    truth = trace(preparation.photos.cameras[index].resized(*prior.shape[::-1]))[0]
    return np.nanmedian(np.abs(prior * truth - 1))


@pytest.mark.parametrize("kind", KINDS)
def test_maps_of_any_kind_become_true_inverse_depth(room, tmp_path, kind):
    preparation = prepared(room, recipe=PAPER, depths=write_depths(room, tmp_path, kind))
    assert max(prior_error(preparation, index) for index in range(12)) < 0.01


def test_without_points_maps_are_aligned_to_stereo(room, tmp_path):
    capture = replace(room, points=room.points[:0], colors=room.colors[:0])
    assert prior_error(prepared(capture, recipe=PAPER, depths=write_depths(room, tmp_path)), 5) < 0.02


def test_missing_and_senseless_maps_are_left_out(room, tmp_path):
    write_depths(room, tmp_path)
    (tmp_path / "00.png").unlink()
    write_photo(tmp_path / "01.png", np.random.default_rng(0).integers(256, size=(9, 12), dtype=np.uint8))
    write_photo(tmp_path / "02.png", np.zeros((9, 12), np.uint8))
    preparation = prepared(room, recipe=PAPER, depths=tmp_path)
    assert [preparation.photos[index].depth is None for index in range(4)] == [True, True, True, False]
    assert preparation.notes == ["11 of 12 photos have a depth map, and 9 of those fit."]


def test_a_wrong_folder_or_file_is_named(room, tmp_path):
    with pytest.raises(UserError, match=r"nowhere.*does not exist"):
        prepared(room, depths=tmp_path / "nowhere")
    with pytest.raises(UserError, match=r"no depth map.*00\.png"):
        prepared(room, depths=tmp_path)
    (tmp_path / "03.png").write_bytes(b"")
    with pytest.raises(UserError, match=r"Cannot read.*03\.png"):
        prepared(room, depths=tmp_path)
    Image.new("RGB", (8, 6), "red").save(tmp_path / "03.png")
    with pytest.raises(UserError, match=r"03\.png.*not in colours"):
        prepared(room, depths=tmp_path)


def test_maps_place_the_first_splats_where_stereo_cannot(tmp_path):
    capture = room_capture(tmp_path)
    for view in capture.views:
        is_wall = np.linalg.norm(trace(view.camera)[1], axis=-1, keepdims=True) > 1
        write_photo(view.photo, np.where(is_wall, np.uint8(150), Image.open(view.photo)))
    plain, guided = (
        surface_points(prepared(capture, depths=folder))
        for folder in (None, write_depths(capture, tmp_path / "depths"))
    )
    assert np.median(nearest_surface(guided)[0]) < 0.05
    on_walls = [(np.abs(np.abs(each).max(axis=1) - HALF_SIDE) < 0.1).mean() for each in (plain, guided)]
    assert on_walls[0] < 0.1 < 0.5 < on_walls[1]


def test_the_loss_draws_splats_to_the_maps(tmp_path):
    capture = room_capture(tmp_path, [camera.resized(48, 36) for camera in arc_of_cameras()[5:7]])
    folder, camera = write_depths(capture, tmp_path / "depths"), capture.views[0].camera

    def error(weight):
        recipe = replace(PRESETS["standard"].recipe, stereo_photos=0, depth_weight=weight)
        trainer = trained(capture, 150, recipe, capture.views, depths=folder)
        depth = Renderer(trainer.backend).render_deep([Instance(trainer.model())], camera, (0, 0, 0)).depth
        return np.abs(1 / depth - 1 / trace(camera)[0]).mean()

    assert error(PRESETS["standard"].recipe.depth_weight) < 0.7 * error(0)

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from blender_gs.core.errors import Stopped
from blender_gs.core.progress import Observer
from blender_gs.core.splats import SH_DC
from blender_gs.training.photos.cutouts import Meanings
from blender_gs.training.photos.photo_set import PhotoSet
from blender_gs.training.preparation.preparation import Preparation
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.stereo.depth_maps import depth_maps
from blender_gs.training.stereo.surfaces import Support
from blender_gs.training.stereo.view_selection import plan_matches
from tests.synthetic import write_photo

from .devices import CPU
from .room import arc_of_cameras, camera_at, nearest_surface, photograph, room_capture, trace

STANDARD = replace(PRESETS["standard"].recipe, least_budget=8000)
DENSE_ONLY = replace(STANDARD, sparse_share=0)


def prepared(capture, observer=None, recipe=STANDARD, backend=CPU, **options):
    return Preparation(capture, capture.views, recipe, backend, observer or Observer(), **options)


def start_of(preparation, recipe=DENSE_ONLY):
    preparation.recipe = recipe
    return preparation.start(np.random.default_rng(0), None)[0]


def surface_points(preparation):
    return preparation.surfaces.points(preparation.surfaces.pixels(Support.DOUBTFUL, 10**9)).positions


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return room_capture(tmp_path_factory.mktemp("room"))


def test_stereo_finds_the_true_depth(room):
    photos = PhotoSet(room.views, None, CPU)
    matches = plan_matches(photos.cameras, room.points, 3.0, 12)
    errors, matched = [], []
    for found in depth_maps(photos, matches, 10**6, Meanings()):
        errors.append(np.abs(found.inverse.read() * trace(found.camera)[0] - 1))
        matched.append(found.matched.read() > 0)
    errors, matched = np.array(errors), np.array(matched)
    assert matched.mean() > 0.6
    assert np.median(errors[matched]) < 0.005
    assert (errors[matched] < 0.03).mean() > 0.85


def test_stereo_finds_a_near_thing_that_has_no_sparse_points(tmp_path):
    cameras = [camera_at((0.1 * index - 0.3, 0, -2.4), 0, size=(240, 180)) for index in range(7)]
    capture = room_capture(tmp_path, cameras)
    on_walls = capture.points[np.linalg.norm(capture.points, axis=1) > 1]
    photos = PhotoSet(capture.views, None, CPU)
    (match,) = plan_matches(photos.cameras, on_walls, 7.0, 1, [3])
    matches = [match._replace(sweep=match.sweep._replace(sources=[1, 2, 4, 5]))]
    (found,) = depth_maps(photos, matches, 10**6, Meanings())
    truth = trace(found.camera)[0]
    assert np.median(np.abs(found.inverse.read() * truth - 1)[truth < 3]) < 0.01


@pytest.mark.parametrize("has_points", [True, False])
def test_the_first_splats_lie_flat_on_the_surfaces(tmp_path, has_points):
    splats = start_of(prepared(room_capture(tmp_path, has_points=has_points)))
    distances, normals = nearest_surface(splats.positions)
    assert np.median(distances) < 0.05  # a pixel on the far wall
    assert (distances < 0.2).mean() > 0.8
    axes = Rotation.from_quat(splats.rotations, scalar_first=True).as_matrix()
    thinnest = axes[np.arange(len(splats)), :, splats.log_scales.argmin(axis=1)]
    assert np.median(np.abs((thinnest * normals).sum(axis=1))) > 0.95
    assert (0.5 + SH_DC * splats.sh[:, 0]).mean(axis=0) == pytest.approx((0.47, 0.425, 0.38), abs=0.02)


def test_photos_of_several_sizes_are_matched(tmp_path):
    sizes = [(160, 120), (400, 300), (100, 75)] * 4
    cameras = [camera.resized(*size) for camera, size in zip(arc_of_cameras(), sizes, strict=True)]
    splats = start_of(prepared(room_capture(tmp_path, cameras)))
    assert np.median(nearest_surface(splats.positions)[0]) < 0.08


@pytest.mark.parametrize("step", [(0.3, 0, 0), (0.05, 0, 0.4)], ids=["sideways", "forward"])
def test_cameras_that_all_face_one_way(tmp_path, step):
    cameras = [camera_at(np.multiply(step, index) + np.array([-1, 0, -4.5]), 0) for index in range(7)]
    splats = start_of(prepared(room_capture(tmp_path, cameras)))
    assert np.median(nearest_surface(splats.positions)[0]) < 0.15


@pytest.mark.parametrize("yaws", [[0], [0, 20, 40, 60]], ids=["one photo", "panorama"])
def test_without_parallax_the_sparse_points_are_the_start(tmp_path, yaws):
    capture = room_capture(tmp_path, [camera_at((0, 0, -3), yaw) for yaw in yaws])
    np.testing.assert_array_equal(start_of(prepared(capture), STANDARD).positions, capture.points)


def test_blank_photos_give_no_surfaces(tmp_path):
    capture = room_capture(tmp_path)
    for view in capture.views:
        write_photo(view.photo, np.full((120, 160, 3), 200, np.uint8))
    preparation = prepared(capture)
    assert (preparation.surfaces, preparation.calibration.vignette) == (None, 0)


def test_nothing_starts_where_the_photos_are_transparent(tmp_path):
    capture = room_capture(tmp_path, vignette=0.3, has_points=False)
    for view in capture.views:
        on_ball = np.linalg.norm(trace(view.camera)[1], axis=-1) < 1
        write_photo(view.photo, np.dstack([Image.open(view.photo), np.uint8(255) * on_ball]))
    preparation = prepared(capture)
    assert (np.linalg.norm(start_of(preparation, STANDARD).positions, axis=1) < 1).mean() > 0.95
    assert preparation.calibration.vignette == 0


def test_a_stop_ends_the_search_for_surfaces(room):
    class Impatient(Observer):
        def should_stop(self):
            return True

    with pytest.raises(Stopped):
        prepared(room, Impatient())


@pytest.mark.parametrize("strength", [0, 0.3, 0.8])
def test_a_planted_vignette_is_found_despite_changes_of_exposure(tmp_path, strength):
    found = prepared(room_capture(tmp_path, vignette=strength, flicker=0.3)).calibration.vignette
    assert found == pytest.approx(strength, rel=0.1)


def test_the_vignette_is_taken_out_of_the_photos(tmp_path):
    capture = room_capture(tmp_path, vignette=0.7)
    pixels = prepared(capture).photos[3].colors.read().transpose(1, 2, 0)
    assert np.abs(pixels - photograph(capture.views[3].camera).astype(int)).max() <= 4


@pytest.mark.parametrize("most", [1, 2, 50, 3000])
def test_the_start_keeps_within_the_budget(room, most):
    assert 0 < len(start_of(prepared(room), replace(STANDARD, max_splats=most))) <= most


def test_the_papers_start_keeps_within_a_limit(room):
    recipe = replace(PRESETS["paper"].recipe, max_splats=20)
    assert len(start_of(prepared(room, recipe=recipe), recipe)) == 20


def test_a_handful_of_points_is_joined_by_random_ones(room):
    recipe = replace(PRESETS["paper"].recipe, random_points=500)
    preparation = prepared(replace(room, points=room.points[:7], colors=room.colors[:7]), recipe=recipe)
    assert len(start_of(preparation, recipe)) == 507
    assert "random ones" in preparation.notes[-1]


def test_stray_points_do_not_spoil_stereo(room):
    points = room.points.copy()
    points[::20] *= 1e6
    points[1::20] = room.views[5].camera.position + 1e-3 * (points[1::20] - room.views[5].camera.position)
    splats = start_of(prepared(replace(room, points=points)))
    assert np.median(nearest_surface(splats.positions)[0]) < 0.06

"""Poses that do not fit their photos: corrected, refused, or left alone for lack of evidence."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from blender_gs.capture.capture import assemble_capture
from blender_gs.capture.pose_check import matches
from blender_gs.capture.pose_check.check import PoseCheck, check_poses
from blender_gs.capture.reader import read_capture
from tests.synthetic import write_photo
from tests.training.room import arc_of_cameras, camera_at, room_capture, trace

from .wrong_poses import COLMAP_MISTAKES, FLIP, JSON_MISTAKES, MIRROR, Z_UP, miswritten, shaken


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    capture = room_capture(tmp_path_factory.mktemp("room"), arc_of_cameras(10))
    points = np.vstack([trace(view.camera.resized(48, 36))[1].reshape(-1, 3) for view in capture.views])
    return assemble_capture(capture.path, capture.views, points, np.zeros(points.shape, np.uint8))


@pytest.fixture(scope="module", autouse=True)
def features_are_found_once():
    usual, views = matches._features, {}
    by_photo = cache(lambda photo: usual(views[photo]))

    def features(view):
        if max(view.camera.width, view.camera.height) > matches.LONG_SIDE:
            return usual(view)  # Its features come with a smaller camera than the view's.
        views[view.photo] = view
        found = by_photo(view.photo)
        return found and replace(found, camera=view.camera)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matches, "_features", features)
        yield


def in_cameras(capture):
    """Some points as each camera has them, which no choice of the world's frame changes."""
    points = np.insert(capture.points[::500], 3, 1, axis=1)
    return np.array([points @ view.camera.world_to_camera.T for view in capture.views])


def with_cameras(capture, change):
    views = [replace(view, camera=change(index, view.camera)) for index, view in enumerate(capture.views)]
    return replace(capture, views=tuple(views))


def test_right_poses_are_left_as_they_are(room):
    assert check_poses(room) == PoseCheck()


@pytest.mark.parametrize("name", [*COLMAP_MISTAKES, *JSON_MISTAKES])
def test_a_wrong_convention_is_corrected_and_named(room, name):
    mistake, word = (COLMAP_MISTAKES | JSON_MISTAKES)[name]
    wrong = miswritten(room, mistake, is_json=name in JSON_MISTAKES)
    mended = check_poses(wrong).applied(wrong)
    assert word in mended.notes[-1]
    assert np.allclose(mended.points, room.points)
    assert np.allclose(in_cameras(mended), in_cameras(room), atol=1e-4)
    assert mended.near == pytest.approx(room.near)


def test_a_mirrored_world_is_mirrored_back(room):
    wrong = miswritten(room, lambda pose: MIRROR @ pose, is_json=True, points=room.points * (-1, 1, 1))
    mended = check_poses(wrong).applied(wrong)
    assert np.linalg.det(mended.views[0].camera.world_to_camera) == pytest.approx(1)
    assert np.allclose(in_cameras(mended), in_cameras(room), atol=1e-4)


def test_points_in_another_frame_are_turned_back_or_left_out(room):
    turned, scaled = (miswritten(room, points=points) for points in (room.points @ Z_UP, 3 * room.points))
    assert np.allclose(check_poses(turned).applied(turned).points, room.points)
    assert not len(check_poses(scaled).applied(scaled).points)


def test_few_points_or_those_of_one_object_stay(room):
    for points in (room.points[::300], room.points[np.linalg.norm(room.points, axis=1) < 1]):
        assert check_poses(miswritten(room, points=points)) == PoseCheck()


def test_poses_that_cannot_be_mended_are_refused_with_the_cause(room):
    order = np.random.default_rng(0).permutation(len(room.views))
    for change, cause in (
        (lambda index, _: room.views[order[index]].camera, "other photos"),
        (lambda index, _: room.views[index - 1].camera, "neighbour"),
        (lambda _, camera: replace(camera, fx=2 * camera.fx, fy=2 * camera.fy), "about 0.5 times"),
    ):
        assert cause in check_poses(with_cameras(room, change)).problem


@pytest.mark.parametrize("seed", range(3))
def test_slightly_inexact_poses_are_neither_refused_nor_changed(room, seed):
    found = check_poses(miswritten(room, shaken(0.5, seed)))
    assert (found.problem, found.correction) == ("", None)


@pytest.mark.parametrize("kind", ["plain", "noise", "watermark"])
def test_photos_without_evidence_refuse_nothing(room, tmp_path, kind):
    random, views = np.random.default_rng(0), []
    mark = random.integers(256, size=(30, 40), dtype=np.uint8)
    for view in room.views[:5]:
        pixels = {"plain": 0 * mark + 99, "noise": random.permutation(mark.ravel()), "watermark": mark}[kind]
        write_photo(tmp_path / view.name, pixels.reshape(30, 40).repeat(4, axis=0).repeat(4, axis=1))
        views.append(replace(view, photo=tmp_path / view.name))
    assert check_poses(replace(room, views=tuple(views))) == PoseCheck()


def test_tiny_photos_are_judged_by_the_points(rendered_capture):
    capture = read_capture(rendered_capture)
    assert check_poses(capture) == PoseCheck()
    wrong = miswritten(capture, lambda pose: FLIP @ pose)
    assert np.allclose(in_cameras(check_poses(wrong).applied(wrong)), in_cameras(capture), atol=1e-5)


def test_a_turn_on_the_spot_fits_unless_it_turns_the_wrong_way(tmp_path):
    cameras = [camera_at((2, 0, -2), 12 * index, 8 * (-1) ** index) for index in range(6)]
    capture = room_capture(tmp_path, cameras, has_points=False)
    assert check_poses(capture) == PoseCheck()
    assert "OpenGL" in check_poses(miswritten(capture, lambda pose: FLIP @ pose)).note


@pytest.mark.parametrize("name", ["garden", "castle", "bear", "lego"])
def test_real_captures_are_left_as_they_are(shared_data, name):
    capture = read_capture(shared_data / "captures" / name)
    assert check_poses(capture) == PoseCheck()

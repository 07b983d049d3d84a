"""The solver's parts, on exact matches of known points."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from blender_gs.capture.sfm import gps
from blender_gs.capture.sfm.descriptors import Matches
from blender_gs.capture.sfm.features import Keypoints
from blender_gs.capture.sfm.links import verify
from blender_gs.capture.sfm.mapping import complete, solve_incrementally
from blender_gs.capture.sfm.scene import Evidence
from blender_gs.capture.sfm.shot import Shot
from blender_gs.capture.sfm.sift import find_features
from blender_gs.capture.sfm.skeleton import solve_skeleton
from blender_gs.capture.sfm.verdict import Reason, judge
from blender_gs.core.errors import Stopped
from blender_gs.core.progress import SILENT, Observer
from tests.capture.footage import looking

COUNT = 14


@pytest.fixture(scope="module")
def evidence():
    random = np.random.default_rng(0)
    points, keypoints = random.uniform(-1, 1, (120, 3)), []
    camera = pycolmap.Camera.create_from_model_name(1, "SIMPLE_RADIAL", 800, 1000, 800)
    for angle in 0.15 * np.arange(COUNT):
        eye = np.array([4 * np.cos(angle), 4 * np.sin(angle), np.sin(3 * angle)])
        places = camera.img_from_cam((points - eye) @ looking(angle + np.pi, -eye[2] / 5).T)
        keypoints.append(Keypoints(places + random.normal(0, 0.3, (120, 2)), np.zeros((120, 3), np.uint8)))
    same = Matches(np.arange(120, dtype=np.uint16).repeat(2).reshape(-1, 2), 120)
    matches = {pair: same for pair in combinations(range(COUNT), 2) if pair[1] - pair[0] <= 3}
    shot = Shot("", Path(), None, (1000, 800), 1, False, "", "", 0, "", None)
    shots, cameras = [replace(shot, name=f"{index}.jpg") for index in range(COUNT)], [camera] * COUNT
    return Evidence(shots, keypoints, cameras, verify(matches, keypoints, cameras, SILENT))


@pytest.mark.parametrize("flung", [[], [5], [9, 10, 11, 12, 13]])
def test_cameras_that_were_flung_away_are_left_out(evidence, flung):
    model = complete(evidence, *solve_skeleton(evidence, SILENT), SILENT)
    for index in flung:
        frame, away = model.frame(index + 1), pycolmap.Rigid3d(pycolmap.Rotation3d([0.3, 0.4, 0]), [1, 2, 0])
        frame.rig_from_world = frame.rig_from_world * away
    verdict = judge(model, evidence)
    assert verdict.left_out == dict.fromkeys(flung, Reason.BROKEN)
    assert verdict.is_good == (not flung)


def test_the_other_way_places_all_and_can_be_stopped(evidence):
    assert (
        len(judge(complete(evidence, *solve_incrementally(evidence, SILENT), SILENT), evidence).sound)
        == COUNT
    )
    (observer := Observer()).should_stop = lambda: True
    with pytest.raises(Stopped):
        solve_incrementally(evidence, observer)


@pytest.mark.parametrize(("radius", "is_used"), [(4, False), (80, True)])
def test_gps_gives_metres_only_on_a_path_much_longer_than_its_error(radius, is_used):
    angles, turn = np.linspace(0, 6, 50), Rotation.from_rotvec([1, 2, 0.5])
    path = radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    fixes = path + np.random.default_rng(0).normal(0, (3, 3, 8), path.shape)
    fixes[7] += 500
    found = gps.align(turn.apply(path) / 17, turn.apply([0, 0, 1]), fixes)
    assert (found is not None) == is_used
    if found:
        assert found.scale == pytest.approx(17, rel=0.02)
        np.testing.assert_allclose(found.rotation @ turn.as_matrix(), np.eye(3), atol=0.03)


def test_features_lie_on_the_centres_of_blobs_and_survive_a_turn():
    random = np.random.default_rng(0)
    centres = np.indices((5, 4)).reshape(2, -1).T * 50 + 30 + random.random((20, 2))
    x, y = np.indices((210, 260))[::-1, ..., None] + 0.5
    blobs = np.exp(-((x - centres[:, 0]) ** 2 + (y - centres[:, 1]) ** 2) / random.uniform(15, 70, 20))
    places = find_features((200 * blobs.sum(axis=2)).astype(np.uint8), None, 100).places
    assert np.linalg.norm(places - centres[:, None], axis=2).min(axis=1).max() < 0.15

    grey = np.asarray(Image.fromarray(random.integers(0, 255, (30, 30), np.uint8)).resize((193, 193)))
    first, second = (find_features(each, None, 200) for each in (grey, np.rot90(grey)))
    nearest = (first.descriptors.astype(float) @ second.descriptors.T).argmax(axis=1)
    turned = np.column_stack([first.places[:, 1], 193 - first.places[:, 0]])
    assert np.mean(np.linalg.norm(second.places[nearest] - turned, axis=1) < 0.3) > 0.9

from dataclasses import replace

import numpy as np
import pytest

from blender_gs.core.camera import Camera
from blender_gs.core.reshape import transformed
from blender_gs.editing.connected import connected
from blender_gs.framing import isolation, moves
from blender_gs.framing.subject import find_subject
from tests.editing.scenes import wall
from tests.framing.yard import STATUE, UP, photos, yard
from tests.raster.scenes import affine


def kept(splats, subject):
    return (isolation.gaps(splats, subject) <= isolation.MARGIN) & (isolation.depths(splats, subject) <= 0)


@pytest.mark.parametrize(
    ("cameras", "matrix"),
    [
        (photos(), np.eye(4)),
        ([], np.eye(4)),
        ([], affine((0.5, 0.2, 1), (50, 0, 9), [100] * 3)),
        ([], affine((1.6, 0, 0), stretch=[0.001] * 3)),
    ],
)
def test_the_statue_is_found_at_any_size_and_tilt(cameras, matrix):
    splats, names = yard()
    subject = find_subject(splats := transformed(splats, matrix), cameras)
    assert np.allclose((np.linalg.inv(matrix) @ [*subject.centre, 1])[:3], STATUE, atol=0.05)
    assert subject.up @ matrix[:3, 2] > 0.999 * np.linalg.norm(matrix[:3, 2])
    is_kept = kept(splats, subject)
    assert is_kept[names == "statue"].mean() > 0.95
    assert not is_kept[names != "statue"].any()


def test_a_thing_alone_is_kept_whole_and_the_sky_never():
    splats, names = yard()
    splats = replace(splats, sky=names == "wall").take(np.isin(names, ["statue", "stray", "wall"]))
    splats.positions[-1] = np.nan
    assert np.array_equal(kept(splats, find_subject(splats)), np.arange(len(splats)) < 2500)


@pytest.mark.parametrize("turn", [(0, 0, 0), (0.3, -0.2, 0.1), (1.6, 0, 0)])
def test_a_flat_thing_is_the_subject_and_not_a_speck_on_it(turn):
    painting = transformed(wall(0, side=50), affine(turn))
    assert kept(painting, find_subject(painting)).all()


def test_the_top_of_a_table_that_stands_alone_is_no_floor():
    random = np.random.default_rng(0)
    top, box = random.uniform((-1, -1, 0), (1, 1, 0.01), (4000, 3)), random.uniform(0, 0.4, (300, 3))
    legs = np.column_stack([random.choice((-0.9, 0.9), (500, 2)), random.uniform(-1, 0, 500)])
    table = replace(yard()[0].take(np.zeros(4800, int)), positions=np.vstack([top, box, legs], dtype="f"))
    assert kept(table, find_subject(table)).all()


def test_an_empty_room_is_seen_from_inside():
    points = np.random.default_rng(0).uniform(-1, 1, (9000, 3))
    walls = (points / np.abs(points).max(axis=1, keepdims=True) * (3, 2.5, 1.3)).astype(np.float32)
    room = replace(yard()[0].take(np.zeros(9000, int)), positions=walls)
    room.log_scales[:] = np.log(0.06)
    subject = find_subject(room)
    assert not subject.is_distinct
    assert (np.abs(moves.orbit(subject, [], 1.5, 24).eyes) < (2.8, 2.3, 1.2)).all()


@pytest.mark.parametrize("aspect", [16 / 9, 9 / 16])
@pytest.mark.parametrize("cameras", [photos(radius=1.5), []])
@pytest.mark.parametrize("plan", [moves.orbit, moves.camera_path])
def test_the_statue_stays_in_frame_and_fills_it(plan, cameras, aspect):
    splats, names = yard()
    move, reach = plan(find_subject(splats, cameras), cameras, aspect), 0
    for eye in move.eyes:
        x, y, z = (
            (splats.positions[names == "statue"] - eye) @ moves.looking_at(eye, move.targets[0], UP)[:3, :3]
        ).T
        reach = max(reach, 2 * move.focal * np.max(np.maximum(np.abs(x), aspect * np.abs(y)) / z))
    assert 0.65 < reach < 1


def test_an_orbit_keeps_out_of_a_wall_and_a_bush():
    splats, names = yard(wall_at=1.8, bush=(-2.2, -0.3, 1.2))
    subject = find_subject(splats)
    assert np.allclose(subject.centre, STATUE, atol=0.05)
    eyes = moves.orbit(subject, [], 1.5, 60).eyes
    assert eyes[:, 0].max() < 1.7
    assert np.linalg.norm(eyes[:, None] - splats.positions[names == "bush"], axis=2).min() > 0.2
    assert np.linalg.norm(np.diff(eyes, axis=0), axis=1).sum() > 2


@pytest.mark.parametrize("plan", [moves.orbit, moves.camera_path])
def test_a_move_stays_on_the_side_that_was_photographed(plan):
    cameras = photos(range(150, 240, 8))
    move = plan(find_subject(yard()[0], cameras), cameras, 1.5)
    angles = np.degrees(np.arctan2(*(move.eyes - STATUE).T[1::-1])) % 360
    assert not move.closed
    assert np.allclose([angles.min(), angles.max()], [159, 229], atol=3)


def test_a_view_from_one_spot_has_no_subject_and_the_orbit_stays_there():
    cameras = photos(np.linspace(178, 182, 9), radius=30)
    subject = find_subject(yard()[0], cameras)
    assert not subject.is_distinct
    places = np.array([camera.position for camera in cameras])
    eyes = moves.orbit(subject, cameras, 1.5, 12).eyes
    assert np.linalg.norm(eyes[:, None] - places, axis=2).min(axis=1).max() < 0.6


def test_a_walk_is_followed_without_its_sway():
    x = np.linspace(-4, 4, 120)
    eyes = np.column_stack([x, np.full(120, -4), 1.5 + 0.1 * np.sin(25 * x)])
    poses = (moves.looking_at(eye, eye + np.array([0.2 * np.sin(30 * eye[0]), 1, -0.2]), UP) for eye in eyes)
    cameras = [Camera(300, 200, 270, 270, 150, 100, np.linalg.inv(pose)) for pose in poses]
    move = moves.camera_path(find_subject(yard()[0], cameras), cameras, 1.5)
    assert np.allclose(move.eyes[[0, -1], 0], [-4, 4])
    assert np.abs(move.eyes[1:-1, 2] - 1.5).max() < 0.02
    assert np.abs((move.targets - move.eyes)[1:-1, 0]).max() < 0.1


def test_a_selection_grows_to_all_that_hangs_together():
    splats, names = yard()
    splats, names = splats.take(names != "floor"), names[names != "floor"]
    for part in ("statue", "bush"):
        seeds = np.arange(len(names)) == np.argmax(names == part)
        assert np.array_equal(connected(splats, seeds), names == part)

"""Drop to Surface."""

import math

import bpy
import numpy as np
import pytest

from tests.blender import shots
from tests.blender.film import balls
from tests.blender.helpers import add_object


@pytest.fixture
def table(scene):
    """A floor at height 0, and a table top at 1 that ends near x = 1."""
    return shots.add_splats(shots.sheet(2, 0, 4, 0.4, 60), shots.sheet(2, 1, 0.9, 0.6, 40))


def drop(*objects):
    bpy.context.view_layer.update()
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.ops.gs.drop_to_surface()
    bpy.context.view_layer.update()


@pytest.mark.parametrize(
    ("place", "rests_at"),
    [
        ((0, 0, 3), 1.2),
        ((0.2, 0, 0.9), 1.2),  # sunk in the table
        ((0, 0.3, 0.6), 0.2),  # under it
        ((1.05, 0, 3), 1.2),  # with one edge over it
        ((2, -2, 3), 0.2),
        ((2, 2, -0.8), 0.2),  # buried
    ],
)
def test_a_cube_comes_to_stand_and_then_stays(table, place, rests_at):
    cube = shots.add_cube(place, (0, 0, 0), 0.4)
    for _ in range(2):
        drop(cube)
        assert cube.location[:] == pytest.approx((*place[:2], rests_at), abs=0.005)


def test_a_ball_touches_a_slope_with_its_side(scene):
    shots.add_splats(shots.sheet(2, 0, 4, 0.4, 60)).rotation_euler.y = 0.5
    ball = shots.add_ball((0, 0, 3), 0.5, "BsdfDiffuse")
    drop(ball)
    assert ball.location.z == pytest.approx(0.5 / math.cos(0.5), abs=0.01)


def test_a_family_falls_as_one_and_a_lamp_by_its_origin(table):
    root, lamp = add_object("Product"), add_object("Lamp", bpy.data.lights.new("Lamp", "POINT"))
    cube = shots.add_cube((0, 0, -1), (0, 0, 0), 0.4)
    cube.parent, root.location, lamp.location = root, (0, 0, 5), (3, 0, 2)
    drop(root, cube, lamp)
    assert (root.location.z, cube.location.z, lamp.location.z) == pytest.approx((2.2, -1, 0), abs=0.005)


def test_a_captured_object_stands_on_a_captured_place(table):
    box = shots.add_splats(
        *(shots.sheet(2, level, 0.3, 0.5) for level in (3, 3.4)), balls([(0, 0, 2)], 0.005)
    )
    drop(box)
    assert box.location.z == pytest.approx(-2, abs=0.01)


def test_an_object_beside_the_splats_is_named_and_stays(table):
    cube = shots.add_cube((9, 0, 3), (0, 0, 0))
    with pytest.raises(RuntimeError, match='no splats under "Cube"'):
        drop(cube)
    with pytest.raises(RuntimeError, match="no splats to stand on"):
        drop(cube, table)
    assert np.array_equal(cube.location, (9, 0, 3))

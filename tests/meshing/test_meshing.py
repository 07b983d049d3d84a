"""Meshes of a ball, whose true surface and colours are known, and the parts that make them."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from blender_gs import api
from blender_gs.cli.console import main
from blender_gs.core.camera import CUBE_FACES, Camera
from blender_gs.core.errors import Stopped
from blender_gs.core.progress import Observer
from blender_gs.core.splats import joined
from blender_gs.formats.cameras_json import write_cameras
from blender_gs.meshing.make_mesh import _spread_out, make_mesh
from blender_gs.meshing.surface_nets import make_well_composed, zero_surface
from blender_gs.meshing.triangles import fragments
from blender_gs.raster.backends import open_backend
from tests.meshing.ball import CENTRE, RADIUS, ball, color_at

SMALL = {"faces": 3000, "texture_size": 256, "device": "cpu"}
DISTANCE, FOCAL = 5, 120


@cache
def cameras(upper_only=False):
    found = []
    for direction in (ball(24).positions - CENTRE) / RADIUS:
        right = np.cross(direction, (0.1, 0.2, 1))
        right /= np.linalg.norm(right)
        pose = np.eye(4)
        pose[:3] = np.column_stack(
            [right, np.cross(-direction, right), -direction, CENTRE + DISTANCE * direction]
        )
        found += [Camera(96, 96, FOCAL, FOCAL, 48, 48, np.linalg.inv(pose))] * int(
            direction[2] > 0.5 or not upper_only
        )
    return found


def radial_errors(vertices):
    return np.abs(np.linalg.norm(vertices - CENTRE, axis=1) - RADIUS)


def color_errors(vertices, faces, uvs, texture):
    u, v = uvs.mean(axis=1).T * len(texture)
    colors = texture[(len(texture) - v).astype(int), u.astype(int), :3] / 255
    return np.abs(colors - color_at(vertices[faces].mean(axis=1))).max(axis=1)


@pytest.fixture(scope="module")
def mesh():
    return api.make_mesh(ball(), cameras=cameras(), **SMALL)


def test_the_mesh_has_the_balls_shape_and_colours(mesh):
    assert 2900 < len(mesh.faces) <= 3000
    assert radial_errors(mesh.vertices).max() < (DISTANCE - RADIUS) / FOCAL  # a pixel's footprint
    volume = trimesh.Trimesh(mesh.vertices, mesh.faces).volume  # positive if the faces look outward
    assert volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.03)
    assert np.percentile(color_errors(mesh.vertices, mesh.faces, mesh.uvs, mesh.texture), 99) < 0.03


def test_splats_without_cameras_give_a_mesh_and_the_sky_is_left_out():
    sky = replace(ball(), positions=2 * ball().positions - CENTRE.astype("f4"), sky=np.ones(6000, bool))
    made = api.make_mesh(joined([ball(), sky]), **SMALL)
    assert radial_errors(made.vertices).max() < 0.03


def test_a_watertight_mesh_is_closed_where_no_photo_looked():
    made = api.make_mesh(ball(), cameras=cameras(upper_only=True), watertight=True, **SMALL)
    solid = trimesh.Trimesh(made.vertices, made.faces, process=False)
    assert (solid.is_watertight, solid.is_winding_consistent, solid.euler_number) == (True, True, 2)
    assert 2000 < len(made.faces) <= 3000
    assert solid.volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.15)
    assert np.median(radial_errors(made.vertices[made.vertices[:, 2] > CENTRE[2]])) < 0.03


@pytest.mark.parametrize(("name", "turn"), [("мой 庭.GLB", (-1, -1, 1)), ("my ball.obj", (-1, -1, 1))])
def test_a_file_has_the_texture_in_place(mesh, name, turn, tmp_path):
    api.write_mesh(tmp_path / name, mesh)
    read = trimesh.load_mesh(tmp_path / name, process=False)
    material = read.visual.material
    texture = np.asarray(getattr(material, "baseColorTexture", None) or material.image)
    assert (
        np.percentile(color_errors(read.vertices * turn, read.faces, read.visual.uv[read.faces], texture), 99)
        < 0.03
    )


def test_the_command_takes_a_runs_cameras(tmp_path, capsys):
    (model := tmp_path / "point_cloud/iteration_1").mkdir(parents=True)
    api.write_splats(model / "point_cloud.ply", ball())
    write_cameras(tmp_path / "cameras.json", {"only": cameras()[-1]})
    assert (
        main(["mesh", str(tmp_path), "-o", str(tmp_path / "a.stl"), "--faces=1000", "--texture-size=64"]) == 0
    )
    x, y, z = trimesh.load_mesh(tmp_path / "a.stl").vertices.T
    assert radial_errors(np.column_stack([x, -z, y])).max() < 0.1
    assert y.min() > CENTRE[2] - 0.3  # The one camera saw only this side.
    assert main(["mesh", str(tmp_path), "-o", str(tmp_path / "a.fbx")]) == 1
    assert "names no mesh format" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("splats", "options", "message"),
    [
        (ball(50).take([]), {}, "no solid surface"),
        (replace(ball(50), opacity_logits=np.full(50, -4, "f4")), {}, "no solid surface"),
        (ball(50), {"faces": 10**9}, "face count must be"),
        (ball(50), {"texture_size": 0}, "texture size must be"),
    ],
)
def test_bad_input_is_refused(splats, options, message):
    with pytest.raises(api.UserError, match=message):
        api.make_mesh(splats, cameras=cameras(), **SMALL | options)


def test_it_can_be_stopped():
    observer = Observer()
    observer.status = lambda stage: setattr(observer, "should_stop", lambda: stage == "Decimating")
    observer.count = lambda what, *_: setattr(observer, "should_stop", lambda: what == "Fusing the depths")
    with pytest.raises(Stopped):
        make_mesh(ball(), cameras(), open_backend("cpu"), observer=observer)


@given(st.integers(0, 999))
def test_any_voxels_can_be_made_a_manifold(seed):
    random = np.random.default_rng(seed)
    field = np.pad(random.normal(random.uniform(0, 1.5), size=(5, 6, 4)), 1, constant_values=1).astype("f4")
    field[2, 2, 2], was_inside = -1, field < 0
    make_well_composed(field)
    assert (field[was_inside] < 0).all()
    surface = zero_surface(field)
    assert trimesh.Trimesh(surface.vertices, surface.triangles, process=False).is_watertight


@given(st.integers(0, 999))
def test_a_triangle_covers_the_pixels_whose_centres_lie_in_it(seed):
    corners = np.random.default_rng(seed).uniform(-4, 16, (1, 3, 2))
    centres = np.indices((9, 12))[::-1].reshape(2, -1) + 0.5
    weights = np.linalg.solve(np.vstack([corners[0].T, np.ones(3)]), np.vstack([centres, np.ones(108)])).T
    found = {
        pixel: row
        for each in fragments(corners, 12, 9)
        for pixel, row in zip(each.pixels, each.weights, strict=True)
    }
    assert sorted(found) == np.flatnonzero((weights > 0).all(axis=1)).tolist()
    assert all(np.allclose(row, weights[pixel], atol=1e-4) for pixel, row in found.items())


@pytest.mark.parametrize("panoramas", [50, 100])
def test_the_chosen_views_look_every_way_all_along_a_walk_of_panoramas(panoramas):
    views = []
    for step, axes in product(range(panoramas), CUBE_FACES.values()):
        pose = np.eye(4)
        pose[:3] = np.column_stack([axes, np.dot(axes, (-step, 0, 0))])
        views.append(Camera(8, 8, 4, 4, 4, 4, pose))
    chosen = [list(map(id, views)).index(id(each)) for each in _spread_out(views)]
    assert len(chosen) == 100
    for quarter in np.array_split(chosen, 4):
        assert set(quarter % 6) == set(range(6))

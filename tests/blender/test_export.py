"""An export is what the user sees."""

import os
import sys

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from blender_gs.core.splats import joined
from blender_gs.formats.splat_files import SUFFIXES, read_splats, write_splats
from blender_gs.scene.splats import export_parts, splat_objects
from tests.blender.helpers import add_camera, add_nodes, add_object, blobs, expected, import_splats, placed
from tests.formats.compare import EXACT, STEPS, assert_close
from tests.raster.measures import psnr

Y_DOWN_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
ORIGIN = np.array([4_100_000.125, -650_000.1, 0])


@pytest.fixture
def export(scene, tmp_path):
    def export(name="out.ply", **options):
        bpy.ops.gs.export_splats(filepath=str(tmp_path / name), **options)
        return read_splats(tmp_path / name)

    return export


def assert_looks_like(scene, splats, instances):
    add_camera()
    wanted = expected(scene, instances)
    assert wanted[..., 3].mean() > 0.02
    assert psnr(expected(scene, [(splats, Y_DOWN_TO_Z_UP)]), wanted) > 60


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_untouched_file_gives_back_the_same_splats(export, tmp_path, suffix):
    path = tmp_path / f"in{suffix}"
    write_splats(path, blobs(count=600, antialiased=True, origin=ORIGIN, photo_size=800), keep_origin=True)
    bpy.ops.gs.import_splats(filepath=str(path))
    assert bpy.context.object.name == "in"
    before, after = read_splats(path), export(f"out{suffix}", keep_origin=True)
    assert_close(after, before, EXACT | {"turn": STEPS[suffix]["turn"]})
    assert (after.antialiased, after.photo_size, *after.origin) == (
        before.antialiased,
        before.photo_size,
        *before.origin,
    )


def test_several_objects_with_their_transforms(scene, export):
    first, second = blobs(0, degree=0), blobs(1)
    one, two, unselected = import_splats(first), import_splats(second), import_splats(blobs(2))
    one.matrix_world = Matrix.Rotation(1, 4, (1, 2, 3)) @ Matrix.Diagonal((1.5, 0.7, -1, 1))
    two.parent = add_object("Parent", location=(1, 0, 0), rotation_euler=(0, 1, 0), scale=(-0.8, 0.8, 0.8))
    for obj in scene.objects:
        obj.select_set(obj in (one, two.parent))
    assert export_parts.measure(bpy.context) == (2, 120, 3)
    assert_looks_like(scene, export(), [placed(first, one), placed(second, two)])
    bpy.ops.object.select_all(action="DESELECT")
    assert len(export()) == 180
    unselected.hide_set(True)
    assert len(export()) == 120


@pytest.mark.parametrize("antialiased", [False, True])
def test_mixed_objects_are_anti_aliased_as_most_of_their_splats_are(export, antialiased):
    for count, kind in ((60, not antialiased), (40, antialiased), (40, antialiased)):
        import_splats(blobs(count=count, antialiased=kind))
    bpy.ops.object.select_all(action="SELECT")
    assert export().antialiased == antialiased


def test_instances_are_written_where_they_stand(scene, export):
    obj = import_splats(blobs())
    tree, source, result = add_nodes(obj)
    kinds = ("GeometryToInstance", "RotateInstances", "JoinGeometry")
    instance, turn, join = (tree.nodes.new(f"GeometryNode{kind}") for kind in kinds)
    turn.inputs["Rotation"].default_value = (0, 0, 1)
    links = ((source, instance), (instance.outputs[0], turn), (turn.outputs[0], join), (source, join))
    for output, node in links:
        tree.links.new(output, node.inputs[0])
    tree.links.new(join.outputs[0], result)
    matrices = (Y_DOWN_TO_Z_UP, Y_DOWN_TO_Z_UP @ Matrix.Rotation(1, 4, "Z"))
    assert_looks_like(scene, export(), [(blobs(), matrix) for matrix in matrices])


@pytest.mark.parametrize("is_applied", [False, True])
def test_the_origin_is_exported_only_when_asked_for(export, is_applied):
    obj = import_splats(blobs(origin=ORIGIN))
    obj.matrix_world = Matrix.Translation((1, 2, 3)) @ Matrix.Rotation(1, 4, "Y") @ Matrix.Scale(2, 4)
    bpy.context.view_layer.update()
    if is_applied:
        bpy.ops.object.transform_apply()
    assert not export().origin.any()
    assert not export(original_coordinates=True).origin.any()
    assert_close(export(original_coordinates=True), blobs())
    original = export(keep_origin=True)
    assert_close(original, blobs())
    assert np.array_equal(original.origin, ORIGIN)


@pytest.mark.parametrize("axis", ["z", "x", "+y"])
def test_a_stated_up_axis_goes_into_the_transform(scene, tmp_path, axis):
    write_splats(path := tmp_path / "in.ply", blobs())
    path.write_bytes(
        path.read_bytes().replace(b"element", f"comment Vertical Axis: {axis}\nelement".encode(), 1)
    )
    bpy.ops.gs.import_splats(filepath=str(path))
    up = np.array(bpy.context.object.matrix_world)[:3, "xyz".index(axis[-1])]
    np.testing.assert_allclose(up, (0, 0, 1), atol=1e-6)
    assert_close(splat_objects.read_for_drawing(bpy.context.object), blobs())


def test_geo_referenced_tiles_lie_side_by_side(export, tmp_path):
    tiles = [blobs(seed, origin=np.add(ORIGIN, (50 * seed, 0, 0))) for seed in range(2)]
    for seed, tile in enumerate(tiles):
        write_splats(tmp_path / f"{seed}.ply", tile, keep_origin=True)
    bpy.ops.gs.import_splats(directory=str(tmp_path), files=[{"name": "0.ply"}, {"name": "1.ply"}])
    whole = export(keep_origin=True)
    wanted = np.vstack([tile.positions + tile.origin for tile in tiles])
    np.testing.assert_allclose(whole.positions + whole.origin, wanted, rtol=0, atol=1e-4)


def test_many_splats_are_drawn_and_exported_in_pieces(scene, export, monkeypatch):
    monkeypatch.setattr(splat_objects, "MANY_SPLATS", 10)
    monkeypatch.setattr("blender_gs.core.spool.MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr("blender_gs.operators.import_splats.PIECE", 64)
    splats = blobs(count=150, antialiased=True)
    obj = import_splats(splats).evaluated_get(bpy.context.evaluated_depsgraph_get())
    pieces = list(map(splat_objects.pieces_for_drawing(obj), (slice(0, 64), slice(64, 128), slice(128, 150))))
    assert [(len(piece), piece.antialiased) for piece in pieces] == [(64, True), (64, True), (22, True)]
    assert_close(joined(pieces), splats)
    assert_close(export(), splats)


def test_the_degree_and_the_limit(export):
    import_splats(blobs())
    splats = export("out.spz", sh_degree=1, max_splats=20)
    assert (len(splats), splats.sh_degree) == (20, 1)
    assert np.array_equal(
        export("out.spz", sh_degree=1, max_splats=20, flip=True).positions, splats.positions * (1, -1, -1)
    )


@pytest.mark.parametrize("is_by_nodes", [False, True])
def test_an_object_with_nothing_left_is_not_swapped_for_others(export, tmp_path, is_by_nodes):
    import_splats(blobs(1))
    obj = import_splats(blobs(count=60 * is_by_nodes))
    if is_by_nodes:
        add_nodes(obj)
    with pytest.raises(RuntimeError, match="no splats to export"):
        export()
    assert not (tmp_path / "out.ply").exists()


def test_several_files_come_in_at_once(scene, tmp_path):
    for name in ("a.spz", "b.sog"):
        write_splats(tmp_path / name, blobs())
    bpy.ops.gs.import_splats(
        "INVOKE_DEFAULT", directory=str(tmp_path), files=[{"name": "a.spz"}, {"name": "b.sog"}]
    )
    assert sorted(obj.name for obj in bpy.context.selected_objects) == ["a", "b"]


def test_an_object_that_is_hidden_by_a_scale_of_zero_is_left_out(export):
    import_splats(blobs(1, 10)).scale = (0, 0, 0)
    import_splats(blobs(2, 20))
    bpy.ops.object.select_all(action="SELECT")
    assert len(export()) == 20


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names in any encoding")
def test_a_link_keeps_its_ending_and_a_name_need_not_be_utf8(export, tmp_path):
    write_splats(tmp_path / "in.ply", blobs())
    link = tmp_path / os.fsdecode(b"caf\xe9.ply")
    link.symlink_to((tmp_path / "in.ply").rename(tmp_path / "3f9a"))
    bpy.ops.gs.import_splats(filepath=str(link))
    assert bpy.context.object.name == "caf?"
    assert len(export(link.name, max_splats=20)) == 20
    assert link.is_symlink()

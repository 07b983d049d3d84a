"""Importing, saving and exporting splats."""

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mathutils import Vector
from plyfile import PlyData
from scipy.special import expit

from blender_gs.formats.ply import read_ply
from blender_gs.scene.splats.attributes import Provenance, from_columns, to_columns
from tests.blender.helpers import add_nodes, blobs, import_splats
from tests.raster.scenes import changed


def assert_same(splats, expected):
    for name in ("positions", "sh", "origin", "vignette", "antialiased"):
        assert np.array_equal(getattr(splats, name), getattr(expected, name)), name
    assert np.allclose(splats.log_scales, expected.log_scales, atol=1e-6)
    assert np.allclose(expit(splats.opacity_logits), expit(expected.opacity_logits), atol=1e-6)
    lengths = np.linalg.norm(expected.rotations, axis=1, keepdims=True)
    assert np.allclose(splats.rotations * lengths, expected.rotations, atol=1e-5)


@given(st.sampled_from([1, 2, 2047, 2049, 5000]), st.integers(0, 3), st.integers(0, 99), st.booleans())
def test_attributes_keep_the_splats(count, degree, seed, antialiased):
    splats = blobs(seed, count, degree, antialiased=antialiased)
    assert_same(from_columns(to_columns(splats), Provenance.of(splats)), splats)


def test_extreme_values_stay_finite():
    splats = changed(blobs(count=2), opacity_logits=[np.inf, -200], log_scales=-200, rotations=0)
    back = from_columns(to_columns(splats), Provenance.of(splats))
    assert np.isfinite([back.opacity_logits, back.log_scales[:, 0]]).all()
    assert np.allclose(expit(back.opacity_logits), [1, 0])
    assert back.rotations.tolist() == [[1, 0, 0, 0]] * 2


def test_import_uses_the_native_layout(scene, tmp_path):
    obj = import_splats(blobs(), "мой сад")
    row = PlyData.read(tmp_path / "мой сад.ply")["vertex"][5]
    attributes = {attribute.name: attribute.data[5] for attribute in obj.data.attributes}

    def columns(*names):
        return np.array([row[name] for name in names])

    rotation = columns("rot_0", "rot_1", "rot_2", "rot_3")
    assert np.array_equal(attributes["position"].vector, columns("x", "y", "z"))
    assert np.allclose(
        attributes["radiance:base"].vector, [*columns("f_dc_0", "f_dc_1", "f_dc_2"), expit(row["opacity"])]
    )
    assert np.allclose(attributes["scale"].vector, np.exp(columns("scale_0", "scale_1", "scale_2")))
    assert np.allclose(attributes["rotation"].value, rotation / np.linalg.norm(rotation))
    assert np.array_equal(attributes["radiance:sh_14"].vector, columns("f_rest_14", "f_rest_29", "f_rest_44"))
    assert (obj.name, obj.select_get(), obj.data["gs_format_version"]) == ("мой сад", True, 1)
    assert np.allclose(obj.matrix_world @ Vector((0, -1, 0)), (0, 0, 1), atol=1e-6)


def test_splats_survive_a_blend_file_and_an_export(scene, tmp_path):
    splats = blobs(antialiased=True, vignette=0.3, origin=np.array([4_100_000.125, -650_000.1, 0]))
    import_splats(splats)
    (tmp_path / "blobs.ply").unlink()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.gs.export_splats(filepath="//out.PLY", keep_origin=True)
    assert_same(read_ply(tmp_path / "out.PLY"), splats)


def test_export_applies_modifiers(scene, tmp_path):
    splats = blobs()
    tree, source, result = add_nodes(import_splats(splats))
    move = tree.nodes.new("GeometryNodeSetPosition")
    move.inputs["Offset"].default_value = (1, 2, 3)
    tree.links.new(source, move.inputs["Geometry"])
    tree.links.new(move.outputs[0], result)
    bpy.ops.gs.export_splats(filepath=str(tmp_path / "out.ply"))
    assert_same(
        read_ply(tmp_path / "out.ply"), changed(splats, positions=np.add(splats.positions, (1, 2, 3)))
    )


@pytest.mark.parametrize(("name", "message"), [("out.obj", r"\.ply"), ("missing/out.ply", "Cannot write")])
def test_a_bad_export_path_is_explained(scene, tmp_path, name, message):
    import_splats(blobs())
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.gs.export_splats(filepath=str(tmp_path / name))


def test_a_bad_file_is_explained_and_adds_nothing(scene, tmp_path):
    (tmp_path / "notes.ply").write_text("not a PLY")
    for name in ("notes.ply", "missing.ply"):
        with pytest.raises(RuntimeError, match=name) as error:
            bpy.ops.gs.import_splats(filepath=str(tmp_path / name))
        assert "Traceback" not in str(error.value)
    assert not bpy.data.objects
    assert scene.render.engine == "BLENDER_EEVEE"


@pytest.mark.parametrize(
    ("engine", "exposure", "outcome"),
    [
        ("BLENDER_EEVEE", 0, ("GAUSSIAN_SPLAT", "Standard")),
        ("BLENDER_EEVEE", 1, ("GAUSSIAN_SPLAT", "AgX")),
        ("CYCLES", 0, ("CYCLES", "AgX")),
    ],
)
def test_import_changes_only_default_settings(scene, engine, exposure, outcome):
    scene.render.engine, scene.view_settings.exposure = engine, exposure
    import_splats(blobs())
    assert (scene.render.engine, scene.view_settings.view_transform) == outcome
    bpy.ops.gs.show_splats()
    assert (scene.render.engine, scene.view_settings.view_transform) == ("GAUSSIAN_SPLAT", "Standard")

"""The Crop and Look modifiers."""

import itertools
from dataclasses import replace

import bpy
import numpy as np
import pytest

from blender_gs.core.splats import SH_DC
from blender_gs.formats.splat_files import read_splats
from blender_gs.scene.modifiers.node_builder import settings_of
from tests.blender.editing import add_mesh, add_splats, in_world, shown
from tests.blender.helpers import add_camera, assert_shows, blobs, placed, render

CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)), float)
FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
PLACE = {"location": (0.2, 0, 0.1), "rotation_euler": (0.3, 1, 2), "scale": (0.9, -0.5, 0.7)}


def local(splats, obj, shape):
    points = in_world(splats, obj)
    inverse = np.linalg.inv(shape.matrix_world)
    return points @ inverse[:3, :3].T + inverse[:3, 3]


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(("shape", "norm"), [("BOX", np.inf), ("SPHERE", 2)])
def test_a_box_or_sphere_crops_and_can_be_animated(scene, shape, norm, invert):
    splats = blobs(count=2000)
    obj = add_splats(splats, rotation_euler=(1, 2, 3), scale=(1, 1.2, 1))
    bpy.ops.gs.crop(shape=shape, invert=invert)
    (empty,) = obj.children
    empty.keyframe_insert("scale", frame=1)
    for name, value in PLACE.items():
        setattr(empty, name, value)
    empty.keyframe_insert("scale", frame=2)
    counts = set()
    for frame in (1, 2):
        scene.frame_set(frame)
        kept = (np.linalg.norm(local(splats, obj, empty), norm, axis=1) < 1) != invert
        assert np.array_equal(shown(obj).sh, splats.sh[kept])
        counts.add(kept.sum())
    assert len(counts - {0, 2000}) == 2
    empty.animation_data_clear()
    empty.scale = (0, 0, 0)
    assert len(shown(obj)) == (2000 if invert else 0)
    bpy.data.objects.remove(empty)
    assert len(shown(obj)) == 2000


@pytest.mark.parametrize("kind", ["overlapping", "inside out", "hollow", "hollow, a face flipped"])
def test_any_closed_mesh_crops(scene, kind):
    splats = blobs(count=3000)
    obj = add_splats(splats, rotation_euler=(1, 2, 3))
    shift = 0 if "hollow" in kind else np.array([0.7, 0.9, 1.1])
    outer, inner = (
        FACES[:, ::-1] if flipped else FACES for flipped in (kind == "inside out", kind != "overlapping")
    )
    mesh = add_mesh([*CORNERS, *(0.6 * CORNERS + shift)], [*outer.tolist(), *(inner + 8).tolist()], **PLACE)
    if "flipped" in kind:
        mesh.data.polygons[1].flip()
    mesh.select_set(True)
    bpy.ops.gs.crop(shape="MESH")
    points = local(splats, obj, mesh)
    in_outer, in_inner = np.abs(points).max(axis=1) < 1, np.abs(points - shift).max(axis=1) < 0.6
    kept = in_outer & ~in_inner if "hollow" in kind else in_outer | in_inner
    assert np.array_equal(shown(obj).positions, splats.positions[kept])
    settings_of(obj.modifiers[0])["Keep Outside"].value = True
    obj.update_tag()
    assert np.array_equal(shown(obj).positions, splats.positions[~kept])
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    assert set(evaluated.data.attributes.keys()) == set(obj.data.attributes.keys())


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_the_look_grades_every_direction_and_can_be_animated(scene, degree):
    splats = blobs(degree=degree)
    obj = add_splats(splats)
    bpy.ops.gs.add_look()
    assert np.array_equal(shown(obj).sh, splats.sh)
    settings = settings_of(obj.modifiers[0])
    values = {"Tint": (1, 0.5, 0.2, 1), "Exposure": 1, "Saturation": 0.3, "Opacity": 0.5, "Size": 1.5}
    for name, value in values.items():
        settings[name].keyframe_insert("value", frame=1)
        settings[name].value = value
        settings[name].keyframe_insert("value", frame=2)
    scene.frame_set(1)
    assert np.allclose(shown(obj).opacity_logits, splats.opacity_logits, atol=1e-5)
    scene.frame_set(2)

    colors = splats.sh.copy()
    colors[:, 0] += 0.5 / SH_DC
    grey = (colors @ (0.2126, 0.7152, 0.0722))[..., None]
    colors = (grey + 0.3 * (colors - grey)) * (2 * np.array([1, 0.5, 0.2])) ** (1 / 2.2)
    colors[:, 0] -= 0.5 / SH_DC
    opacities = 0.5 / (1 + np.exp(-splats.opacity_logits))
    logits, log_scales = np.log(opacities / (1 - opacities)), splats.log_scales + np.log(1.5)
    result = shown(obj)
    assert np.allclose(result.sh, colors, atol=1e-5)
    assert np.allclose(result.opacity_logits, logits, atol=1e-5)
    assert np.allclose(result.log_scales, log_scales, atol=1e-5)
    if degree == 3:
        add_camera()
        bpy.ops.gs.show_splats()
        wanted = replace(splats, sh=colors, opacity_logits=logits, log_scales=log_scales)
        assert_shows(render(scene), scene, [placed(wanted, obj)])


def test_an_applied_look_can_be_edited_and_joined(scene):
    splats = blobs()
    obj = add_splats(splats, rotation_euler=(1, 0, 0))
    bpy.ops.gs.add_look()
    bpy.ops.object.modifier_apply(modifier="Look")
    bpy.ops.gs.apply_transform()
    assert np.allclose(shown(obj).opacity_logits, splats.opacity_logits, atol=1e-5)
    other = add_splats(splats)
    bpy.ops.object.join()
    assert np.allclose(shown(other).opacity_logits, np.tile(splats.opacity_logits, 2), atol=1e-5)
    assert np.allclose(shown(other).sh[:, 0], np.tile(splats.sh[:, 0], (2, 1)), atol=1e-5)


def test_one_switch_hides_the_sky_also_from_exports(scene, tmp_path):
    splats = replace(blobs(), sky=np.arange(60) % 4 == 0)
    obj, file = add_splats(splats), tmp_path / "scene.ply"
    for hide, count, sky in ((True, 45, 0), (False, 60, 15)):
        bpy.ops.gs.hide_sky(hide=hide)
        bpy.ops.gs.export_splats(filepath=str(file))
        for seen in (shown(obj), read_splats(file)):
            assert (len(seen), seen.is_sky.sum()) == (count, sky)

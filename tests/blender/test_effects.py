"""Reveal, Dissolve and Deform."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from scipy.spatial.transform import Rotation

from blender_gs.core.splats import sigmoid
from blender_gs.scene.modifiers.node_builder import settings_of
from tests.blender.editing import add_splats, assert_looks_like, in_world, picture, shown
from tests.blender.helpers import add_object, blobs
from tests.formats.compare import assert_close


@pytest.mark.parametrize(("name", "whole"), [("reveal", 11), ("dissolve", 1)])
def test_a_keyed_factor_goes_between_all_and_none(scene, name, whole):
    splats = blobs(count=500)
    splats.positions[0] = 1e4  # a stray must not use up the time
    obj = add_splats(splats)
    getattr(bpy.ops.gs, f"add_{name}")()
    assert obj.modifiers[0].node_group.asset_data.description
    factor = settings_of(obj.modifiers[0])["Factor"]
    for frame, value in ((1, 0), (11, 1)):
        factor.value = value
        factor.keyframe_insert("value", frame=frame)
    amounts = []
    for frame in np.linspace(12 - whole, whole, 11):
        scene.frame_set(int(frame))
        amounts.append(sigmoid(shown(obj).opacity_logits).sum())
    assert_close(shown(obj), splats)
    assert amounts == sorted(amounts)
    assert amounts[0] == 0 < 0.2 * amounts[-1] < amounts[5] < 0.8 * amounts[-1]


def test_a_reveal_sweeps_up_in_the_world_and_follows_crops(scene):
    obj = add_splats(splats := blobs(count=500), rotation_euler=(2, 1, 0))
    bpy.ops.gs.add_reveal()
    settings_of(obj.modifiers[0])["Sweep"].value = True
    obj.update_tag()
    heights = np.sort(in_world(splats, obj)[:, 2])
    assert np.allclose(np.sort(in_world(shown(obj), obj)[:, 2]), heights[: len(shown(obj))])
    assert 150 < len(shown(obj)) < 350
    bpy.ops.gs.add_look()
    bpy.ops.gs.crop()
    assert [each.name for each in obj.modifiers] == ["Crop", "Look", "Reveal"]


def add_armature():
    armature = add_object("Armature", bpy.data.armatures.new("Armature"))
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    for name, height in (("low", -2), ("high", 0)):
        bone = armature.data.edit_bones.new(name)
        bone.head, bone.tail = (0, 0, height), (0, 0, height + 2)
    bpy.ops.object.mode_set(mode="OBJECT")
    armature.select_set(True)
    return armature


def deformer_of(obj):
    return settings_of(obj.modifiers["Deform"])["Cage"].value.modifiers[0].object


def test_shapes_and_colours_follow_each_kind_of_deformer(scene):
    """All in one, since the node group takes a while to build."""
    armature = add_armature()
    obj = add_splats(splats := blobs(), rotation_euler=(0.3, 0.2, 0.1), location=(0.1, 0, 0))
    bpy.ops.gs.add_deform(deformer="ARMATURE")
    motion = Matrix.Translation((0.2, 0, 0.1)) @ Matrix.Rotation(2, 4, (1, 2, 3))
    for bone in armature.pose.bones:
        bone.matrix = motion @ bone.bone.matrix_local
    bpy.context.view_layer.update()
    assert_looks_like(picture([(splats, np.array(motion @ obj.matrix_world))]))
    armature.pose.bones["low"].matrix_basis = Matrix()
    before, after = in_world(splats, obj), in_world(shown(obj), obj)
    moves = np.linalg.norm(after - before, axis=1)
    assert moves[before[:, 2] < -0.9].max() < 0.1 * moves[before[:, 2] > 0.9].min()

    for kind in ("LATTICE", "CURVE"):
        # Each splat has a twin a little way along its long axis, whose place shows how that axis should move.
        rods = blobs(count=200, degree=0)
        rods.log_scales[:] = np.log([0.02, 1e-4, 1e-4])
        rods.positions[100:] = rods.positions[:100] + long_axes(rods)[:100] / 20
        obj = add_splats(rods, rotation_euler=(1, 0, 0))
        bpy.ops.gs.add_deform(deformer=kind)
        assert np.allclose(shown(obj).positions, rods.positions, atol=0.01)
        data = deformer_of(obj).data
        for point in data.points if kind == "LATTICE" else ():
            point.co_deform = Matrix.Rotation(1.5 * point.co.z, 3, "Z") @ point.co * (1 + point.co.z)
        if kind == "CURVE":
            data.splines[0].bezier_points[3].co.y += 1.5
        bent = shown(obj)
        wanted, axes = 20 * (bent.positions[100:] - bent.positions[:100]), long_axes(bent)[:100]
        errors = np.minimum(*(np.linalg.norm(wanted + sign * axes, axis=1) for sign in (1, -1)))
        assert (
            np.quantile(errors, 0.9)
            < 2e-4
            < 3e-3
            < np.linalg.norm(wanted - long_axes(rods)[:100], axis=1).mean()
        )
        settings_of(obj.modifiers["Deform"])["Factor"].value = 0
        obj.update_tag()
        assert np.array_equal(shown(obj).positions, rods.positions)


def long_axes(splats):
    axes = (
        Rotation.from_quat(splats.rotations, scalar_first=True).as_matrix()
        * np.exp(splats.log_scales)[:, None]
    )
    return axes[np.arange(len(splats)), :, splats.log_scales.argmax(axis=1)]

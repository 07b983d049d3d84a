"""Frames as floats, and the same shots through Cycles."""

import bpy
import numpy as np
import OpenEXR

from blender_gs.core.splats import SH_DC, Splats
from tests.blender.helpers import add_object


def linear(srgb):
    return np.where(srgb > 0.04045, ((np.abs(srgb) + 0.055) / 1.055) ** 2.4, srgb / 12.92)


def encoded(light):
    return np.where(light > 0.0031308, 1.055 * np.abs(light) ** (1 / 2.4) - 0.055, 12.92 * light)


def render_passes(scene):
    """Each pass of a multilayer EXR by its name, as (height, width, channels), top row first."""
    settings = scene.render.image_settings
    settings.media_type = "MULTI_LAYER_IMAGE"
    settings.file_format, settings.color_depth = "OPEN_EXR_MULTILAYER", "32"
    bpy.ops.render.render(write_still=True)
    with OpenEXR.File(f"{scene.render.filepath}.exr", separate_channels=True) as file:
        channels = {name: each.pixels for part in file.parts for name, each in part.channels.items()}
    passes = {name.split(".")[-2]: name[:-1] for name in channels}
    return {
        name: np.stack([channels[stem + each] for each in "RGBAZ" if stem + each in channels], -1)
        for name, stem in passes.items()
    }


def render_light(scene):
    return render_passes(scene)["Combined"]


def set_world(scene, color, strength=1):
    scene.world = bpy.data.worlds.new("World")
    inputs = scene.world.node_tree.nodes["Background"].inputs
    inputs["Color"].default_value, inputs["Strength"].default_value = (*color, 1), strength


def move_steadily(owner, path, first, last):
    """From frame 1 to frame 3, and goes to frame 2."""
    for frame, value in ((1, first), (3, last)):
        setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame)
    for curve in owner.id_data.animation_data.action.layers[0].strips[0].channelbags[0].fcurves:
        for point in curve.keyframe_points:
            point.interpolation = "LINEAR"
    bpy.context.scene.frame_set(2)


def balls(positions, size, colors=1.0):
    """Round and nearly opaque splats."""
    count = len(positions)
    sh = (np.broadcast_to(colors, (count, 3))[:, None] - 0.5) / SH_DC
    fields = (
        positions,
        np.full((count, 3), np.log(size)),
        np.tile([1, 0, 0, 0], (count, 1)),
        np.full(count, 4),
        sh,
    )
    return Splats(*(np.array(field, np.float32) for field in fields))


def add_lamp_ball(parent, radius):
    """A glowing sphere at the parent's origin, which Cycles sees and the splat engine does not."""
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=radius)
    mesh = bpy.context.object.data
    bpy.data.objects.remove(bpy.context.object)
    material = bpy.data.materials.new("Glow")
    tree = material.node_tree
    tree.links.new(tree.nodes.new("ShaderNodeEmission").outputs[0], tree.get_output_node("ALL").inputs[0])
    mesh.materials.append(material)
    return add_object("Ball", mesh, parent=parent)


def use_cycles(scene):
    scene.render.engine = "CYCLES"
    cycles = scene.cycles
    cycles.samples, cycles.use_denoising, cycles.use_adaptive_sampling = 128, False, False
    cycles.pixel_filter_type, cycles.max_bounces = "BOX", 0


def spread(image):
    """The centre of an image's brightness as x and y, its covariance, and its third moments."""
    weights = image.ravel() / image.sum()
    places = np.indices(image.shape)[::-1].reshape(2, -1) + 0.5
    centre = places @ weights
    away = places - centre[:, None]
    return centre, (away * weights) @ away.T, ((away[0] + 1j * away[1]) ** 3) @ weights

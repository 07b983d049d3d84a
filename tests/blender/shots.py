"""Small sets for shots, and ray-traced answers that share no code with the add-on."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import OpenEXR
import pytest
from mathutils import Matrix, Vector

from blender_gs.compositing import proxy
from blender_gs.core.splats import Splats
from tests.blender.film import balls, linear
from tests.blender.helpers import add_camera, import_splats, scene_camera
from tests.raster import oracle

ENGINES = ("CYCLES", "BLENDER_EEVEE")
FIELDS = ("positions", "log_scales", "rotations", "opacity_logits", "sh")


@pytest.fixture
def shot(scene, monkeypatch):
    """A scene that looks along +Y from above, and whose shot is quick to set up."""
    monkeypatch.setattr(proxy, "GRID_SIDE", 48)
    monkeypatch.setattr(proxy, "VIEW_SIDE", 64)
    aim(add_camera(), (0, -5, 3), (0, 0, 0))
    scene.gs_shot.light_width, scene.gs_shot.use_shadows = 128, False
    scene.gs_shot.use_lamps = False
    scene.gs_film.use_auto_supersampling, scene.gs_film.samples = False, 4
    scene.cycles.samples = scene.eevee.taa_render_samples = 16
    scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
    scene.cycles.pixel_filter_type, scene.render.filter_size = "BOX", 1
    scene.render.engine = "CYCLES"
    return scene


def aim(obj, place, target):
    turn = (Vector(place) - Vector(target)).to_track_quat("Z", "Y")
    obj.matrix_world = Matrix.LocRotScale(place, turn, None)


def sheet(axis, level, half, color, count=16):
    """An opaque square of flat splats across one axis. `color` may be a function of their places."""
    line = np.linspace(-half, half, count)
    places = np.insert(np.dstack(np.meshgrid(line, line)).reshape(-1, 2), axis, level, axis=1)
    splats = balls(places, line[1] - line[0], color(places) if callable(color) else color)
    splats.log_scales[:, axis] = -7
    return splats


def patchy(places):
    return 0.5 + 0.3 * np.sin(places @ [[2, 1, 0], [0, 2, 1], [1, 0, 2]])


def joined(*parts):
    return Splats(*(np.concatenate([getattr(part, name) for part in parts]) for name in FIELDS))


def wisps(positions):
    splats = balls(positions, 0.07, (0.2, 0.7, 0.2))
    return replace(splats, opacity_logits=np.zeros(len(splats), np.float32))


def add_splats(*parts):
    obj = import_splats(joined(*parts))
    obj.matrix_world = Matrix()
    return obj


def paint(obj, kind, color, **inputs):
    material = bpy.data.materials.new(kind)
    tree = material.node_tree
    shader = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in {"Color": (*color, 1), **inputs}.items():
        shader.inputs[name].default_value = value
    tree.links.new(shader.outputs[0], tree.get_output_node("ALL").inputs[0])
    obj.data.materials.append(material)
    return obj


def add_cube(place, color, size=1):
    bpy.ops.mesh.primitive_cube_add(size=size, location=place)
    return paint(bpy.context.object, "Emission", color)


def add_ball(place, radius, kind, color=(1, 1, 1), **inputs):
    bpy.ops.mesh.primitive_uv_sphere_add(radius=radius, location=place)
    bpy.context.object.data.shade_smooth()
    return paint(bpy.context.object, kind, color, **inputs)


def read_exr(path):
    """Each layer as (height, width, channels), top row first."""
    with OpenEXR.File(str(path), separate_channels=True) as file:
        channels = {name: each.pixels for part in file.parts for name, each in part.channels.items()}
    return {
        stem.rstrip("."): np.dstack([channels[stem + each] for each in "RGBAZV" if stem + each in channels])
        for stem in {name[:-1] for name in channels}
    }


def render_layers(scene):
    """The layers of both the frame's file and the shot's."""
    settings, folder = scene.render.image_settings, Path(scene.render.filepath).parent
    settings.media_type, settings.color_depth = "MULTI_LAYER_IMAGE", "32"
    bpy.ops.render.render(write_still=True)
    return read_exr(folder / "frame_.exr") | read_exr(folder / f"frame_layers_{scene.frame_current:04}.exr")


def splat_light(scene, *parts):
    """Linear light over black, and the same premultiplied with its alpha."""
    frame = oracle.render([(joined(*parts), np.eye(4))], scene_camera(scene), (0, 0, 0))
    alpha = frame[..., 3:]
    return linear(frame[..., :3]), linear(frame[..., :3] / np.maximum(alpha, 1e-9)) * alpha, alpha


def rays(scene, factor=1):
    """The eye, and for each pixel a direction of depth 1."""
    camera = scene_camera(scene)
    y, x = (np.indices((camera.height * factor, camera.width * factor)) + 0.5) / factor
    ahead = np.dstack([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, np.ones_like(x)])
    return camera.position, ahead @ camera.camera_to_world[:3, :3].T


def box_distance(origins, directions, low, high):
    """Infinite for a ray that misses."""
    with np.errstate(divide="ignore"):
        ends = np.sort([(np.array(corner) - origins) / directions for corner in (low, high)], axis=0)
    enters, leaves = ends[0].max(axis=-1), ends[1].min(axis=-1)
    return np.where((enters <= leaves) & (leaves > 0), enters, np.inf)


def box_coverage(scene, low, high):
    hits = np.isfinite(box_distance(*rays(scene, 6), low, high))
    return hits.reshape(len(hits) // 6, 6, -1, 6).mean(axis=(1, 3))[..., None]


def inside(mask, margin=1):
    """Without the pixels near its edge."""
    for axis in (0, 1) * margin:
        mask = mask & np.roll(mask, 1, axis) & np.roll(mask, -1, axis)
    return mask


def pixel_of(scene, point):
    camera = scene_camera(scene)
    x, y, z, _ = camera.world_to_camera @ (*point, 1)
    return int(camera.fy * y / z + camera.cy), int(camera.fx * x / z + camera.cx)

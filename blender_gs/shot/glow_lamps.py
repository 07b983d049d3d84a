"""Area lamps that stand in for glowing meshes in EEVEE, where a mesh lights nothing that is off the screen.

A mesh gets a lamp on each side of the box around its glowing faces. They shine only in the lamps' view layer.
"""

import math
from itertools import product

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import NDArray

from ..core.pixels import to_linear
from ..engine.splat_cache import mesh_triangles
from .drivers import copy_value, follow
from .lamps import glowing_inputs, is_added, light_sources
from .probe import SOLID_TYPES
from .shadows import mesh_layer, resync_layers
from .tags import TAG, remove_objects, source_of

ROLE = "Glow"
CLEARANCE = 0.01  # of the box's size, so that the mesh does not shade its own lamps
LEAST_SHARE = 0.01  # of the light, below which a side gets no lamp
COLOUR_SAMPLES = 10_000
CLOSED = 0.1  # The normals of a closed surface cancel, to within this share of its area.


def renew(scene: bpy.types.Scene) -> None:
    """Rebuilds the lamps before a render or a save.

    In between, drivers and parenting carry the animation over.
    """
    shot = scene.gs_shot
    if not shot.lit_surfaces:
        return
    shown = set(mesh_layer(scene).objects.keys())
    remove_objects(obj for obj in shot.lit_surfaces.objects if obj.get(TAG) == ROLE)
    for obj in light_sources(scene) if scene.render.engine == "BLENDER_EEVEE" else ():
        if obj.type in SOLID_TYPES - {"CURVES"} and obj.name in shown and is_added(scene, obj):
            _add_lamps(shot.lit_surfaces, obj)
    resync_layers(scene)


def _add_lamps(collection: bpy.types.Collection, obj: bpy.types.Object) -> None:
    for index, slot in enumerate(obj.material_slots):
        for colour, strength in glowing_inputs(slot.material and slot.material.node_tree)[:1]:
            for place, size, share in _sides(_triangles(obj, index)):
                lamp = bpy.data.objects.new(f"{obj.name} {ROLE}", _lamp(colour, strength, size, share))
                lamp[TAG], lamp.matrix_basis = ROLE, place
                follow(lamp, obj)
                collection.objects.link(lamp)


def _triangles(obj: bpy.types.Object, slot: int) -> NDArray[np.float32]:
    positions, corners = mesh_triangles(obj)
    slots = np.empty(len(corners), np.int32)
    obj.to_mesh().loop_triangles.foreach_get("material_index", slots)
    obj.to_mesh_clear()
    triangles: NDArray[np.float32] = positions[corners[slots == slot]]
    return triangles


def _sides(triangles: NDArray[np.float32]) -> list[tuple[Matrix, NDArray[np.float32], float]]:
    """Each lamp's place and size, and how much of its area would glow as brightly as the mesh does."""
    areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    if not (total := np.linalg.norm(areas, axis=1).sum()):
        return []
    if np.linalg.norm(areas.sum(axis=0)) > CLOSED * total:
        total *= 2  # An open surface glows on both sides.
    shares = np.abs(areas).sum(axis=0) / (2 * np.abs(areas).sum())
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    sides = []
    for axis, sign in product(np.flatnonzero(shares > LEAST_SHARE), (-1, 1)):
        across, place = [(axis + 1) % 3, (axis + 2) % 3], np.eye(4)
        # A lamp shines along its -Z.
        place[:3, :3] = np.eye(3)[:, [*across, axis]] * (1, -sign, -sign)
        place[:3, 3] = (low + high) / 2
        place[axis, 3] += sign * ((high - low)[axis] / 2 + CLEARANCE * (high - low).max())
        size = (high - low)[across]
        sides.append((Matrix(place), size, float(total * shares[axis] / size.prod())))
    return sides


def _lamp(
    colour: bpy.types.NodeSocket, strength: bpy.types.NodeSocket, size: NDArray[np.float32], share: float
) -> bpy.types.Light:
    lamp = bpy.data.lights.new(ROLE, "AREA")
    lamp.shape, (lamp.size, lamp.size_y) = "RECTANGLE", size
    # Its power is then for each unit of area, and so follows the object's scale.
    lamp.normalize, lamp.exposure, lamp.energy = False, math.log2(math.pi * share), 1
    tree, colour, strength = colour.id_data, source_of(colour) or colour, source_of(strength) or strength
    if not strength.is_output or strength.node.type == "VALUE":
        copy_value(lamp, "energy", tree, strength.path_from_id("default_value"))
    if colour.node.type == "BLACKBODY":
        lamp.use_temperature = True
        copy_value(lamp, "temperature", tree, colour.node.inputs[0].path_from_id("default_value"))
    elif not colour.is_output or colour.node.type == "RGB":
        for channel in range(3):
            copy_value(lamp, "color", tree, colour.path_from_id("default_value"), channel)
    elif colour.node.type == "TEX_IMAGE" and colour.node.image and all(colour.node.image.size):
        lamp.color = _mean_colour(colour.node.image)
    return lamp


def _mean_colour(image: bpy.types.Image) -> list[float]:
    pixels = np.empty((image.size[0] * image.size[1], image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    colours = pixels[:: len(pixels) // COLOUR_SAMPLES | 1, :3]
    is_encoded = not image.is_float and image.colorspace_settings.name == "sRGB"
    return list(np.broadcast_to((to_linear(colours) if is_encoded else colours).mean(axis=0), 3))

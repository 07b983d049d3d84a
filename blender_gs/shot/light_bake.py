"""Baking a shot's added light and its tint into the colours of the splats, so that an export has them.

Tiny triangles are scattered just over the lit surfaces, and Cycles bakes the light on them in a copy of the
scene. Each splat then takes the light of the triangles around it.
"""

from typing import NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ..compositing.relighting import light_at, relit_colours
from ..core.errors import UserError
from ..core.reshape import mapped_points
from ..film.light import Pixels
from ..scene.appearance.colors import from_working_space
from ..scene.splats import attributes
from ..scene.splats.point_data import read_attribute, write_columns
from ..scene.splats.splat_objects import has_splats
from ..scene.temporary_settings import restore, users_value
from . import bake_previews, lit_surfaces, relit_copies, setup
from .lamps import LAMPS, TINT, WHITE
from .proxy_object import IS_EXPOSED
from .shadows import shadow_layers
from .tags import remove_objects

MOST_POINTS = 50_000  # on each lit surface
SAMPLES = 8  # for each of a triangle's three corners
LIFT = 0.3  # of a vertex's shortest edge, which keeps its triangle clear of the surface's bumps
LIGHT = "gs_light"  # the colour attribute that is baked
UNBAKED = -1.0


class LitPoints(NamedTuple):
    """Points in world space, and the added light at each as a multiple of the captured light, in linear Rec.

    709.
    """

    positions: NDArray[np.float32]
    light: Pixels


def begin(scene: bpy.types.Scene) -> bpy.types.Scene | None:
    """The scene to bake, whose active object is the target. None if there is only a tint."""
    setup.keep_in_step(scene)
    if LAMPS not in shadow_layers(scene):
        if tuple(scene[TINT]) == WHITE:
            raise UserError("There is no new light to bake. Add a lamp, or change Captured Light.")
        return None
    copy, _ = bake_previews.copy_for_depth(scene)
    layer, originals = shadow_layers(copy)[LAMPS], scene.gs_shot.lit_surfaces
    copy.gs_shot.is_set_up, copy.render.engine, copy.cycles.samples = False, "CYCLES", SAMPLES
    layer.material_override, layer.samples, layer.use = None, 0, True
    layer.update()
    surfaces = [obj.evaluated_get(layer.depsgraph) for obj in originals.objects if obj.type == "MESH"]
    target = _new_target([obj for obj in surfaces if len(obj.data.edges) and not obj.hide_render])
    originals.objects.link(target)  # where the lamps that are already in the photos do not shine
    layer.update()
    layer.objects.active = target
    return copy


def bake(copy: bpy.types.Scene, way: str) -> None:
    """Starts the bake.

    `way` is the operator's execution context, with which the interface runs it as a job.
    """
    layer = shadow_layers(copy)[LAMPS]
    target = layer.objects.active
    target.select_set(True, view_layer=layer)
    with bpy.context.temp_override(
        scene=copy, view_layer=layer, object=target, active_object=target, selected_objects=[target]
    ):
        bpy.ops.object.bake(
            way,
            type="DIFFUSE",
            pass_filter={"DIRECT", "INDIRECT"},
            target="VERTEX_COLORS",
            use_selected_to_active=False,
        )


def collect(copy: bpy.types.Scene) -> LitPoints:
    """Reads the baked light, and removes the copy of the scene."""
    shot, target = copy.gs_shot, shadow_layers(copy)[LAMPS].objects.active
    positions, light, gains = (
        read_attribute(target.data.attributes[name]) for name in ("position", LIGHT, lit_surfaces.GAIN)
    )
    light = light.reshape(-1, 3, 4).mean(axis=1) * (gains[::3, None] * shot.lamp_strength / shot.brightness)
    remove_objects([target])
    bake_previews.remove_copy(copy)
    if (light < 0).all():
        raise UserError("The light was not baked, so the splats are as they were.")
    from_working_space(light)
    return LitPoints(positions[::3], light[:, :3].clip(0))


def add_relit_copies(
    scene: bpy.types.Scene, layer: bpy.types.ViewLayer, points: LitPoints | None
) -> list[bpy.types.Object]:
    """Adds relit copies of the splats, which replace the originals in the viewport and the selection."""
    tint = np.array([[*scene[TINT], 1]], np.float32)
    from_working_space(tint)
    sources = [obj for obj in layer.objects if has_splats(obj) and not users_value(obj, "hide_render")]
    for obj in layer.objects:
        obj.select_set(False, view_layer=layer)
        if obj in sources or relit_copies.KEY in obj:
            obj.hide_set(True, view_layer=layer)
    copies = [_relit_copy(obj, tint[:, :3], points) for obj in sources]
    for copy, source in zip(copies, sources, strict=True):
        homes = [
            each for each in source.users_collection if each.is_editable and each != scene.gs_shot.casters
        ]
        (homes[0] if homes else scene.collection).objects.link(copy)
        copy.select_set(True, view_layer=layer)
        layer.objects.active, source[relit_copies.KEY] = copy, False
    return copies


def _new_target(surfaces: list[bpy.types.Object]) -> bpy.types.Object:
    parts = [_triangles_over(obj) for obj in surfaces]
    corners, mesh = np.concatenate([np.empty((0, 3)), *parts]), bpy.data.meshes.new(LIGHT)
    mesh.from_pydata(corners, (), np.arange(len(corners)).reshape(-1, 3).tolist())
    gains = np.repeat([obj[lit_surfaces.GAIN] for obj in surfaces], list(map(len, parts)))
    mesh.attributes.new(lit_surfaces.GAIN, "FLOAT", "POINT").data.foreach_set("value", gains)
    colours = mesh.color_attributes.active_color = mesh.color_attributes.new(LIGHT, "FLOAT_COLOR", "POINT")
    colours.data.foreach_set("color", np.full(4 * len(corners), UNBAKED, np.float32))
    target = bpy.data.objects.new(LIGHT, mesh)
    target.visible_shadow = target.visible_diffuse = target.visible_glossy = False
    return target


def _triangles_over(surface: bpy.types.Object) -> NDArray[np.float64]:
    """Returns the world-space corners, in threes, of tiny triangles just above the surface."""
    mesh, to_world = surface.data, np.array(surface.matrix_world)
    points = mapped_points(to_world, read_attribute(mesh.attributes["position"]))
    ends, normals = read_attribute(mesh.attributes[".edge_verts"]).T, np.empty((len(points), 3), np.float32)
    mesh.vertex_normals.foreach_get("vector", normals.ravel())
    starts, stops = points[ends]
    edges = stops - starts
    lengths = np.linalg.norm(edges, axis=1)
    lifts = np.full(len(points), LIFT * lengths.max())
    for end in ends:
        np.minimum.at(lifts, end, LIFT * lengths)
    exposure = mesh.attributes.get(IS_EXPOSED)
    chosen = np.flatnonzero(read_attribute(exposure)) if exposure else np.arange(len(points))
    chosen = np.random.default_rng(0).permutation(chosen)[:MOST_POINTS]
    normals = normals[chosen] @ np.linalg.pinv(to_world[:3, :3])
    if lit_surfaces.IS_BACKDROP in surface:
        normals[:], lifts = (0, 0, 1), lifts / 100
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    offsets = np.stack([normals, normals + across / 4, normals + np.cross(normals, across) / 4], axis=1)
    corners: NDArray[np.float64] = (points[chosen, None] + lifts[chosen, None, None] * offsets).reshape(-1, 3)
    return corners


def _relit_copy(source: bpy.types.Object, tint: Pixels, points: LitPoints | None) -> bpy.types.Object:
    obj = source.copy()
    restore(obj)
    obj.name, obj.data = f"{source.name} Relit", source.data.copy()
    obj.hide_render = obj[relit_copies.KEY] = True
    obj.data.property_unset("gs_sequence")  # or the next frame's file would replace the new colours
    found = obj.data.attributes
    base, gains = read_attribute(found[attributes.BASE]), tint
    if points:
        places = mapped_points(np.array(source.matrix_world), read_attribute(found["position"]))
        light = light_at(places, *points)
        if attributes.SKY in found:
            light[read_attribute(found[attributes.SKY])] = 0
        gains = tint + light
    base[:, :3], factors = relit_colours(base[:, :3], gains)
    write_columns(obj.data, {attributes.BASE: base}, {})
    for name in attributes.HIGHER_SH:
        if name in found:
            write_columns(obj.data, {name: read_attribute(found[name]) * factors}, {})
    return obj

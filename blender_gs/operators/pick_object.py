"""Selecting a splat object by a click on its splats. Blender itself knows only its bounding box."""

import bpy
import numpy as np

from ..core.errors import UserError
from ..engine import viewport
from ..engine.viewport_scene import Shown, scene_of
from ..scene import cameras
from ..scene.splats import visibility

LEAST_COVERAGE = 0.3


class PickObject(bpy.types.Operator):
    """Select the splat object under the pointer"""

    bl_idname = "gs.pick_object"
    bl_label = "Select"
    bl_options = {"UNDO", "INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("There are no splats")
        return visibility.may_have_splats(context.view_layer.depsgraph)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        keys = context.window_manager.keyconfigs.active.preferences
        pointer = event.mouse_region_x, event.mouse_region_y
        if event.type != f"{getattr(keys, 'select_mouse', 'LEFT')}MOUSE" or not context.region_data:
            return {"PASS_THROUGH"}
        try:
            hit = splats_at(context, *pointer, only_selectable=True)
        except UserError:  # the viewport shows it
            hit = None
        if not hit:
            return {"PASS_THROUGH"}
        distance, obj = hit
        objects = context.view_layer.objects
        selected, active = list(objects.selected), objects.active
        # Blender's own pick wins if it is a camera, a light or a wireframe in front of the splats.
        _select(context, [])
        bpy.ops.view3d.select(location=pointer)
        for other in objects.selected:
            is_lines = other.type not in {"MESH", "POINTCLOUD"} or other.display_type in {"WIRE", "BOUNDS"}
            camera = cameras.viewport_camera(context.region_data, 1, 1)
            if is_lines and (camera.world_to_camera @ other.matrix_world.col[3])[2] < distance:
                obj = other
        if not event.shift:
            selected = [obj]
        elif obj in selected and obj == active:
            selected.remove(obj)
        else:
            selected.append(obj)
        _select(context, selected)
        objects.active = obj
        return {"FINISHED"}


def splats_at(
    context: bpy.types.Context, x: int, y: int, *, only_selectable: bool = False
) -> tuple[float, bpy.types.Object] | None:
    """The depth of the nearest splat object that is seen at the pixel, and that object."""
    region, depsgraph = context.region, context.evaluated_depsgraph_get()
    scene, view = scene_of(depsgraph), viewport.view_of(context)
    by_owner: dict[bpy.types.Object, list[Shown]] = {}
    for each in scene.shown(context, depsgraph):
        if not (only_selectable and each.owner.hide_select) and each.owner.name in context.view_layer.objects:
            by_owner.setdefault(each.owner, []).append(each)
    if not (by_owner and scene.cache):
        return None
    camera = cameras.viewport_camera(context.region_data, region.width, region.height)
    # The whole frame, since a smaller one would draw large splats differently. Only this pixel does work.
    limit = np.zeros((camera.height, camera.width), np.float32)
    limit[y, x] = view.picture.surface_at(x, y, camera)
    hits = []
    for owner, shown in by_owner.items():
        instances = [each.instance for each in shown]
        frame = scene.cache.renderer.render_deep(instances, camera, None, for_blender=True, depth_limit=limit)
        if frame.pixels[y, x, 3] > LEAST_COVERAGE:
            hits.append((float(frame.depth[y, x]), owner))
    return min(hits, key=lambda hit: hit[0], default=None)


def _select(context: bpy.types.Context, chosen: list[bpy.types.Object]) -> None:
    for obj in {*context.view_layer.objects.selected, *chosen}:
        obj.select_set(obj in chosen)

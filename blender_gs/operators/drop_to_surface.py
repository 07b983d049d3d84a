"""Standing objects on the splats."""

from functools import partial

import bpy
import numpy as np
from mathutils import Matrix

from ..compositing.standing import Body, drop_height
from ..core.errors import UserError
from ..engine.splat_cache import SplatCache, mesh_triangles
from ..scene import preferences
from ..scene.splats.splat_objects import has_splats, point_count, spread_of
from ..scene.splats.visibility import Visibility, may_have_splats
from . import background

LEAST_SIZE = 0.02  # the footprint of a lamp or an empty, as a share of the splats' viewing distance

SOLID_SHARE = 0.99  # of a captured object's splats, from its centre outward. The rest may be strays.


class DropToSurface(bpy.types.Operator):
    """Move the selected objects straight down, or up if they are sunk, until they stand on the splats"""

    bl_idname = "gs.drop_to_surface"
    bl_label = "Drop to Surface"
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if context.mode != "OBJECT":
            return background.unavailable(cls, "Switch to Object Mode")
        return bool(context.view_layer.objects.selected) or background.unavailable(cls, "Select an object")

    def execute(self, context: bpy.types.Context) -> set[str]:
        selected = {obj for obj in context.view_layer.objects.selected if obj.is_editable}
        carried = {child for obj in selected for child in obj.children_recursive}
        try:
            heights = _drop_heights(context.evaluated_depsgraph_get(), selected - carried)
        except UserError as error:
            return background.refuse(self, str(error))
        missed = sorted(f'"{obj.name}"' for obj, height in heights.items() if height is None)
        message = f"There are no splats under {', '.join(missed)}."
        if len(missed) == len(heights):
            return background.refuse(self, message)
        for obj, height in heights.items():
            obj.matrix_world = Matrix.Translation((0, 0, -(height or 0))) @ obj.matrix_world
        if missed:
            self.report({"WARNING"}, message)
        return {"FINISHED"}


def _drop_heights(
    depsgraph: bpy.types.Depsgraph, objects: set[bpy.types.Object]
) -> dict[bpy.types.Object, float | None]:
    """Returns how far each object must fall, with its children, to land on the splats that stay."""
    cache = SplatCache(preferences.device())
    if may_have_splats(depsgraph):
        cache.read(depsgraph, partial(_shown_in_viewport, depsgraph.view_layer))
    families = {obj: {each.session_uid for each in (obj, *obj.children_recursive)} for obj in objects}
    falling = set().union(*families.values())
    ground = [each for each in cache.placed if each.owner not in falling]
    if not ground:
        raise UserError("There are no splats to stand on. Select only the objects that are to fall.")
    owners = {each.owner for each in ground}
    distances = (
        spread_of(instance.object).distance
        for instance in depsgraph.object_instances
        if has_splats(instance.object) and _owner(instance) in owners and point_count(instance.object.data)
    )
    least_size, instances = LEAST_SIZE * next(distances, 1.0), [each.instance for each in ground]
    return {
        obj: drop_height(cache.renderer, instances, _body(depsgraph, cache, obj, family), least_size)
        for obj, family in families.items()
    }


def _body(depsgraph: bpy.types.Depsgraph, cache: SplatCache, obj: bpy.types.Object, family: set[int]) -> Body:
    triangles, points = [np.empty((0, 3, 3))], []
    splats = [each for each in cache.placed if each.owner in family]
    for instance in depsgraph.object_instances:
        part = instance.object
        # Hidden children, and crop shapes, which are drawn as wires, are not what it stands on.
        is_solid = part.original == obj or part.original.display_type not in {"WIRE", "BOUNDS"}
        if _owner(instance) not in family or not (instance.parent or part).original.visible_get():
            continue
        if has_splats(part):
            sample = spread_of(part).sample
            points.append(sample[: round(SOLID_SHARE * len(sample))])
        elif part.type == "MESH" and is_solid and instance.show_self:
            positions, faces = mesh_triangles(part)
            place = np.array(instance.matrix_world, np.float64)
            points.append(positions @ place[:3, :3].T + place[:3, 3])
            triangles.append(points[-1][faces])
    corners = np.concatenate(points) if any(map(len, points)) else np.array([obj.matrix_world.translation])
    return Body(
        corners.min(axis=0),
        corners.max(axis=0),
        np.concatenate(triangles),
        [each.instance for each in splats],
    )


def _owner(instance: bpy.types.DepsgraphObjectInstance) -> int:
    return int((instance.parent or instance.object).original.session_uid)


def _shown_in_viewport(layer: bpy.types.ViewLayer, obj: bpy.types.Object) -> Visibility:
    return Visibility.SEEN if obj.original.visible_get(view_layer=layer) else Visibility.HIDDEN

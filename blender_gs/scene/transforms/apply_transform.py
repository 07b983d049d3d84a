"""Moving an object's transform into its splats."""

import bpy
import numpy as np
from bpy_extras.anim_utils import action_get_channelbag_for_slot
from mathutils import Matrix

from ...core.errors import UserError
from ...core.reshape import mapped_points
from ..settings import check_format
from ..splats import attributes, splat_objects
from ..splats.point_data import point_count, read_attribute, write_columns
from .applied_transforms import MEMORY_KEY, reshape


def apply_transforms(objects: list[bpy.types.Object]) -> None:
    """Leaves each at its parent's origin and axes, and its splats and its children where they were."""
    objects = [obj for obj in objects if obj.matrix_basis != Matrix()]
    for obj in objects:
        check_format(obj.data)
        if not splat_objects.is_whole(obj.data):
            raise UserError(
                f'The splats of "{obj.name}" need the attributes {", ".join(attributes.REQUIRED)}.'
            )
        if _is_animated(obj) or any(each.enabled for each in obj.constraints):
            raise UserError(f'"{obj.name}" is animated or constrained, so its transform would count twice.')
        if not obj.matrix_basis.determinant():
            raise UserError(f'"{obj.name}" is scaled to zero, so applying that would flatten it for good.')
    for obj in objects:
        _apply(obj, obj.matrix_basis.copy())


def _is_animated(obj: bpy.types.Object) -> bool:
    if not (animation := obj.animation_data):
        return False
    keyed = action_get_channelbag_for_slot(animation.action, animation.action_slot)
    paths = (curve.data_path for curve in (*animation.drivers, *(keyed.fcurves if keyed else ())))
    return any(path.removeprefix("delta_").startswith(("location", "rotation_", "scale")) for path in paths)


def _apply(obj: bpy.types.Object, basis: Matrix) -> None:
    if obj.data.users - obj.data.use_fake_user > 1 or not obj.data.is_editable:
        obj.data = obj.data.copy()
    matrix, cloud = np.array(basis, np.float64), obj.data
    write_columns(
        cloud, {"position": mapped_points(matrix, read_attribute(cloud.attributes["position"]))}, {}
    )
    reshape(obj, [(slice(0, point_count(cloud)), matrix)], np.array(obj.matrix_world @ basis.inverted()))
    for scene in obj.users_scene:  # or a mere shift would be taken for Blender's Apply, and counted twice
        scene.pop(MEMORY_KEY, None)
    obj.delta_location, obj.delta_rotation_euler, obj.delta_scale = (0, 0, 0), (0, 0, 0), (1, 1, 1)
    obj.delta_rotation_quaternion, obj.matrix_basis = (1, 0, 0, 0), Matrix()
    for child in obj.children:
        child.matrix_parent_inverse = basis @ child.matrix_parent_inverse

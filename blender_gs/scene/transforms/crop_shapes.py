"""Keeps each crop's shape with its splats: when those are duplicated, and through Apply and Set Origin.

Apply and Set Origin rewrite each child as a location, a rotation and a scale in the world. That loses the
shear of a turned shape under an uneven parent, and leaves its keyframes in the wrong space. So each shape
remembers its place.
"""

import uuid
from collections import defaultdict
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import NDArray

from ..modifiers import crop
from ..modifiers.node_builder import modifiers_of, settings_of

PLACE_KEY = "gs_last_place"  # on the shape: its basis, its parent inverse, and an empty's display size
# A random ID on splat objects that have a crop shape as a child. Two objects share one only just after
# duplicating.
OWNER_KEY = "gs_crop_owner"


def follow_duplicates(objects: list[bpy.types.Object], layer: bpy.types.ViewLayer) -> bool:
    """Gives duplicated splats their own crop shapes, unless those were duplicated too.

    Returns whether it copied any.
    """
    twins, has_copied = defaultdict(list), False
    for obj in objects:
        if obj.is_editable and OWNER_KEY in obj:
            twins[obj[OWNER_KEY]].append(obj)
        elif obj.is_editable and _own_shapes(obj):
            obj[OWNER_KEY] = uuid.uuid4().hex
    for family in (each for each in twins.values() if len(each) > 1):
        for obj in family:
            copies: dict[bpy.types.Object, bpy.types.Object] = {}
            for setting in _shape_settings(obj):
                if (shape := setting.value).parent != obj and shape.parent in family:
                    copies[shape] = setting.value = copies.get(shape) or _copy_shape(shape, obj, layer)
                    obj.update_tag()
                    has_copied = True
            obj[OWNER_KEY] = uuid.uuid4().hex
    return has_copied


def keep_in_place(obj: bpy.types.Object, applied: NDArray[np.float64] | None) -> bool:
    """Undoes what Apply did to the object's crop shapes, and returns whether it moved one.

    Call it after each update, with the matrix that was just applied to the data, if any.
    """
    has_moved = False
    for shape in _own_shapes(obj):
        before, now = np.array(shape.get(PLACE_KEY, ()), np.float64), _place(shape)
        if np.array_equal(before, now):
            continue
        if len(before) == len(now):
            # Apply Scale on an empty moves it into the display size, which the crop does not go by.
            was_resized = before[-1] != now[-1] and shape.scale[:] == (1, 1, 1) and (before != now)[:16].any()
            if applied is not None or was_resized:
                _put_back(shape, before, Matrix() if applied is None else Matrix(applied))
                has_moved = True
        shape[PLACE_KEY] = _place(shape).tolist()
    return has_moved


def _shape_settings(obj: bpy.types.Object) -> list[Any]:
    settings = (settings_of(modifier).get("Object") for modifier in modifiers_of(obj, crop.ROLE))
    return [each for each in settings if each and each.value]


def _own_shapes(obj: bpy.types.Object) -> set[bpy.types.Object]:
    shapes = (each.value for each in _shape_settings(obj))
    return {shape for shape in shapes if shape.parent == obj and shape.is_editable}


def _copy_shape(
    shape: bpy.types.Object, owner: bpy.types.Object, layer: bpy.types.ViewLayer
) -> bpy.types.Object:
    copy = shape.copy()
    copy.parent, copy.matrix_parent_inverse = owner, shape.matrix_parent_inverse
    if shape.data:
        copy.data = shape.data.copy()
    if (animation := copy.animation_data) and animation.action:
        animation.action = animation.action.copy()
    for collection in owner.users_collection:
        collection.objects.link(copy)
    if copy.name in layer.objects:
        copy.hide_set(not shape.visible_get(view_layer=layer), view_layer=layer)
        copy.select_set(False, view_layer=layer)
    return copy


def _place(shape: bpy.types.Object) -> NDArray[np.float64]:
    return np.array(
        [*np.ravel([shape.matrix_basis, shape.matrix_parent_inverse]), shape.empty_display_size], float
    )


def _put_back(shape: bpy.types.Object, before: NDArray[np.float64], applied: Matrix) -> None:
    basis, parent_inverse = map(Matrix, before[:-1].reshape(2, 4, 4))
    parent_inverse = applied @ parent_inverse
    if shape.type == "MESH":
        # If the mesh's own transform was applied too, part of it is now in its vertices, and must not count
        # twice.
        left = shape.matrix_basis.copy()
        shape.matrix_basis = shape.parent.matrix_world @ parent_inverse @ basis
        if not np.allclose(left, shape.matrix_basis, atol=1e-4):
            basis, parent_inverse = left, parent_inverse @ basis @ shape.matrix_basis.inverted_safe()
    shape.matrix_basis, shape.matrix_parent_inverse = basis, parent_inverse
    shape.empty_display_size = before[-1]
    shape.update_tag()  # straight after a redo, a mesh would otherwise evaluate to no geometry

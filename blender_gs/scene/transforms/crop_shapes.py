"""Keeps crop shapes in place through Blender's Apply and Set Origin.

Those rewrite each child as a location, a rotation and a scale in the world. That loses the shear of a turned
shape under an uneven parent, and leaves its keyframes in the wrong space. So each shape remembers its place.
"""

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import NDArray

from ..modifiers import crop
from ..modifiers.node_builder import modifiers_of, settings_of

SNAPSHOT_KEY = "gs_last_place"  # on the shape: its basis, its parent inverse, and an empty's display size


def keep_in_place(obj: bpy.types.Object, applied: NDArray[np.float64] | None) -> bool:
    """Must see each update. `applied` is what has just moved into the data. Tells whether a shape moved."""
    has_moved = False
    for shape in _own_shapes(obj):
        before, now = np.array(shape.get(SNAPSHOT_KEY, ()), np.float64), _place(shape)
        if np.array_equal(before, now):
            continue
        if len(before) == len(now):
            # Apply Scale on an empty moves it into the display size, which the crop does not go by.
            was_resized = before[-1] != now[-1] and shape.scale[:] == (1, 1, 1) and (before != now)[:16].any()
            if applied is not None or was_resized:
                _put_back(shape, before, Matrix() if applied is None else Matrix(applied))
                has_moved = True
        shape[SNAPSHOT_KEY] = _place(shape).tolist()
    return has_moved


def _own_shapes(obj: bpy.types.Object) -> set[bpy.types.Object]:
    inputs = (settings_of(modifier).get("Object") for modifier in modifiers_of(obj, crop.ROLE))
    shapes = (each.value for each in inputs if each)
    return {shape for shape in shapes if shape and shape.parent == obj and shape.is_editable}


def _place(shape: bpy.types.Object) -> NDArray[np.float64]:
    return np.array(
        [*np.ravel([shape.matrix_basis, shape.matrix_parent_inverse]), shape.empty_display_size], float
    )


def _put_back(shape: bpy.types.Object, before: NDArray[np.float64], applied: Matrix) -> None:
    basis, parent_inverse = map(Matrix, before[:-1].reshape(2, 4, 4))
    parent_inverse = applied @ parent_inverse
    if shape.type == "MESH":
        # If it was applied too, its vertices have taken in some of what Blender made of its place.
        left = shape.matrix_basis.copy()
        shape.matrix_basis = shape.parent.matrix_world @ parent_inverse @ basis
        if not np.allclose(left, shape.matrix_basis, atol=1e-4):
            basis, parent_inverse = left, parent_inverse @ basis @ shape.matrix_basis.inverted_safe()
    shape.matrix_basis, shape.matrix_parent_inverse = basis, parent_inverse
    shape.empty_display_size = before[-1]
    shape.update_tag()  # straight after a redo, a mesh would otherwise evaluate to no geometry

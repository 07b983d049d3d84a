"""The cage that carries a lattice's, a curve's or an armature's deformation over to splats.

Blender deforms meshes with those, and not point clouds. So a hidden mesh is deformed instead: a grid of
vertices round the splats, between which the Deform modifier interpolates. Its cells are smallest at the
subject and grow outward, so that one grid serves both the subject and its far background.
"""

import bpy
import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

SIDE = 48  # vertices along each axis. Vertex (i, j, k) has the index (i SIDE + j) SIDE + k
# Attributes. Along each axis, a vertex rests at CENTRE + RADIUS sinh(u), for evenly spaced u.
REST, CENTRE, RADIUS = "gs_rest", "gs_centre", "gs_radius"
MARGIN = 1.1
WEIGHT_LEVELS = 64  # weights are quantized, since a vertex group is filled one weight at a time
FALLOFF = 8  # the power of its distance by which a bone's weight falls


def new_cage(
    obj: bpy.types.Object, deformer: bpy.types.Object, positions: Array, centre: Array, radius: Array
) -> bpy.types.Object:
    """Makes the cage. The splats' `positions` and the subject's `centre` and `radius` are in world space.

    The cage belongs to no collection: it is evaluated for the modifier, and goes when that does.
    """
    offsets = (positions - centre) / radius
    low, high = (MARGIN * np.arcsinh(end) for end in (offsets.min(0, initial=-1), offsets.max(0, initial=1)))
    axes = centre + radius * np.sinh(np.linspace(low, high, SIDE))
    rest = np.stack(np.meshgrid(*axes.T, indexing="ij"), axis=-1).reshape(-1, 3)

    mesh = bpy.data.meshes.new(f"{obj.name} Cage")
    mesh.vertices.add(len(rest))
    for name, values in {"position": rest, REST: rest, CENTRE: centre, RADIUS: radius}.items():
        attribute = mesh.attributes.get(name) or mesh.attributes.new(name, "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", np.broadcast_to(values, rest.shape).astype(np.float32).ravel())
    cage = bpy.data.objects.new(mesh.name, mesh)
    cage.parent, cage.matrix_parent_inverse = obj, obj.matrix_world.inverted_safe()
    modifier = cage.modifiers.new(deformer.name, deformer.type)
    modifier.object = deformer
    if deformer.type == "ARMATURE":
        modifier.use_deform_preserve_volume = True
        _bind(cage, rest, deformer)
    return cage


def _bind(cage: bpy.types.Object, rest: Array, armature: bpy.types.Object) -> None:
    """Gives each vertex to the bones that are nearest to it in the rest pose."""
    bones = [bone for bone in armature.data.bones if bone.use_deform]

    def nearness(bone: bpy.types.Bone) -> Array:
        head, tail = (np.array(armature.matrix_world @ end) for end in (bone.head_local, bone.tail_local))
        squared_length = max((tail - head) @ (tail - head), 1e-20)
        along = ((rest - head) @ (tail - head) / squared_length).clip(0, 1)
        gaps = rest - head - along[:, None] * (tail - head)
        return np.asarray((np.einsum("ij,ij->i", gaps, gaps) + 1e-4 * squared_length) ** (-FALLOFF / 2))

    # The Armature modifier divides by the sum of the weights, so the nearest bone can have 1.
    nearest = np.zeros(len(rest))
    for bone in bones:
        np.maximum(nearest, nearness(bone), out=nearest)
    for bone in bones:
        group = cage.vertex_groups.new(name=bone.name)
        levels = np.rint(WEIGHT_LEVELS * nearness(bone) / nearest)
        for level in np.unique(levels[levels > 0]):
            group.add(np.flatnonzero(levels == level).tolist(), level / WEIGHT_LEVELS, "REPLACE")

"""Plainly shaded meshes, for a viewport whose engine gives it no depth of them."""

from functools import cache

import bpy
import gpu
from gpu_extras.batch import batch_for_shader

from .splat_cache import Source, changed_geometry, mesh_triangles

GREY = (0.8, 0.8, 0.8, 1.0)  # as in Solid shading

VERTEX = "void main() { place = position; gl_Position = to_clip * vec4(position, 1.0); }"
FRAGMENT = """
void main()
{
  vec3 across = cross(dFdx(place), dFdy(place));
  float facing = abs(dot(normalize(across), toward_eye.xyz));
  result = vec4(tint.rgb * (0.1 + 0.5 * facing), 1.0);
}
"""


class MeshPass:
    def __init__(self) -> None:
        self._batches: dict[Source, gpu.types.GPUBatch | None] = {}

    def forget_changed(self, depsgraph: bpy.types.Depsgraph) -> None:
        if self._batches:
            changed = changed_geometry(depsgraph)
            self._batches = {key: batch for key, batch in self._batches.items() if key[0] not in changed}

    def draw(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph, *, shaded: bool) -> None:
        """Replaces the active frame buffer's content with the meshes' depth and, if
        `shaded`, their colour.
        """
        known, self._batches = self._batches, {}
        shader, view = _shader(), context.region_data
        toward_eye = view.view_matrix.row[2].xyz
        gpu.state.blend_set("NONE")
        gpu.state.depth_test_set("LESS_EQUAL")
        gpu.state.depth_mask_set(True)
        gpu.state.active_framebuffer_get().clear(color=(0, 0, 0, 0) if shaded else None, depth=1)
        gpu.state.color_mask_set(shaded, shaded, shaded, shaded)
        for instance in depsgraph.object_instances:
            obj = instance.object
            if obj.type != "MESH" or not instance.show_self:
                continue
            source = obj.original.session_uid, obj.data.as_pointer()
            if source not in self._batches:
                self._batches[source] = known[source] if source in known else _batch(obj)
            batch, owner = self._batches[source], instance.parent or obj
            is_solid = obj.visible_camera and obj.display_type not in {"WIRE", "BOUNDS"}
            if batch and is_solid and owner.visible_in_viewport_get(context.space_data):
                to_world = instance.matrix_world
                shader.uniform_float("to_clip", view.perspective_matrix @ to_world)
                shader.uniform_float("toward_eye", (toward_eye @ to_world.to_3x3()).normalized().to_4d())
                shader.uniform_float(
                    "tint", obj.active_material.diffuse_color if obj.active_material else GREY
                )
                batch.draw(shader)
        gpu.state.color_mask_set(True, True, True, True)
        gpu.state.depth_mask_set(False)
        gpu.state.depth_test_set("NONE")


def _batch(obj: bpy.types.Object) -> gpu.types.GPUBatch | None:
    positions, triangles = mesh_triangles(obj)
    if not len(triangles):
        return None
    return batch_for_shader(_shader(), "TRIS", {"position": positions}, indices=triangles)


@cache
def _shader() -> gpu.types.GPUShader:
    between = gpu.types.GPUStageInterfaceInfo("gs_mesh")
    between.smooth("VEC3", "place")
    info = gpu.types.GPUShaderCreateInfo()
    info.push_constant("MAT4", "to_clip")
    info.push_constant("VEC4", "toward_eye")
    info.push_constant("VEC4", "tint")
    info.vertex_in(0, "VEC3", "position")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(VERTEX)
    info.fragment_source(FRAGMENT)
    return gpu.shader.create_from_info(info)

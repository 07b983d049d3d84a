"""The lines and dots that a tool draws in the viewport while it runs, and the camera that it sees through."""

import itertools
from collections.abc import Callable, Sequence

import bpy
import gpu
from gpu_extras.batch import batch_for_shader

from ..core.camera import Camera
from ..core.errors import UserError
from ..scene import cameras

type Point = tuple[float, float]

DOT_RADIUS = 5


class ScreenMarks:
    def __init__(
        self,
        context: bpy.types.Context,
        corners: Callable[[], Sequence[Point]],
        *,
        dots: int = 0,
        patches: Callable[[], Sequence[Sequence[Point]]] = tuple,
    ) -> None:
        """Draws a loop through the corners, a dot on the first `dots` of them, and the convex `patches`."""
        self._patches = patches
        self._region, self._corners, self.dots = context.region, corners, dots
        self._handle = bpy.types.SpaceView3D.draw_handler_add(self._draw, (), "WINDOW", "POST_PIXEL")

    def close(self) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._handle, "WINDOW")
        self._region.tag_redraw()

    def _draw(self) -> None:
        if bpy.context.region != self._region or not (corners := self._corners()):
            return
        scale, shader = (
            bpy.context.preferences.system.ui_scale,
            gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR"),
        )
        radius = DOT_RADIUS * scale
        diamonds = (
            [(x - radius, y), (x, y + radius), (x + radius, y), (x, y - radius)]
            for x, y in corners[: self.dots]
        )
        loops = [[(*corner, 0) for corner in (*loop, loop[0])] for loop in (corners, *diamonds)]
        gpu.state.blend_set("ALPHA")
        if fans := [(patch[0], *edge) for patch in self._patches() for edge in itertools.pairwise(patch[1:])]:
            flat = gpu.shader.from_builtin("UNIFORM_COLOR")
            flat.uniform_float("color", (1, 0.5, 0, 0.15))
            batch_for_shader(flat, "TRIS", {"pos": list(itertools.chain(*fans))}).draw(flat)
        shader.uniform_float("viewportSize", (self._region.width, self._region.height))
        for width, color in ((3.5, (0, 0, 0, 0.7)), (1.5, (1, 1, 1, 1))):  # so that it shows on any picture
            shader.uniform_float("lineWidth", width * scale)
            shader.uniform_float("color", color)
            for loop in loops:
                batch_for_shader(shader, "LINE_STRIP", {"pos": loop}).draw(shader)
        gpu.state.blend_set("NONE")


def view_camera(context: bpy.types.Context) -> Camera:
    """Returns the viewport's camera or, in a script with no viewport, the scene's camera at the render's
    size.
    """
    if context.region_data:
        return cameras.viewport_camera(context.region_data, context.region.width, context.region.height)
    scene, depsgraph = context.scene, context.evaluated_depsgraph_get()
    if not scene.camera:
        raise UserError("This needs a 3D viewport or a scene camera.")
    sides = (scene.render.resolution_x, scene.render.resolution_y)
    width, height = (max(side * scene.render.resolution_percentage // 100, 1) for side in sides)
    camera = cameras.render_camera(scene.camera.evaluated_get(depsgraph), depsgraph, width, height)
    if not isinstance(camera, Camera):
        raise UserError("This needs a perspective or orthographic camera.")
    return camera

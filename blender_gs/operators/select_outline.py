"""Selecting the splats that are seen under a box, a lasso or a brush."""

import math

import bpy
import numpy as np
from bpy.props import CollectionProperty, IntProperty

from ..core.camera import Camera
from ..editing.outline import Outline, dabs
from ..editing.picking import splats_under
from ..raster.backends import shared_backend
from ..scene import preferences
from ..scene.splats import selection
from ..scene.splats.edit_settings import radius_property, through_property
from ..scene.splats.point_data import point_count
from ..scene.splats.selection import Mask
from .screen_marks import Point, ScreenMarks, view_camera
from .splat_edit import SelectsSplats

LASSO_SPACING = 5  # pixels
HIDDEN = {"HIDDEN", "SKIP_SAVE"}


class _SelectsOutline(SelectsSplats):
    """Pixels count from the bottom left, as in Blender's own selection operators."""

    through: through_property(options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if not context.region_data:
            return {"CANCELLED"}
        self.through = context.scene.gs_editing.through
        self._path: list[Point] = [(event.mouse_region_x, event.mouse_region_y)]
        self._marks = ScreenMarks(context, self.drawn, patches=self.shaded)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type in {"ESC", "RIGHTMOUSE"}:
            self.cancel(context)
            return {"CANCELLED"}
        self.follow((event.mouse_region_x, event.mouse_region_y))
        context.region.tag_redraw()
        if (event.type, event.value) != ("LEFTMOUSE", "RELEASE"):
            return {"RUNNING_MODAL"}
        self._marks.close()
        self.remember()
        return self.execute(context)

    def cancel(self, _context: bpy.types.Context) -> None:
        self._marks.close()

    def choose(self, context: bpy.types.Context, obj: bpy.types.Object) -> Mask:
        outline, backend = self.outline(view_camera(context)), shared_backend(preferences.device())
        seen = selection.seen_splats(context, obj, others=not self.through)
        chosen = splats_under(outline, [part.placed for part in seen], backend, through=self.through)
        return selection.source_mask(seen, chosen, point_count(obj.data))

    def follow(self, pointer: Point) -> None:
        raise NotImplementedError

    def drawn(self) -> list[Point]:
        raise NotImplementedError

    def shaded(self) -> list[list[Point]]:
        return []

    def remember(self) -> None:
        raise NotImplementedError

    def outline(self, camera: Camera) -> Outline:
        raise NotImplementedError


class SelectBox(_SelectsOutline, bpy.types.Operator):
    """Select the splats that are seen in a box, wherever their centres are"""

    bl_idname = "gs.select_box"
    bl_label = "Box Select Splats"

    xmin: IntProperty(name="X Min", options=HIDDEN)
    xmax: IntProperty(name="X Max", options=HIDDEN)
    ymin: IntProperty(name="Y Min", options=HIDDEN)
    ymax: IntProperty(name="Y Max", options=HIDDEN)

    def follow(self, pointer: Point) -> None:
        self._path[1:] = [pointer]

    def drawn(self) -> list[Point]:
        (x0, y0), (x1, y1) = self._path[0], self._path[-1]
        return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]

    def remember(self) -> None:
        (self.xmin, self.xmax), (self.ymin, self.ymax) = map(sorted, zip(*self._path, strict=True))

    def outline(self, camera: Camera) -> Outline:
        top = camera.height - 1
        return Outline.box((self.xmin, top - self.ymin), (self.xmax, top - self.ymax), camera)


class SelectLasso(_SelectsOutline, bpy.types.Operator):
    """Select the splats that are seen in a lasso, wherever their centres are"""

    bl_idname = "gs.select_lasso"
    bl_label = "Lasso Select Splats"

    path: CollectionProperty(name="Path", type=bpy.types.OperatorMousePath, options=HIDDEN)

    def follow(self, pointer: Point) -> None:
        if math.dist(pointer, self._path[-1]) >= LASSO_SPACING:
            self._path.append(pointer)

    def drawn(self) -> list[Point]:
        return self._path

    def remember(self) -> None:
        for corner in self._path:
            self.path.add().loc = corner

    def outline(self, camera: Camera) -> Outline:
        corners = [(x + 0.5, camera.height - 0.5 - y) for x, y in (each.loc for each in self.path)] or [
            (-9, -9)
        ]
        return (
            Outline(np.array(corners), camera)
            if len(corners) > 2
            else Outline.box(corners[0], corners[-1], camera)
        )


class SelectBrush(_SelectsOutline, bpy.types.Operator):
    """Select the splats that are seen under a brush stroke, wherever their centres are"""

    bl_idname = "gs.select_brush"
    bl_label = "Brush Select Splats"

    path: CollectionProperty(name="Path", type=bpy.types.OperatorMousePath, options=HIDDEN)
    radius: radius_property(options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.radius = context.scene.gs_editing.radius
        self._pointer = event.mouse_region_x, event.mouse_region_y
        return _SelectsOutline.invoke(self, context, event)

    def follow(self, pointer: Point) -> None:
        self._pointer = pointer
        if math.dist(pointer, self._path[-1]) >= max(self.radius / 2, LASSO_SPACING):
            self._path.append(pointer)

    def drawn(self) -> list[Point]:
        return dabs([self._pointer], self.radius)[0]

    def shaded(self) -> list[list[Point]]:
        return dabs([*self._path, self._pointer], self.radius)

    def remember(self) -> None:
        for point in (*self._path, self._pointer):
            self.path.add().loc = point

    def outline(self, camera: Camera) -> Outline:
        points = [(x + 0.5, camera.height - 0.5 - y) for x, y in (each.loc for each in self.path)]
        return Outline.stroke(points or [(-2 * self.radius, 0)], self.radius, camera)

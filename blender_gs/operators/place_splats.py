"""Level, real scale and Apply Transform."""

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Matrix, Vector

from ..core.errors import UserError
from ..editing.levelling import floor_matrix, scale_matrix
from ..editing.picking import point_under
from ..raster.backends import shared_backend
from ..scene import preferences
from ..scene.captures import capture_objects
from ..scene.splats import selection, splat_objects
from ..scene.transforms import apply
from . import background
from .screen_marks import Point, ScreenMarks, view_camera
from .splat_edit import EditsSplats

HIDDEN = {"HIDDEN", "SKIP_SAVE"}


class _PicksPoints(EditsSplats):
    """Asks for points on the splats, while the view can still be moved. They are in world coordinates."""

    changes_data = False
    needs_object_mode = True
    prompts: tuple[str, ...]

    first: FloatVectorProperty(name="First Point", options=HIDDEN)
    second: FloatVectorProperty(name="Second Point", default=(1, 0, 0), options=HIDDEN)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if not context.region_data:
            return self.execute(context)
        region, view = context.region, context.region_data
        self._picks: list[Vector] = []
        self._pointer: Point = (event.mouse_region_x, event.mouse_region_y)

        def corners() -> list[Point]:
            places = (location_3d_to_region_2d(region, view, pick) for pick in self._picks)
            shown = [place[:] for place in places if place]
            self._marks.dots = len(shown)
            return [*shown, self._pointer]

        self._marks = ScreenMarks(context, corners)
        self._prompt(context)
        context.window.cursor_modal_set("CROSSHAIR")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self._pointer = x, y = event.mouse_region_x, event.mouse_region_y
        if event.type in {"ESC", "RIGHTMOUSE"} or not (context.region_data and self.poll(context)):
            self.cancel(context)
            return {"CANCELLED"}
        context.region.tag_redraw()
        # Alt and a click is how some people orbit.
        if (
            (event.type, event.value) != ("LEFTMOUSE", "PRESS")
            or event.alt
            or not _is_over_view(context, event)
        ):
            return {"PASS_THROUGH"}
        try:
            camera, seen = view_camera(context), selection.seen_splats(context, None, others=True)
            pixel, backend = (x, camera.height - 1 - y), shared_backend(preferences.device())
            point = point_under(pixel, camera, [part.placed for part in seen], backend)
        except UserError as error:
            self.cancel(context)
            return background.refuse(self, str(error))
        if point is not None:
            self._picks.append(Vector(point))
        if len(self._picks) < len(self.prompts):
            self._prompt(context, "No splats are there. " if point is None else "")
            return {"RUNNING_MODAL"}
        self.cancel(context)
        return self.picked(context, self._picks)

    def cancel(self, context: bpy.types.Context) -> None:
        self._marks.close()
        context.window.cursor_modal_restore()
        if context.area:
            context.area.header_text_set(None)

    def picked(self, context: bpy.types.Context, picks: list[Vector]) -> set[str]:
        raise NotImplementedError

    def _prompt(self, context: bpy.types.Context, remark: str = "") -> None:
        context.area.header_text_set(f"{remark}{self.prompts[len(self._picks)]}. Esc cancels.")


class Level(_PicksPoints, bpy.types.Operator):
    """Click three points on the floor to make it level at height zero. The first becomes the origin"""

    bl_idname = "gs.level"
    bl_label = "Level"
    prompts = (
        "Click the point of the floor that is to be the origin",
        "Click a second point on the floor",
        "Click a third point on the floor, well aside of the others",
    )

    third: FloatVectorProperty(name="Third Point", default=(0, 1, 0), options=HIDDEN)
    above: FloatVectorProperty(
        name="Above",
        description="Roughly which way is up, to tell the floor's top from its underside",
        default=(0, 0, 1),
        options=HIDDEN,
    )
    align_x: BoolProperty(
        name="Second Point on X",
        description="Also turn the scene so that the second point lies on the X axis",
    )

    def picked(self, context: bpy.types.Context, picks: list[Vector]) -> set[str]:
        self.first, self.second, self.third = picks
        to_world = context.region_data.view_matrix.inverted()
        # A floor is seen from above.
        self.above = (
            to_world.translation - picks[0] if context.region_data.is_perspective else to_world.col[2].xyz
        )
        return self.execute(context)

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        points = np.array([self.first, self.second, self.third], np.float64)
        _move(self, context, obj, Matrix(floor_matrix(points, np.array(self.above), align_x=self.align_x)))


class SetScale(_PicksPoints, bpy.types.Operator):
    """Click two points and give their real distance"""

    bl_idname = "gs.set_scale"
    bl_label = "Real Scale"
    prompts = ("Click one end of something whose length you know", "Click its other end")

    distance: FloatProperty(
        name="Real Distance",
        description="How far apart the two points really are",
        default=1,
        min=0,
        precision=3,
        subtype="DISTANCE",
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.properties.is_property_set("second"):
            return context.window_manager.invoke_props_dialog(self)
        return super().invoke(context, event)

    def draw(self, _context: bpy.types.Context) -> None:
        self.layout.use_property_split = self.layout.activate_init = True
        self.layout.prop(self, "distance")

    def picked(self, _context: bpy.types.Context, picks: list[Vector]) -> set[str]:
        first, second = picks
        # A modal operator cannot open a dialog, so it hands over to another of its kind.
        bpy.ops.gs.set_scale(
            "INVOKE_DEFAULT", True, first=first, second=second, distance=(second - first).length
        )
        return {"CANCELLED"}

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        points = np.array([self.first, self.second], np.float64)
        _move(self, context, obj, Matrix(scale_matrix(points, self.distance)))


class ApplyTransform(EditsSplats, bpy.types.Operator):
    """Move the selected objects' transforms into their splats: centres, shapes and view-dependent color"""

    bl_idname = "gs.apply_transform"
    bl_label = "Apply Transform"
    changes_data = False  # linked data is copied
    needs_object_mode = True

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        context.view_layer.update()
        chosen = filter(splat_objects.has_splats, {obj, *context.view_layer.objects.selected})
        apply.apply_transforms([each for each in chosen if each.is_editable])


def _move(
    operator: bpy.types.Operator, context: bpy.types.Context, obj: bpy.types.Object, matrix: Matrix
) -> None:
    """Moves the splats with their capture, if they have one, and keeps the view on them."""
    context.view_layer.update()
    root, factor = capture_objects.capture_of(obj) or obj, matrix.median_scale
    root.matrix_world = matrix @ root.matrix_world
    # A camera's distances do not follow its object's scale.
    for camera in {child.data for child in root.children_recursive if child.type == "CAMERA"}:
        camera.clip_start, camera.clip_end = factor * camera.clip_start, factor * camera.clip_end
        camera.dof.focus_distance *= factor
    if (view := context.region_data) and not operator.options.is_repeat:
        view.view_location, view.view_distance = matrix @ view.view_location, factor * view.view_distance
        if view.view_perspective == "PERSP":
            view.view_rotation = (
                matrix.to_quaternion() @ view.view_rotation @ Vector((0, 0, 1))
            ).to_track_quat()


def _is_over_view(context: bpy.types.Context, event: bpy.types.Event) -> bool:
    """The side panel, the toolbar and the header lie over the view's own region."""
    under = (
        region
        for region in context.area.regions
        if 0 <= event.mouse_x - region.x < region.width and 0 <= event.mouse_y - region.y < region.height
    )
    return list(under) == [context.region]

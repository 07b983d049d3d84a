"""Remove Floaters and Reduce, which work in the background on the splats that are shown."""

from collections.abc import Callable

import bpy
import numpy as np
from bpy.props import BoolProperty, IntProperty
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.reshape import transformed
from ..core.splats import Splats
from ..editing.floaters import find_floaters
from ..editing.ranking import most_important
from ..engine.stage import shared_backend
from ..jobs.job import Job
from ..scene import attributes, cameras, capture_objects, preferences, selection, splat_objects
from ..scene.edit_settings import strength_property
from ..scene.point_data import keep_points, read_attribute
from . import background
from .splat_edit import EditsSplats

FLOATERS_TITLE, REDUCE_TITLE = TITLES = "Remove Floaters", "Reduce"

type Mask = NDArray[np.bool_]


class _CleansUp(EditsSplats):
    bl_options = {"REGISTER"}  # the undo step is made when the result arrives

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if background.is_running(*TITLES):
            cls.poll_message_set("Wait for the clean-up that is under way")  # type: ignore[attr-defined]
            return False
        return super().poll(context)

    def start(
        self,
        context: bpy.types.Context,
        title: str,
        choose: Callable[[Job, Splats], Mask],
        finish: Callable[[bpy.types.Object, Mask], str],
    ) -> set[str]:
        """`choose` gets the shown splats, and `finish` its choice among all of the object's."""
        obj = context.view_layer.objects.active
        try:
            shown, uid = selection.shown(context, obj), obj.session_uid
            columns = splat_objects.read_own_columns(
                obj, context.evaluated_depsgraph_get(), attributes.WITHOUT_HIGHER_SH
            )
        except UserError as error:
            return background.refuse(self, str(error))

        def work(job: Job) -> Mask:
            job.report(title)
            mask = np.zeros(len(shown), bool)
            mask[shown] = choose(job, attributes.from_columns(columns, attributes.Provenance()).take(shown))
            job.raise_if_stopping()
            return mask

        def deliver(mask: Mask, *_: object) -> str:
            found = next((each for each in bpy.data.objects if each.session_uid == uid), None)
            positions = found and read_attribute(found.data.attributes["position"])
            if not (found and np.array_equal(positions, columns["position"], equal_nan=True)):
                raise UserError(f"The splats were changed meanwhile, so nothing was done. Run {title} again.")
            return finish(found, mask)

        return background.run(self, title, work, deliver)


class RemoveFloaters(_CleansUp, bpy.types.Operator):
    """Select the splats that hang in the air. Look them over, and then delete them"""

    bl_idname = "gs.remove_floaters"
    bl_label = "Remove Floaters"

    strength: strength_property()

    def execute(self, context: bpy.types.Context) -> set[str]:
        strength = self.strength

        def finish(obj: bpy.types.Object, floaters: Mask) -> str:
            count = selection.select(obj, floaters)
            return f"Selected {count:,} floaters. Delete removes them." if count else "Found no floaters."

        return self.start(context, FLOATERS_TITLE, lambda _, splats: find_floaters(splats, strength), finish)


class Reduce(_CleansUp, bpy.types.Operator):
    """Delete the splats that add least to the picture, until a count is left"""

    bl_idname = "gs.reduce"
    bl_label = "Reduce"

    count: IntProperty(
        name="Splats", description="How many to keep; 0 for half", min=0, options={"SKIP_SAVE"}
    )
    use_photos: BoolProperty(
        name="As the Photos See Them",
        description="Judge splats from the capture's cameras, if there is one, and not from all round",
        default=True,
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        self.count = (
            self.count or np.count_nonzero(selection.shown(context, context.view_layer.objects.active)) // 2
        )
        return context.window_manager.invoke_props_dialog(self, confirm_text="Reduce")

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "count")
        if capture_objects.capture_of(context.view_layer.objects.active):
            self.layout.prop(self, "use_photos")

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj, wanted = context.view_layer.objects.active, self.count
        root = capture_objects.capture_of(obj) if self.use_photos else None
        views = [_photo_view(root, each) for each in capture_objects.photo_cameras(root)] if root else None
        to_capture, backend = (
            np.linalg.pinv(splat_objects.applied_matrix(obj)),
            shared_backend(preferences.device()),
        )

        def choose(job: Job, splats: Splats) -> Mask:
            def progress(fraction: float) -> None:
                job.raise_if_stopping()
                job.report("Ranking splats", fraction=fraction)

            spare, count = np.ones(len(splats), bool), wanted or (len(splats) + 1) // 2
            spare[most_important(transformed(splats, to_capture), count, views, backend, progress)] = False
            return spare

        def finish(reduced: bpy.types.Object, spare: Mask) -> str:
            if not spare.any():
                return "There are no more splats than that."
            keep_points(reduced.data, np.flatnonzero(~spare))
            return f"Deleted {np.count_nonzero(spare):,} splats."

        return self.start(context, REDUCE_TITLE, choose, finish)


def _photo_view(root: bpy.types.Object, obj: bpy.types.Object) -> Camera:
    """In the capture's own coordinates. Not evaluated, since a capture's cameras are often hidden."""
    data, photo = obj.data, obj.data.gs_photo
    focal = data.lens / data.sensor_width * photo.width
    centre = (
        photo.width * (0.5 - data.shift_x),
        photo.height / 2 + data.shift_y * photo.width / photo.focal_ratio,
    )
    pose = cameras.FLIP @ np.linalg.pinv(np.array(obj.matrix_basis.normalized()))
    return Camera(
        photo.width, photo.height, focal, focal / photo.focal_ratio, *centre, pose, root.gs_capture.near
    )

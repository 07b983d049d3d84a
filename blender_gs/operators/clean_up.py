"""Remove Floaters and Reduce, which work in the background on the splats that are shown."""

from collections.abc import Callable, Collection

import bpy
import numpy as np
from bpy.props import BoolProperty, IntProperty
from numpy.typing import NDArray

from ..core.constants import ARRAYS
from ..core.errors import UserError
from ..core.splats import Splats
from ..editing.floaters import find_floaters
from ..editing.ranking import reduction
from ..jobs.job import Job
from ..raster.backends import shared_backend
from ..scene import preferences
from ..scene.captures import capture_objects
from ..scene.splats import attributes, selection, splat_objects
from ..scene.splats.edit_settings import strength_property
from ..scene.splats.point_data import keep_points, point_count, write_columns
from . import background
from .splat_edit import EditsSplats

FLOATERS_TITLE, REDUCE_TITLE = TITLES = "Remove Floaters", "Reduce"

type Mask = NDArray[np.bool_]
type Reduced = tuple[NDArray[np.intp], attributes.Columns]  # the splats that stay, and their new values


class _CleansUp(EditsSplats):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if background.is_running(*TITLES):
            cls.poll_message_set("Wait for the clean-up that is under way")  # type: ignore[attr-defined]
            return False
        return super().poll(context)

    def start[T](
        self,
        context: bpy.types.Context,
        title: str,
        work: Callable[[Job, Splats, Mask], T],
        finish: Callable[[bpy.types.Object, T], str],
        names: Collection[str],
    ) -> set[str]:
        """Starts the job.

        `work` gets the object's splats before modifiers, read from the attributes in `names`, and a mask of
        those that the modifiers leave.
        """
        obj = context.view_layer.objects.active
        try:
            shown, uid = selection.shown(context, obj), obj.session_uid
            columns = splat_objects.read_own_columns(obj, context.evaluated_depsgraph_get(), names)
        except UserError as error:
            return background.refuse(self, str(error))
        before = {name: columns[name] for name in attributes.REQUIRED}

        def run(job: Job) -> T:
            job.status(title)
            splats = attributes.from_columns(columns, attributes.Provenance())
            columns.clear()
            result = work(job, splats, shown)
            job.raise_if_stopping()
            return result

        def deliver(result: T, _scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
            view_layer.update()
            found = next((each for each in bpy.data.objects if each.session_uid == uid), None)
            now = splat_objects.read_own_columns(found, view_layer.depsgraph, before) if found else {}
            if not (
                found and all(np.array_equal(now[name], before[name], equal_nan=True) for name in before)
            ):
                raise UserError(f"The splats were changed meanwhile, so nothing was done. Run {title} again.")
            return finish(found, result)

        outcome = background.run(self, title, run, deliver)
        # In the interface, the undo step is made when the result arrives.
        return {"CANCELLED"} if background.is_interactive(self) else outcome


class RemoveFloaters(_CleansUp, bpy.types.Operator):
    """Select the splats that hang in the air. Look them over, and then delete them"""

    bl_idname = "gs.remove_floaters"
    bl_label = "Remove Floaters"

    strength: strength_property()

    def execute(self, context: bpy.types.Context) -> set[str]:
        strength = self.strength

        def find(_job: Job, splats: Splats, shown: Mask) -> Mask:
            floaters = shown.copy()
            floaters[shown] = find_floaters(splats.take(shown), strength)
            return floaters

        def finish(obj: bpy.types.Object, floaters: Mask) -> str:
            count = selection.select(obj, floaters)
            return f"Selected {count:,} floaters. Delete removes them." if count else "Found no floaters."

        return self.start(context, FLOATERS_TITLE, find, finish, attributes.REQUIRED)


class Reduce(_CleansUp, bpy.types.Operator):
    """Merge the splats that add least to the picture into their neighbors, until a count is left"""

    bl_idname = "gs.reduce"
    bl_label = "Reduce"

    count: IntProperty(
        name="Splats", description="How many splats to keep. 0 keeps half", min=0, options={"SKIP_SAVE"}
    )
    use_photos: BoolProperty(
        name="As the Photos See Them",
        description="Keep what the capture's cameras see best. When off, views from all round count alike",
        default=True,
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        try:
            shown = selection.shown(context, context.view_layer.objects.active)
        except UserError as error:
            return background.refuse(self, str(error))
        self.count = self.count or np.count_nonzero(shown) // 2
        return context.window_manager.invoke_props_dialog(self, confirm_text="Reduce")

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "count")
        if capture_objects.capture_of(context.view_layer.objects.active):
            self.layout.prop(self, "use_photos")

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj, wanted = context.view_layer.objects.active, self.count
        views = (
            capture_objects.photo_views(obj, context.evaluated_depsgraph_get()) if self.use_photos else None
        )
        device = preferences.device()

        def reduce(job: Job, splats: Splats, shown: Mask) -> Reduced:
            candidates, stays = np.flatnonzero(shown), ~shown
            count = wanted or (len(candidates) + 1) // 2
            kept, merged = reduction(
                splats if shown.all() else splats.take(shown), count, views, shared_backend(device), job
            )
            stays[candidates[kept]] = True
            result = splats.take(stays)
            for name in ARRAYS:
                getattr(result, name)[shown[stays]] = getattr(merged, name)
            return np.flatnonzero(stays), attributes.to_columns(result)

        def finish(reduced: bpy.types.Object, result: Reduced) -> str:
            (kept, columns), before = result, point_count(reduced.data)
            if len(kept) == before:
                return "There are no more splats than that."
            keep_points(reduced.data, kept)
            write_columns(reduced.data, columns, attributes.TYPES)
            return f"Reduced {before:,} splats to {len(kept):,}."

        return self.start(context, REDUCE_TITLE, reduce, finish, attributes.TYPES)

"""The Train, Continue and Refine buttons."""

from typing import Any

import bpy
from bpy.props import IntProperty, StringProperty

from ..core.errors import UserError
from ..jobs.runs import Run
from ..scene.captures import capture_objects
from ..scene.training import run_folders, trained_objects, training_settings
from ..scene.training.trained_objects import Contents
from ..training.settings.run_settings import FIXED_ONCE_BEGUN, REFINING_STEPS, RunSettings
from . import background, titles, training_job
from .file_browser import absolute
from .training_job import Request


def _steps_property() -> Any:
    return IntProperty(
        name="Steps",
        description="How long to train; 0 for the steps in the panel",
        min=0,
        options={"SKIP_SAVE"},
    )


class _Trains:
    """Settings that an operator is not given are those in the panel."""

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not capture_objects.current_capture(context):
            return background.unavailable(cls, "Import a capture, or select part of one")
        if background.is_running(titles.TRAINING):
            return background.unavailable(cls, "Wait for the training that is under way")
        return True

    def execute(self, context: bpy.types.Context) -> set[str]:
        root = capture_objects.current_capture(context)
        context.view_layer.update()  # a script may just have moved the box
        try:
            request = self.request(context, root)
            RunSettings().changed(request.options)
            return training_job.launch(self, root, request)
        except UserError as error:
            return background.refuse(self, str(error))

    def request(self, context: bpy.types.Context, root: bpy.types.Object) -> Request:
        raise NotImplementedError


class Train(_Trains, bpy.types.Operator):
    """Train new splats on the photos.

    Earlier ones are hidden, and their transform and modifiers are copied
    """

    bl_idname = "gs.train"
    bl_label = "Train"

    preset: training_settings.preset_property(options={"SKIP_SAVE"})
    steps: _steps_property()
    width: IntProperty(
        name="Width",
        description="Train on photos shrunk to this many pixels wide. 0 uses the panel's Width",
        min=0,
        options={"SKIP_SAVE"},
    )

    def request(self, context: bpy.types.Context, root: bpy.types.Object) -> Request:
        given = _given(self, "preset", "steps", "width")
        return Request(
            training_settings.chosen(root) | given, trained_objects.last_result(root, context.view_layer)
        )


class Continue(_Trains, bpy.types.Operator):
    """Go on with a stopped training, or train these splats further. Your edits and modifiers are kept"""

    bl_idname = "gs.continue_training"
    bl_label = "Continue"

    steps: _steps_property()
    run: StringProperty(
        name="Run", description="Go on with this run from its last checkpoint", options={"SKIP_SAVE"}
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return properties.bl_rna.properties["run"].description if properties.run else ""

    def request(self, context: bpy.types.Context, root: bpy.types.Object) -> Request:
        obj = trained_objects.current_splats(context)
        if self.run or not obj:
            run_folders.look_again()
            runs = [Run.read(absolute(self.run))] if self.run else resumable_runs(root)
            if not runs:
                raise UserError("There is no training to continue. Select splats, or press Train.")
            return self._resuming(root, runs[0], trained_objects.last_result(root, context.view_layer))
        if (run := Run.find(run_folders.of(obj))) and run.can_go_on:
            holders = run_folders.holders(run)
            # The run may be further on than any object, if Blender ended during a Continue.
            if obj in holders or (not holders and trained_objects.is_replaceable(obj)):
                return self._resuming(root, run, obj, Contents.of(obj))
        return Request(training_settings.chosen(root) | _given(self, "steps"), obj, Contents.of(obj))

    def _resuming(
        self,
        root: bpy.types.Object,
        run: Run,
        earlier: bpy.types.Object | None,
        start: Contents | None = None,
    ) -> Request:
        # A file that was not saved since the run began has older settings than the run.
        if root.is_editable and run.folder != training_job.last_folder and not run_folders.holders(run):
            training_settings.adopt(root, run.settings)
        options = training_settings.chosen(root) | _given(self, "steps")
        changeable = {name: value for name, value in options.items() if name not in FIXED_ONCE_BEGUN}
        return Request(changeable, earlier, start, run.folder)


class Refine(_Trains, bpy.types.Operator):
    """Fit these splats to the capture's photos for a few steps without adding any, as after Reduce"""

    bl_idname = "gs.refine"
    bl_label = "Refine"

    steps: IntProperty(
        name="Steps",
        description="How long to adjust them",
        default=REFINING_STEPS,
        min=1,
        options={"SKIP_SAVE"},
    )
    count: IntProperty(
        name="Splats",
        description="First reduce the splats to this many. 0 keeps all",
        min=0,
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not trained_objects.current_splats(context):
            return background.unavailable(cls, "Select splats, and import the capture that they show")
        return super().poll(context)

    def request(self, context: bpy.types.Context, root: bpy.types.Object) -> Request:
        obj, chosen = trained_objects.current_splats(context), training_settings.chosen(root)
        options = {
            name: chosen.get(name) for name in (*FIXED_ONCE_BEGUN, "depths", "keep_edits", "check_poses")
        }
        options |= {"refine": True, "steps": self.steps, "budget": self.count or None}
        return Request(options, obj, Contents.of(obj))


def resumable_runs(root: bpy.types.Object) -> list[Run]:
    """The capture's runs that were left unfinished by a crash or by quitting."""
    return [run for run in run_folders.unsaved() if run.can_go_on and run_folders.is_on(root, run)]


def _given(operator: bpy.types.Operator, *names: str) -> dict[str, Any]:
    values = {name: getattr(operator, name) for name in names if operator.properties.is_property_set(name)}
    return {name: value for name, value in values.items() if value}

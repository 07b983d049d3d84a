"""The Train, Continue and Refine buttons."""

import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty

from ..core.deferred import deferred_imports
from ..core.errors import UserError
from ..scene import preferences, training_settings
from ..training.run_settings import FIXED_ONCE_BEGUN, REFINING_STEPS, RunSettings
from . import background, install_trainer

with deferred_imports():
    from ..jobs import runs
    from ..scene import capture_files, capture_objects, trained_objects
    from ..scene.trained_objects import Contents
    from .training_job import Request, launch, runs_folder

SECONDS_BETWEEN_LOOKS = 2  # at the disk, by a panel that redraws whenever the pointer moves


def _steps_property() -> Any:
    return IntProperty(name="Steps", description="0 for those in the panel", min=0, options={"SKIP_SAVE"})


class _Trains:
    """Settings that an operator is not given are those in the panel."""

    may_install = False

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not capture_objects.current_capture(context):
            return _unavailable(cls, "Import a capture, or select part of one")
        return install_trainer.is_trainer_free(cls)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if preferences.trainer_python():
            return self.execute(context)
        self.may_install = True  # execute() follows only if the user agrees
        return install_trainer.ask(self, context, event, "Install and Train")

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not preferences.trainer_python() and not self.may_install:
            return background.refuse(self, install_trainer.NOT_INSTALLED)
        root = capture_objects.current_capture(context)
        context.view_layer.update()  # a script may just have moved the box
        try:
            request = self.request(context, root, training_settings.chosen(root))
            RunSettings().changed(request.options)
            return launch(self, root, request)
        except UserError as error:
            return background.refuse(self, str(error))

    def request(self, context: bpy.types.Context, root: bpy.types.Object, chosen: dict[str, Any]) -> Request:
        raise NotImplementedError


class Train(_Trains, bpy.types.Operator):
    """Train new splats on the photos. Earlier ones are hidden, and lend their transform and modifiers"""

    bl_idname = "gs.train"
    bl_label = "Train"

    preset: training_settings.preset_property(options={"SKIP_SAVE"})
    steps: _steps_property()
    width: IntProperty(name="Width", description="0 for that in the panel", min=0, options={"SKIP_SAVE"})

    def request(self, context: bpy.types.Context, root: bpy.types.Object, chosen: dict[str, Any]) -> Request:
        given = _given(self, "preset", "steps", "width")
        return Request(chosen | given, trained_objects.last_result(root, context.view_layer))


class Continue(_Trains, bpy.types.Operator):
    """Go on with a stopped training, or train these splats further. Your edits and modifiers are kept"""

    bl_idname = "gs.continue_training"
    bl_label = "Continue"

    steps: _steps_property()
    interrupted: BoolProperty(
        name="Interrupted",
        description="Go on with the capture's last run, whose splats never reached this scene",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return properties.bl_rna.properties["interrupted"].description if properties.interrupted else ""

    def request(self, context: bpy.types.Context, root: bpy.types.Object, chosen: dict[str, Any]) -> Request:
        options, obj = chosen | _given(self, "steps"), trained_objects.current_splats(context)
        changeable = {name: value for name, value in options.items() if name not in FIXED_ONCE_BEGUN}
        if self.interrupted or not obj:
            _interrupted_run.cache_clear()
            if not (run := interrupted_run(root)):
                raise UserError("There is no training to continue. Select splats, or press Train.")
            return Request(changeable, trained_objects.last_result(root, context.view_layer), resumed=run)
        run = trained_objects.run_of(obj)
        if run and runs.was_stopped_at(run, obj.get(trained_objects.STEP_KEY)):
            return Request(changeable, obj, Contents.of(obj), run)
        return Request(options, obj, Contents.of(obj))


class Refine(_Trains, bpy.types.Operator):
    """Adjust these splats to the capture's photos for a few steps, without adding any"""

    bl_idname = "gs.refine"
    bl_label = "Refine"

    steps: IntProperty(name="Steps", default=REFINING_STEPS, min=1, options={"SKIP_SAVE"})
    count: IntProperty(
        name="Splats", description="First reduce them to so many; 0 keeps all", min=0, options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not trained_objects.current_splats(context):
            return _unavailable(cls, "Select splats, and import the capture that they show")
        return super().poll(context)

    def request(self, context: bpy.types.Context, _root: bpy.types.Object, chosen: dict[str, Any]) -> Request:
        obj = trained_objects.current_splats(context)
        options = {name: chosen.get(name) for name in (*FIXED_ONCE_BEGUN, "depths", "keep_edits")}
        options |= {"refine": True, "steps": self.steps, "budget": self.count or None}
        return Request(options, obj, Contents.of(obj))


def interrupted_run(root: bpy.types.Object) -> Path | None:
    """The capture's last run, if it was left unfinished by a crash or by quitting."""
    now = time.monotonic() // SECONDS_BETWEEN_LOOKS
    run = _interrupted_run(runs_folder(), root.name, capture_files.source(root)[0], now)
    has_object = any(
        trained_objects.run_of(obj) == run for obj in bpy.data.objects if run and obj.type == "POINTCLOUD"
    )
    return None if has_object else run


@lru_cache(maxsize=1)
def _interrupted_run(folder: Path, name: str, capture: Path, _time: float) -> Path | None:
    return runs.interrupted(folder, name, capture)


def _given(operator: bpy.types.Operator, *names: str) -> dict[str, Any]:
    values = {name: getattr(operator, name) for name in names if operator.properties.is_property_set(name)}
    return {name: value for name, value in values.items() if value}


def _unavailable(operator_type: Any, reason: str) -> bool:
    operator_type.poll_message_set(reason)
    return False

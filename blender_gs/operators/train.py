"""The Train button."""

import itertools
from pathlib import Path
from typing import Any

import bpy
from bpy.props import IntProperty

from ..core.errors import UserError
from ..jobs import worker
from ..jobs.job import Job
from ..scene import capture_objects, display, preferences
from ..scene.settings import MIN_WIDTH, check_format, preset_property
from . import background, install_trainer
from .file_browser import absolute
from .import_splats import LoadedSplats

RUNS_FOLDER = "splat_runs"
RUN_KEY = "gs_run"


class Train(bpy.types.Operator):
    """Train splats on the capture's photos. Blender stays usable meanwhile"""

    bl_idname = "gs.train"
    bl_label = "Train"

    preset: preset_property(options={"SKIP_SAVE"})
    steps: IntProperty(name="Steps", description="0 for the preset's", min=0, options={"SKIP_SAVE"})
    width: IntProperty(
        name="Width", description="0 for the preset's or the photos'", min=0, options={"SKIP_SAVE"}
    )
    may_install = False

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not capture_objects.current_capture(context):
            cls.poll_message_set("Import a capture, or select part of one")
            return False
        return install_trainer.is_trainer_free(cls)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if preferences.trainer_python():
            return self.execute(context)
        self.may_install = True  # execute() follows only if the user agrees
        return install_trainer.ask(self, context, event, "Install and Train")

    def execute(self, context: bpy.types.Context) -> set[str]:
        python, environment = preferences.trainer_python(), preferences.private_environment()
        if not python and not self.may_install:
            return background.refuse(
                self,
                "The trainer is not installed. Call bpy.ops.gs.install_trainer(), "
                f"or set {preferences.PYTHON_VARIABLE} to a Python that has it.",
            )
        if 0 < self.width < MIN_WIDTH:
            return background.refuse(
                self, f"The width must be at least {MIN_WIDTH} pixels, or 0 for the default."
            )
        root = capture_objects.current_capture(context)
        assert root
        try:
            check_format(root)
        except UserError as error:
            return background.refuse(self, str(error))
        name, root_uid, placement = root.name, root.session_uid, root.matrix_world.copy()
        capture = absolute(bpy.path.abspath(root.gs_capture.path, library=root.library))
        runs = (absolute("//") if bpy.data.is_saved else preferences.user_folder()) / RUNS_FOLDER
        options = {
            "preset": self.preset,
            "steps": self.steps or None,
            "width": self.width or None,
            "device": preferences.device(),
        }

        def train(job: Job) -> tuple[dict[str, Any], LoadedSplats]:
            if not python:
                environment.install(job)
            run = _claim_run_folder(runs, capture.name)
            try:
                result = worker.train(job, python or environment.python, capture, run, options)
            finally:
                if not any(run.glob("*")):
                    run.rmdir()
            return result, LoadedSplats.read(Path(result["ply"]))

        def add(
            trained: tuple[dict[str, Any], LoadedSplats],
            scene: bpy.types.Scene,
            view_layer: bpy.types.ViewLayer,
        ) -> str:
            result, loaded = trained
            obj = loaded.new_object(f"{name} Splats")
            obj[RUN_KEY] = result["run"]
            if root := next((each for each in scene.objects if each.session_uid == root_uid), None):
                capture_objects.adopt_splats(root, obj, view_layer)
            else:
                obj.matrix_world = placement
                scene.collection.objects.link(obj)
            display.make_active(obj, view_layer)
            changes = display.prepare_for_splats(scene)
            return f"Trained {result['splats']:,} splats in {result['steps']:,} steps.{changes}"

        return background.run(self, install_trainer.TRAINING_TITLE, train, add)


def _claim_run_folder(runs: Path, name: str) -> Path:
    """A new folder, also while another Blender trains beside this one."""
    for number in itertools.count(1):
        run = runs / f"{name}_{number:03}"
        try:
            run.mkdir(parents=True)
        except OSError as error:
            if not run.exists():
                raise UserError(f"Cannot make {run}: {error.strerror}.") from error
        else:
            break
    return run

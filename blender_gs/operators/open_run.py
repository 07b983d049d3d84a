"""Bringing a run into the scene: after a crash, or one from the command line."""

from functools import partial
from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..capture.capture import Capture
from ..core.errors import UserError
from ..jobs import unsaved_runs, worker
from ..jobs.job import Job
from ..jobs.runs import Run
from ..scene import preferences
from ..scene.appearance import display
from ..scene.captures import capture_files, capture_objects, refined_cameras
from ..scene.training import run_folders, trained_objects, training_settings
from ..scene.training.trained_objects import Destination
from ..training.runs.run_folder import fingerprint, metrics_beside, model_path, newest_run
from . import background, titles
from .file_browser import ChoosesFile, absolute
from .import_capture import add_to_scene
from .import_splats import LoadedSplats

type Found = tuple[Capture | None, LoadedSplats | None]


class OpenRun(bpy.types.Operator, ChoosesFile):
    """Bring a run's splats and settings into this scene, and its capture if that is not here yet"""

    bl_idname = "gs.open_run"
    bl_label = "Open Run"

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return not background.is_running(titles.OPEN_RUN) or background.unavailable(
            cls, "A run is being opened"
        )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return self.execute(context) if self.filepath else ChoosesFile.invoke(self, context, event)

    def execute(self, context: bpy.types.Context) -> set[str]:
        path = absolute(self.filepath)
        if not (run := next(filter(None, map(Run.find, (path, *path.parents[:3]))), None)):
            return background.refuse(
                self, f"{path} holds no run. Choose the folder of its run_settings.json."
            )
        has_capture = run_folders.capture_in(context.scene, run) is not None
        root = capture_objects.current_capture(context)
        candidate = capture_files.source(root) if root and not capture_files.has_moved(root) else None

        def read(job: Job) -> Found:
            capture = None if has_capture else _missing_capture(job, run, candidate)
            job.status("Reading the splats")
            return capture, LoadedSplats.read(model_path(run.folder, run.step)) if run.step else None

        return background.run(self, titles.OPEN_RUN, read, lambda found, *place: _add(run, found, *place))


def _missing_capture(job: Job, run: Run, candidate: tuple[Path, Path | None] | None) -> Capture | None:
    """Reads the run's capture.

    Returns None if the scene's capture is the same one in another folder, as when the run comes from a render
    farm.
    """
    read = partial(worker.read_capture, job, check_poses=run.corrects_poses)
    if candidate and fingerprint(read(*candidate)) == run.cameras:
        run_folders.recognised[run.folder] = candidate[0]
        return None
    if not capture_files.exists(run.capture):
        raise UserError(
            f"This run's capture is no longer at {run.capture}. Import it, and open the run again."
        )
    run_folders.recognised.pop(run.folder, None)
    return read(run.capture, run.settings.images)


def _add(run: Run, found: Found, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
    capture, loaded = found
    if capture:
        add_to_scene(capture, scene, view_layer, run.settings.images, check_poses=run.settings.check_poses)
    if not (root := run_folders.capture_in(scene, run)):
        raise UserError("The capture was deleted meanwhile.")
    if root.is_editable:
        training_settings.adopt(root, run.settings)
    if loaded and run.step:
        destination = Destination(root, trained_objects.last_result(root, view_layer), follows=False)
        obj = destination.put(loaded.columns, loaded.provenance, scene, view_layer)
        run_folders.note(obj, run.folder, run.step)
        refined_cameras.follow_run(obj, metrics_beside(model_path(run.folder, run.step)))
    else:
        display.make_active(root, view_layer)
        unsaved_runs.note(preferences.user_folder(), run.folder)  # which is how Continue finds it
        run_folders.look_again()
    advice = " It is unfinished: Continue goes on with it." if run.can_go_on else ""
    if (newer := newest_run(run.folder)) != run.folder:
        advice += f" Its folder also holds a newer run, which was stopped: {newer}."
    return f"Opened {run.folder.name}.{advice}{display.prepare_for_splats(scene)}"


class ForgetRun(bpy.types.Operator):
    """Take this run off the list. Its folder stays"""

    bl_idname = "gs.forget_run"
    bl_label = "Forget Run"
    bl_options = {"INTERNAL"}

    run: StringProperty(name="Run", description="The run's folder", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return f"Take this run off the list. Its folder stays:\n{properties.run}"

    def execute(self, _context: bpy.types.Context) -> set[str]:
        run_folders.forget(Path(self.run))
        return {"FINISHED"}

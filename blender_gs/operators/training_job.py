"""A training from Blender's side: the worker, the live view, and the object that it ends in."""

import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import Stopped
from ..formats.ply import write_ply
from ..jobs import live, pace, runs, worker
from ..jobs.job import Job
from ..scene import capture_files, capture_objects, display, preferences, trained_objects
from ..scene.settings import check_format
from ..scene.trained_objects import Contents
from . import background, install_trainer
from .file_browser import absolute
from .import_splats import LoadedSplats

RUNS_FOLDER = "splat_runs"

type Trained = tuple[dict[str, Any], LoadedSplats]


@dataclass
class Request:
    options: dict[str, Any]  # of the train command
    earlier: bpy.types.Object | None  # whose transform and modifiers the result gets
    start: Contents | None = None  # that object's splats, to train on from
    resumed: Path | None = None


def runs_folder() -> Path:
    return (absolute("//") if bpy.data.is_saved else preferences.user_folder()) / RUNS_FOLDER


def launch(operator: bpy.types.Operator, root: bpy.types.Object, request: Request) -> set[str]:
    check_format(root)
    training = _Training(root, request)
    outcome = background.run(operator, install_trainer.TRAINING_TITLE, training.work, training.finish)
    if background.is_interactive(operator):
        live.current = training.live
        bpy.app.timers.register(partial(_follow, training.live, [training.live.splats]))
        display.redraw_viewports()
    return outcome


class _Training:
    """Undo may replace Blender's data while it runs, so it keeps none."""

    def __init__(self, root: bpy.types.Object, request: Request) -> None:
        earlier, self._start, self._resumed = request.earlier, request.start, request.resumed
        self._name, self._placement, self._runs = root.name, root.matrix_world.copy(), runs_folder()
        self._earlier_uid, self._follows = earlier and earlier.session_uid, request.start is not None
        self._digest = earlier and earlier.get(trained_objects.DIGEST_KEY)
        self._python, self._environment = preferences.trainer_python(), preferences.private_environment()
        self._capture, photos = capture_files.source(root)
        self._options = request.options | {"images": photos, "device": preferences.device()}
        clouds = [earlier] if self._follows else [obj for obj in root.children if obj.type == "POINTCLOUD"]
        self.live = live.Live(root.session_uid, frozenset(obj.session_uid for obj in clouds if obj))

    def work(self, job: Job) -> Trained:
        job.shows_notes = True
        if not self._python:
            self._environment.install(job)
        python, resumed = self._python or self._environment.python, self._resumed
        place = nullcontext(resumed) if resumed else runs.new_folder(self._runs, self._name)
        with place as folder, tempfile.TemporaryDirectory() as scratch:
            start = self._write_start(job, Path(scratch, "edited.ply"))
            options = self._options | {"start": start, "resume": bool(resumed)}
            result = worker.train(job, python, self._capture, folder, options, self.live)
        if not result["steps"]:
            raise Stopped
        return result, LoadedSplats.read(Path(result["ply"]))

    def finish(self, trained: Trained, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
        result, loaded = trained
        live.current = None
        objects = {obj.session_uid: obj for obj in scene.objects}
        root, earlier = objects.get(self.live.root_uid), objects.get(self._earlier_uid)
        in_place = bool(
            earlier and self._follows and self._resumed and trained_objects.is_replaceable(earlier)
        )
        name = f"{self._name} Splats"
        obj = trained_objects.new_result(name, loaded.columns, loaded.provenance, earlier, in_place=in_place)
        trained_objects.note_run(obj, result)
        if root and not (earlier and self._follows):
            capture_objects.adopt_splats(root, obj, view_layer)
        if earlier and not in_place:
            trained_objects.succeed(earlier, obj, view_layer)
        if not obj.users_collection:
            obj.matrix_world = self._placement
            scene.collection.objects.link(obj)
        display.make_active(obj, view_layer)
        pace.remember(preferences.user_folder(), preferences.device(), result)
        outcome = "Stopped with" if result["stopped"] else "Trained"
        score = f" The test photos score {result['psnr']:.2f} dB." if "psnr" in result else ""
        summary = f"{outcome} {result['splats']:,} splats in {result['steps']:,} steps.{score}"
        return summary + display.prepare_for_splats(scene)

    def _write_start(self, job: Job, path: Path) -> Path | None:
        start, self._start = self._start, None  # it is as large as the splats
        if start is None or (self._resumed and trained_objects.digest(start.columns) == self._digest):
            return None
        job.report("Handing the splats to the trainer")
        write_ply(path, start.in_capture())
        return path


def _follow(training: live.Live, drawn: list[object]) -> float | None:
    if live.current is training and not background.is_running(install_trainer.TRAINING_TITLE):
        live.current = None
    if live.current is not training or drawn[0] is not training.splats:
        drawn[0] = training.splats
        display.redraw_viewports()
    return background.POLL_SECONDS if live.current is training else None

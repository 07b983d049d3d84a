"""A training from Blender's side: the worker, the live view, and the object that it ends in."""

import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import Stopped, UserError
from ..formats.ply import write_ply
from ..jobs import live, pace, runs, unsaved_runs, worker
from ..jobs.job import Job
from ..jobs.process import Crashed
from ..scene import preferences
from ..scene.appearance import display
from ..scene.captures import capture_files, refined_cameras
from ..scene.settings import check_format
from ..scene.training import run_folders, trained_objects
from ..scene.training.trained_objects import Contents, Destination
from ..training.runs import results
from . import background, titles
from .import_splats import LoadedSplats

type Trained = tuple[results.TrainResult, LoadedSplats]

last_folder: Path | None = None  # the last run trained from this file; the panel holds its settings
_drawn: live.LiveSplats | None = None


@dataclass
class Request:
    options: dict[str, Any]  # of the train command
    earlier: bpy.types.Object | None  # whose transform and modifiers the result gets
    start: Contents | None = None  # that object's splats, to train on from
    resumed: Path | None = None


def launch(operator: bpy.types.Operator, root: bpy.types.Object, request: Request) -> set[str]:
    check_format(root)
    training = _Training(root, request)
    outcome = background.run(operator, titles.TRAINING, training.work, training.finish)
    if background.is_interactive(operator):
        live.current = training.live
        if not bpy.app.timers.is_registered(follow):
            bpy.app.timers.register(follow)
        display.redraw_viewports()
    elif training.was_interrupted:  # or the script would go on with half a result
        return background.refuse(
            operator, f"{titles.TRAINING} was interrupted. The splats so far are in the scene."
        )
    elif outcome == {"FINISHED"} and last_folder:
        run_folders.forget(last_folder)  # the script has the result, so the run is not listed as unsaved
    return outcome


def follow() -> float | None:
    """The timer that redraws the viewports whenever a training has sent splats, and when it has ended."""
    global _drawn
    if not background.is_running(titles.TRAINING):
        live.current = None
    splats = live.current and live.current.splats
    if splats is not _drawn or not live.current:
        display.redraw_viewports()
    _drawn = splats or None
    return background.POLL_SECONDS if live.current else None


def forget_training(*_: object) -> None:
    global last_folder, _drawn
    live.current = last_folder = _drawn = None
    if bpy.app.timers.is_registered(follow):
        bpy.app.timers.unregister(follow)


class _Training:
    """One training job. It holds no Blender data, since undo may replace that while it runs."""

    def __init__(self, root: bpy.types.Object, request: Request) -> None:
        earlier, self._start, self._resumed = request.earlier, request.start, request.resumed
        self._destination = Destination(root, earlier, follows=bool(self._start))
        self._name, self._runs, self._user_folder = root.name, run_folders.home(), preferences.user_folder()
        self._digest = earlier and earlier.get(trained_objects.DIGEST_KEY)
        self._from_run = run_folders.of(earlier) if earlier else None
        self._python = preferences.trainer_python()
        self._capture, photos = capture_files.source(root)
        self._options = request.options | {"images": photos, "device": preferences.device()}
        clouds = [earlier] if self._start else [obj for obj in root.children if obj.type == "POINTCLOUD"]
        self.live = live.Live(root.session_uid, frozenset(obj.session_uid for obj in clouds if obj))
        self.was_interrupted = False  # by a signal to the worker

    def work(self, job: Job) -> Trained:
        job.shows_notes = True
        with (
            nullcontext(self._resumed) if self._resumed else runs.new_folder(self._runs, self._name) as folder
        ):
            result = self._train(job, folder)
        if job.is_abandoned or not result["steps"]:
            raise Stopped
        self.was_interrupted = result["stopped"] and not job.stopping
        if (verdict := result.get("verdict")) and verdict["fit"] != "good":
            job.note(verdict["text"])
        job.status("Reading the splats")
        return result, LoadedSplats.read(Path(result["ply"]))

    def finish(self, trained: Trained, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
        result, loaded = trained
        live.current = None
        obj = self._destination.put(
            loaded.columns, loaded.provenance, scene, view_layer, may_replace=bool(self._resumed)
        )
        run_folders.note(obj, Path(result["run"]), result["steps"])
        refined_cameras.follow_run(obj, result)
        pace.remember(self._user_folder, result)
        score = f" The test photos score {result['psnr']:.2f} dB." if "psnr" in result else ""
        verdict = result.get("verdict")
        praise = f" {verdict['text']}" if verdict and verdict["fit"] == "good" else ""
        return f"{results.summary(result)}.{score}{praise}{display.prepare_for_splats(scene)}"

    def _train(self, job: Job, folder: Path) -> results.TrainResult:
        global last_folder
        last_folder = folder
        unsaved_runs.note(self._user_folder, folder)
        try:
            with tempfile.TemporaryDirectory() as scratch:
                start = self._write_start(job, Path(scratch, "edited.ply"))
                options = self._options | {"start": start, "resume": bool(self._resumed)}
                options["from_run"] = self._from_run if start else None
                return worker.train(job, self._python, self._capture, folder, options, self.live)
        except Crashed as error:
            hope = "Its last checkpoint is kept." if runs.Run.find(folder) else "It had no checkpoint yet."
            raise UserError(f"The trainer has ended early. {hope}\n{error}") from error
        finally:
            if not runs.Run.find(folder):
                unsaved_runs.forget(self._user_folder, folder)
            run_folders.look_again()

    def _write_start(self, job: Job, path: Path) -> Path | None:
        start, self._start = self._start, None  # not kept, as it is as large as the splats
        if start is None or (self._resumed and trained_objects.digest(start.columns) == self._digest):
            return None
        job.status("Handing the splats to the trainer")
        write_ply(path, start.in_capture())
        return path

"""A run in blocks: the coarse model, then each block, then the one scene that they make."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import Capture, View, listed
from ...capture.photos import fitted_camera, refined_camera
from ...core.camera import Camera
from ...core.errors import Stopped, UserError
from ...core.progress import Measurement, Observer
from ...core.vignette import vignetted
from ...raster.backends import open_backend
from ...raster.pipeline import BLACK
from ..loop.photo_sampler import MOST_LOST
from ..runs import run_folder
from ..runs.conclusion import Outcome, conclude, described
from ..runs.context import RunContext
from ..runs.curves import CHARTS, Curves
from ..runs.results import Metrics, Verdict
from ..runs.saving import Saver
from ..runs.verdict import WIDTH, judge
from ..scoring.evaluation import USUAL_EMPTY, Scores, score_frames
from .assembly import Assembly, AssemblyRenderer
from .block import train_block
from .coarse import COARSE, Shared, read_coarse, read_shared, train_coarse
from .demand import Demand, obstacle
from .layout import Layout, lay_out
from .part import SPLATS, Job, is_finished, part_folder
from .tracker import Tracker
from .windows import framing, projections_of
from .workers import Task, ThisProcess, Workers

COARSE_SHARE = 0.12  # of the whole time, about


@contextmanager
def workers_at(cluster: str | None, observer: Observer) -> Iterator[Workers]:
    if cluster is None:
        yield ThisProcess()
        return
    if not find_spec("distributed"):
        raise UserError('A cluster needs Dask. Run: pip install ".[cluster]"')
    from .cluster import connected

    with connected(cluster, observer) as workers:
        yield workers


def planned_blocks(run: RunContext, workers: Workers) -> int:
    """Into how many blocks the run is split; 0 if it is an ordinary training. The first call decides it."""
    settings, is_local = run.record.settings, isinstance(workers, ThisProcess)
    planned = run_folder.read_block_count(run.folder)
    if not planned and (run_folder.can_resume(run.folder) or run_folder.finished_metrics(run.folder)):
        if not is_local:
            raise UserError(
                "This run goes on in one piece, which a cluster cannot share. Leave out --cluster."
            )
        return 0
    if problem := obstacle(settings):
        if planned or not is_local or (settings.blocks or 1) > 1:
            raise problem
        return 0
    if planned:
        return planned
    count = settings.blocks
    if not count:
        needed = Demand.estimate(run.capture, run.views, settings).blocks(workers.room(run.device))
        count = math.ceil(needed / workers.count) * workers.count  # so that none of them idles at the end
    if count == 1 and is_local:
        return 0
    run_folder.save_block_count(run.folder, count)
    return count


def train_in_blocks(run: RunContext, count: int, workers: Workers) -> Metrics:
    try:
        return _Training(run, count, workers).run()
    except (Stopped, UserError):
        if not run_folder.last_saved(run.folder):  # With no work to keep, the folder is free for another try.
            shutil.rmtree(run.folder / run_folder.BLOCKS, ignore_errors=True)
        raise


class _Training:
    def __init__(self, run: RunContext, count: int, workers: Workers) -> None:
        self._run, self._workers, self._settings = run, workers, run.record.settings
        self._names = [str(number) for number in range(1, count + 1)]
        self._demand = Demand.estimate(run.capture, run.views, self._settings)
        self._cameras = [fitted_camera(view, self._settings.photo_width) for view in run.views]
        shares = {COARSE: COARSE_SHARE} | dict.fromkeys(self._names, (1 - COARSE_SHARE) / count)
        self._curves = Curves(run, self._demand.recipe.steps)
        self._tracker = Tracker(run, self._curves, self._demand.recipe.steps, shares)
        self._shared: Shared | None = None
        self._layout: Layout | None = None

    def run(self) -> Metrics:
        run, tracker = self._run, self._tracker
        earlier = run_folder.read_metrics(run.folder)
        superseded = run_folder.stopped_model(run.folder)
        run_folder.save_record(run.folder, run.record)
        if late := [*self._settings.save_at, *self._settings.test_at]:
            run.observer.note(
                f"In blocks there is no whole scene at step {min(late):,}, but only at the end."
            )
        try:
            self._train_coarse()
            self._train_blocks()
        except Stopped:
            if not (part_folder(run.folder, COARSE) / SPLATS).exists():
                raise
        given_test_views, run = run.test_views, self._run  # It now has the refined cameras.
        run.observer.status("Joining the blocks")
        assembly, saver = self._assembly(), Saver(run.folder, run.observer, run.started)
        is_stopped = len(assembly.costs) < len(self._names)
        # The tracker hears of a part's checkpoint only once that part trains again.
        step = max(tracker.step, earlier.get("steps", 0))
        step = min(step, tracker.steps - 1) if is_stopped else tracker.steps
        saver.save_result(splats := assembly.splats(), step)
        metrics = Metrics(steps=step, splats=len(splats), stopped=is_stopped) | self._described(assembly)
        del splats
        shared = self._shared
        sound_views = shared.findings.without_faults(run.views, shared.photos) if shared else run.views
        judges = _Judges(replace(run, views=sound_views), assembly, metrics["cutouts_are_empty"])
        point = Measurement(step, metrics["splats"], tracker.loss)
        seconds = earlier.get("total_seconds", 0.0)
        outcome = Outcome(
            metrics,
            assembly.sh_degree,
            point,
            seconds,
            judges.scores,
            given_test_views,
            judges.verdict,
        )
        metrics = conclude(run, outcome, saver, self._curves, superseded)
        if not is_stopped:
            shutil.rmtree(run.folder / run_folder.BLOCKS, ignore_errors=True)
        return metrics

    def _train_coarse(self) -> None:
        run, tracker = self._run, self._tracker
        if not is_finished(part_folder(run.folder, COARSE)):
            job = self._job(COARSE, run.views, slice(None))
            work = partial(train_coarse, job, _absolute(run.test_views), self._demand, len(self._names))
            list(self._workers.run([Task(work, tracker.listener(COARSE, "The coarse model"))]))
        self._shared = shared = read_shared(run.folder)
        views, test_views = (
            [replace(view, refined=shared.refined.get(view.name)) for view in each]
            for each in (run.views, run.test_views)
        )
        self._run = replace(run, views=views, test_views=test_views)
        self._cameras = [refined_camera(view, self._settings.photo_width) for view in views]
        # Stereo has measured the ground better than sparse points can, of which there may be none.
        self._demand = replace(
            self._demand, ground=shared.calibration.ground, unsure=shared.calibration.unsure
        )
        tracker.steps = self._demand.recipe.steps
        tracker.has_finished(COARSE, self._assembly)

    def _train_blocks(self) -> None:
        assert self._shared
        run, tracker, tasks = self._run, self._tracker, {}
        coarse, projections, count = read_coarse(run.folder), projections_of(self._cameras), len(self._names)
        distance = self._shared.calibration.distance
        self._layout = layout = lay_out(run.folder, coarse, self._cameras, count, distance)
        gone = sorted(set(self._shared.photos) - {view.name for view in run.views})
        for number, name in enumerate(self._names):
            if is_finished(part_folder(run.folder, name)):
                tracker.has_finished(name, self._assembly)
                continue
            # A block that no photo shows keeps its coarse splats, and would pass for finished.
            if len(gone) > MOST_LOST * len(self._shared.photos):
                raise UserError(f"Too many photos have gone to train on: {listed(gone, 3)}.")
            is_framing = framing(projections, coarse.positions[layout.replaced_by(number, coarse)])
            views = [view for view, frames in zip(run.views, is_framing, strict=True) if frames]
            job = self._job(name, views, layout.cells[number].contains(run.capture.points, layout.margin))
            listener = tracker.listener(name, f"Block {name} of {count}")
            tasks[Task(partial(train_block, job, number, self._demand), listener)] = name
        del coarse
        run.observer.status(f"Training {self._demand.splats:,} splats in {count} blocks")
        for task in self._workers.run(list(tasks)):
            tracker.has_finished(tasks[task], self._assembly)
            with run.by_product(CHARTS):
                self._curves.save()

    def _job(self, name: str, views: Sequence[View], which_points: NDArray[np.bool_] | slice) -> Job:
        run, whole = self._run, self._run.capture
        points, colors = whole.points[which_points], whole.colors[which_points]
        capture = Capture(whole.path.absolute(), _absolute(views), points, colors, whole.origin)
        return Job(capture, self._settings, run.folder, name, run.device)

    def _assembly(self) -> Assembly:
        photo_size = max(max(camera.width, camera.height) for camera in self._cameras)
        folders = {number: part_folder(self._run.folder, name) for number, name in enumerate(self._names)}
        return Assembly(replace(read_coarse(self._run.folder), photo_size=photo_size), self._layout, folders)

    def _described(self, assembly: Assembly) -> Metrics:
        shared, costs = self._shared, assembly.costs
        costs = [shared.cost, *costs] if shared else []
        device = costs[-1].device if costs else self._tracker.device
        recipe = replace(self._demand.recipe, sh_rate=shared.sh_rate) if shared else self._demand.recipe
        return described(self._run, device) | {
            "blocks": len(self._names),
            "splat_steps": sum(cost.splat_steps for cost in costs),
            "loop_seconds": float(sum(cost.loop_seconds for cost in costs)),
            "vignette": assembly.vignette,
            "cutouts_are_empty": shared.calibration.meanings[:2] if shared else USUAL_EMPTY,
            "recipe": asdict(recipe),
        }


def _absolute(views: Sequence[View]) -> tuple[View, ...]:
    """Makes the views' paths absolute, since a worker has another working folder."""
    return tuple(
        replace(view, photo=view.photo and view.photo.absolute(), mask=view.mask and view.mask.absolute())
        for view in views
    )


class _Judges:
    """The scores and the verdict of a scene that may be too large to draw all at once."""

    def __init__(self, run: RunContext, assembly: Assembly, empty: Sequence[bool]) -> None:
        self._run, self._vignette, self._empty = run, assembly.vignette, empty
        self._width, self._background = run.record.settings.photo_width, run.record.settings.color or BLACK
        self._renderer = cache(lambda: AssemblyRenderer(assembly, open_backend(run.device)))

    def scores(self, views: Sequence[View]) -> Scores:
        draw = partial(self._renderer().render, background=self._background)
        return score_frames(
            draw, self._vignette, self._sorted(views), self._width, self._background, self._empty
        )

    def verdict(self) -> Verdict | None:
        def draw(camera: Camera) -> NDArray[np.float32]:
            frame = self._renderer().render(camera, self._background)
            frame[..., :3] = vignetted(frame, self._vignette)
            return frame.clip(0, 1)

        # Splats that are not anti-aliased swell when they are drawn small.
        width = (
            min(WIDTH, self._width or WIDTH) if self._run.record.settings.recipe().antialias else self._width
        )
        return judge(self._run, self._sorted(self._run.views), draw, width)

    def _sorted(self, views: Sequence[View]) -> list[View]:
        return sorted(views, key=lambda view: self._renderer().needed(view.camera))

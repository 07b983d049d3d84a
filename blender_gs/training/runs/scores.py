"""Scoring a run on its test photos: while it trains, or later from a splat file, in the same way."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import cast

from ...capture.capture import View, listed
from ...capture.frame_files import frame_paths, write_frame
from ...capture.photos import fitted_camera, load_layers
from ...capture.pose_check.check import read_checked_capture
from ...core.errors import UserError
from ...core.progress import SILENT, Observer
from ...core.threads import map_ahead
from ...formats.splat_files import read_splats
from ...raster.backends import open_backend
from ...raster.pipeline import BLACK, Colour
from ..scoring.evaluation import USUAL_EMPTY, Comparison, evaluate, mean
from ..scoring.lpips import open_lpips
from ..scoring.side_by_side import side_by_side
from ..scoring.wording import SEEN
from ..settings.run_settings import LEAST_WIDTH, RunSettings
from ..start.given_splats import aligned
from .context import RunContext
from .refined_cameras import as_refined
from .results import TestScores
from .run_folder import metrics_beside, run_of, settings_beside, splat_file


def score_file(
    splat_path: Path,
    capture_path: Path,
    *,
    from_run: Path | None = None,
    images: Path | None = None,
    width: int | None = None,
    background: Colour | None = None,
    mask_meaning: str = "auto",
    check_poses: bool | None = None,
    lpips: bool = False,
    output: Path | None = None,
    device: str = "auto",
    observer: Observer = SILENT,
) -> TestScores:
    """`splat_path` may also be a run's folder. `output` gets each photo beside its render.

    Splats that were edited or exported `from_run` are scored as if they still lay in it.
    """
    file = splat_file(splat_path, observer.note)
    trained = metrics_beside(file, from_run)
    check = settings_beside(file, from_run).check_poses if check_poses is None else check_poses
    capture = read_checked_capture(capture_path, images, observer, check=check)
    splats, views = aligned(read_splats(file, observer.note), capture.origin), capture.split()[1]
    views = as_refined(views, capture, run_of(file), from_run, observer)
    for note in capture.notes:
        observer.note(note)
    if trained.get("held_out") is False:
        observer.note(SEEN)
    if views and not width and trained.get("width", 0) not in {0, fitted_camera(views[0]).width}:
        observer.note(f"This run was trained, and scored, at --width {trained['width']}.")
    empty = trained.get("cutouts_are_empty", USUAL_EMPTY)
    if mask_meaning != "auto":
        empty = (mask_meaning == "empty", mask_meaning == "empty")
    background = background or RunSettings().changed({"background": trained.get("background")}).color
    backend, done = open_backend(device), 0
    pictures = frame_paths(output, [view.name for view in views]) if output else {}

    def finish(comparison: Comparison) -> None:
        nonlocal done
        if measure_lpips:
            comparison.scores["lpips"] = measure_lpips(comparison.render, comparison.photo)
        if pictures:
            write_frame(pictures[comparison.name], side_by_side(comparison).astype("f4", copy=False))
        observer.count("Scoring", done := done + 1, len(views))
        observer.raise_if_stopping()

    with open_lpips(backend.torch_device) if lpips else nullcontext() as measure_lpips:
        scores = evaluate(splats, views, backend, width, background or BLACK, empty, finish)
    result = cast("TestScores", asdict(scores))
    if lpips:
        result["lpips"] = mean(scores.per_view, "lpips")
    return result


def unreadable_photos(views: Sequence[View]) -> dict[str, UserError]:
    """Returns the error of each photo that cannot be read, by its name."""

    def problem(view: View) -> UserError | None:
        try:
            load_layers(view, LEAST_WIDTH)
        except UserError as error:
            return error
        return None

    return {view.name: error for view, error in zip(views, map_ahead(problem, views), strict=True) if error}


def scored[Result](run: RunContext, score: Callable[[Sequence[View]], Result]) -> Result | None:
    """The scores of the run's test photos, or None if there are none or the scoring fails."""
    with run.by_product("the scores"):
        return on_readable(score, run.test_views, run.observer)
    return None


def on_readable[Result](
    work: Callable[[Sequence[View]], Result], views: Sequence[View], observer: Observer | None = None
) -> Result | None:
    """Calls `work` with the views whose photos can be read, or returns None if none is left.

    `observer` is told of those left out.
    """
    try:
        return work(views) if views else None
    except UserError:
        if not (lost := unreadable_photos(views)):
            raise
    if observer:
        observer.note(f"The scores leave out the photos that cannot be read: {listed(list(lost))}.")
    return on_readable(work, [view for view in views if view.name not in lost], observer)

"""Scoring a splat file on a capture's test photos, in the way that the run which made it was scored."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...capture.frame_files import frame_paths, write_frame
from ...capture.photos import fitted_camera
from ...capture.reader import read_capture
from ...core.progress import SILENT, Observer
from ...formats.splat_files import read_splats
from ...raster.backends import open_backend
from ...raster.pipeline import BLACK, Colour
from ..scoring.evaluation import USUAL_EMPTY, Comparison, evaluate, mean
from ..scoring.lpips import open_lpips
from ..scoring.side_by_side import side_by_side
from ..scoring.wording import SEEN
from ..settings.run_settings import RunSettings
from ..start.given_splats import aligned
from .run_folder import last_model, metrics_beside


def score_file(
    splat_path: Path,
    capture_path: Path,
    *,
    images: Path | None = None,
    width: int | None = None,
    background: Colour | None = None,
    mask_meaning: str = "auto",
    lpips: bool = False,
    output: Path | None = None,
    device: str = "auto",
    observer: Observer = SILENT,
) -> dict[str, Any]:
    """`splat_path` may also be a run's folder. `output` gets each photo beside its render."""
    file = last_model(splat_path) or splat_path
    trained = metrics_beside(file)
    capture = read_capture(capture_path, images)
    splats, views = aligned(read_splats(file, observer.note), capture.origin), capture.split()[1]
    for note in capture.notes:
        observer.note(note)
    if trained.get("held_out") is False:
        observer.note(SEEN)
    if views and not width and trained.get("width", 0) not in {0, fitted_camera(views[0]).width}:
        observer.note(f"This run was trained, and scored, at --width {trained['width']}.")
    empty = trained.get("cutouts_are_empty", USUAL_EMPTY)
    if mask_meaning != "auto":
        empty = 2 * [mask_meaning == "empty"]
    background = background or RunSettings().changed({"background": trained.get("background")}).color
    backend, done = open_backend(device), 0
    pictures = frame_paths(output, [view.name for view in views]) if output else {}
    measure_lpips = open_lpips(backend.torch_device) if lpips else None

    def finish(comparison: Comparison) -> None:
        nonlocal done
        if measure_lpips:
            comparison.scores["lpips"] = measure_lpips(comparison.render, comparison.photo)
        if pictures:
            write_frame(pictures[comparison.name], side_by_side(comparison).astype("f4", copy=False))
        observer.count("Scoring", done := done + 1, len(views))
        observer.raise_if_stopping()

    scores = evaluate(splats, views, backend, width, background or BLACK, empty, finish)
    return asdict(scores) | ({"lpips": mean(scores.per_view, "lpips")} if lpips else {})

"""A run's folder, laid out as the reference trainer's so that its viewers and scripts open it."""

import json
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

from ...capture.capture import Capture
from ...core.errors import UserError
from ...core.files import write_text
from ...formats.pieces import SplatSource
from ...formats.ply import write_ply
from ...formats.refusals import check_not_lfs_pointer
from ..settings.recipe import Recipe
from ..settings.run_settings import MOST_BLOCKS, RUN_FIELDS, RunSettings
from .results import Metrics, TestScores

FORMAT_VERSION = 1
MODELS = "point_cloud/iteration_*/point_cloud.ply"
SETTINGS, CHECKPOINT, METRICS = "run_settings.json", "checkpoint.npz", "metrics.json"
PHOTOS = "photos.zip"  # the decoded photos, kept for as long as there is a checkpoint
STEREO = "stereo.npz"  # only release 0.1.0 wrote it
BLOCKS = "training_blocks"  # with a subfolder for the coarse model, and one for each block
BLOCK_PLAN = f"{BLOCKS}/plan.json"  # While it is there, the run is unfinished.
CAMERAS = "cameras.json"
UNFINISHED = "unfinished"  # the subfolder of a run that is to overwrite this one


class NotSaved(UserError):
    """A run has trained, but could not write its result."""


@dataclass(frozen=True)
class Record:
    """What a run was asked to do, and on what."""

    settings: RunSettings
    capture: Path
    cameras: str  # see `fingerprint`
    corrects_poses: bool = False  # the capture's files have a wrong convention
    finished_at: int = 0  # the step at which the run had finished, before it was asked for more steps


def fingerprint(capture: Capture) -> str:
    """Identifies a capture's cameras.

    It stays the same if the capture is moved or loses a photo's file, but not if it is solved again.
    """
    views = capture.views
    names = zlib.crc32("\n".join(view.name for view in views).encode(errors="replace"))
    spread = sum(float(abs(view.camera.position - views[0].camera.position).sum()) for view in views)
    return f"{len(views)} {names:08x} {spread:.4g}"


def save_record(folder: Path, record: Record) -> None:
    settings = record.settings
    content = {
        "capture": record.capture,
        "cameras": record.cameras,
        "corrects_poses": record.corrects_poses,
        "finished_at": record.finished_at,
        "settings": {name: getattr(settings, name) for name in RUN_FIELDS} | dict(settings.changes),
        "recipe": settings.base and asdict(settings.base),
    }
    _write(folder / SETTINGS, content)


def read_record(folder: Path) -> Record:
    content = _read(folder / SETTINGS)
    try:
        settings = RunSettings(base=content["recipe"] and Recipe.from_stored(content["recipe"]))
        return Record(
            settings.changed(content["settings"]),
            Path(content["capture"]),
            content["cameras"],
            bool(content.get("corrects_poses")),
            int(content.get("finished_at", 0)),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder / SETTINGS} is damaged: {error}.") from error


def can_resume(folder: Path) -> bool:
    """Whether a run has left work that it could go on from."""
    return _is_unfinished(folder) or (folder / STEREO).exists()


def _is_unfinished(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or (folder / BLOCK_PLAN).exists()


def last_saved(folder: Path) -> int:
    """The time of the run's latest checkpoint or finished block, or zero."""
    files = (*folder.glob(CHECKPOINT), *folder.glob(f"{BLOCKS}/*/*.npz"))
    return max((file.stat().st_mtime_ns for file in files), default=0)


def save_block_count(folder: Path, count: int) -> None:
    (folder / BLOCKS).mkdir(exist_ok=True)
    _write(folder / BLOCK_PLAN, {"blocks": count})


def read_block_count(folder: Path) -> int:
    """Returns the number of blocks, or zero unless the run is in the middle of a training in blocks."""
    if not (folder / BLOCK_PLAN).exists():
        return 0
    if not (isinstance(count := _read(folder / BLOCK_PLAN).get("blocks"), int) and 0 < count <= MOST_BLOCKS):
        raise UserError(f"{folder / BLOCK_PLAN} is damaged.")
    return count


def model_path(folder: Path, step: int) -> Path:
    return folder / MODELS.replace("*", f"{step:d}")


def splat_file(path: Path, note: Callable[[str], object]) -> Path:
    """The latest splats of the run in that folder, or the path itself if it is no run."""
    newest = newest_run(path)
    if newest != path and (_saved_steps(newest) or _is_unfinished(newest)) and _saved_steps(path):
        raise UserError(
            f"{path} holds two runs: {_latest_model(path)}, and an unfinished one in {newest} that is to "
            "overwrite it. Name one of those two, or finish the new run with --resume."
        )
    folder = newest if _saved_steps(newest) or _is_unfinished(newest) else path
    is_unfinished = _is_unfinished(folder)
    if not (file := _latest_model(folder)):
        if is_unfinished:
            raise UserError(f"The run in {folder} has not saved any splats yet. Finish it with --resume.")
        return path
    if is_unfinished:
        note(f"The run in {folder} is unfinished, so {file.parent.name} is not its result.")
    return file


def newest_run(folder: Path) -> Path:
    while (folder / UNFINISHED / SETTINGS).exists():
        folder /= UNFINISHED
    return folder


def run_of(splats: Path) -> Path | None:
    """The folder of the run that a splat file lies in, if it does."""
    return splats.absolute().parents[2] if splats.absolute().match(MODELS) else None


def _saved_steps(folder: Path) -> list[int]:
    names = (path.parent.name.removeprefix("iteration_") for path in folder.glob(MODELS))
    return [int(name) for name in names if name.isdecimal()]


def _latest_model(folder: Path) -> Path | None:
    """Returns the file of the run's result, or else of its highest step.

    They can differ if the run once went back or began again.
    """
    steps, result = _saved_steps(folder), None
    with suppress(UserError):  # Another trainer's metrics.json says nothing to us.
        result = finished_metrics(folder).get("steps")
    step = result if result in steps else max(steps, default=None)
    return None if step is None else model_path(folder, step)


def save_model(folder: Path, splats: SplatSource, step: int) -> None:
    path = model_path(folder, step)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        write_ply(path, splats)
    finally:
        with suppress(OSError):  # left empty, it would pass for the last model in the reference's scripts
            path.parent.rmdir()


def stopped_model(folder: Path) -> Path | None:
    """The splats that the run's last stop saved, unless the user has changed that file since."""
    with suppress(OSError, TypeError, UserError, ValueError):
        if (metrics := read_metrics(folder)).get("stopped"):
            file = model_path(folder, metrics.get("steps", -1))
            return file if file.stat().st_mtime_ns <= (folder / METRICS).stat().st_mtime_ns else None
    return None


def save_metrics(folder: Path, metrics: TestScores) -> None:
    _write(folder / METRICS, metrics)


def read_metrics(folder: Path) -> Metrics:
    """Returns the run's metrics, which are empty until it has been stopped or has finished."""
    return cast("Metrics", _read(folder / METRICS)) if (folder / METRICS).exists() else {}


def finished_metrics(folder: Path) -> Metrics:
    """Returns the run's metrics if it has finished, and otherwise empty ones."""
    metrics = Metrics() if _is_unfinished(folder) else read_metrics(folder)
    kinds = {"stopped": bool, "steps": int, "splats": int, "total_seconds": float}
    if metrics and not all(isinstance(metrics.get(name), kind) for name, kind in kinds.items()):
        raise UserError(f"{folder / METRICS} is damaged. Delete it, and the run resumes from its beginning.")
    return {} if metrics.get("stopped") else metrics


def cameras_beside(splats: Path) -> Path | None:
    """The cameras.json of the run that a splat file lies in, if it does."""
    folder = run_of(splats)
    return next(folder.glob(CAMERAS), None) if folder else None


def metrics_beside(splats: Path, from_run: Path | None = None) -> Metrics:
    """Returns the metrics of the run that a splat file comes from or else lies in, or empty ones."""
    with suppress(UserError):
        if folder := from_run or run_of(splats):
            return read_metrics(folder)
    return {}


def settings_beside(splats: Path, from_run: Path | None = None) -> RunSettings:
    """Returns the settings of the run that a splat file comes from or else lies in, or the defaults."""
    with suppress(UserError):
        if folder := from_run or run_of(splats):
            return read_record(folder).settings
    return RunSettings()


def _write(path: Path, content: Mapping[str, object]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1, default=str) + "\n")


def _read(path: Path) -> dict[str, Any]:
    try:
        check_not_lfs_pointer(path)
        content = dict(json.loads(path.read_bytes()))
    except (OSError, RecursionError, TypeError, ValueError) as error:
        raise UserError(f"Cannot read {path}: {error}.") from error
    if content.pop("format_version", None) != FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer blender-gs, or by another program.")
    return content

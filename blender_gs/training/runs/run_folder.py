"""A run's folder, laid out as the reference trainer's so that its viewers and scripts open it."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...capture.capture import Capture
from ...core.errors import UserError
from ...core.files import write_text
from ...core.splats import Splats
from ...formats.ply import write_ply
from ...formats.refusals import check_not_lfs_pointer
from ..settings.recipe import Recipe
from ..settings.run_settings import RUN_FIELDS, RunSettings

FORMAT_VERSION = 1
MODELS = "point_cloud/iteration_*/point_cloud.ply"
SETTINGS, CHECKPOINT, METRICS = "run_settings.json", "checkpoint.npz", "metrics.json"
PHOTOS = "photos.zip"  # decoded, for as long as there is a checkpoint
STEREO = "stereo.npz"  # only release 0.1.0 wrote it


class NotSaved(UserError):
    """A run has trained, but could not write its result."""


@dataclass(frozen=True)
class Record:
    """What a run was asked to do, and on what."""

    settings: RunSettings
    capture: Path
    cameras: str  # see `fingerprint`


def fingerprint(capture: Capture) -> str:
    """The same for a capture that was moved or has lost a photo, but not for one solved anew."""
    views = capture.views
    names = zlib.crc32("\n".join(view.name for view in views).encode(errors="replace"))
    spread = sum(float(abs(view.camera.position - views[0].camera.position).sum()) for view in views)
    return f"{len(views)} {names:08x} {spread:.4g}"


def save_record(folder: Path, record: Record) -> None:
    settings = record.settings
    content = {
        "capture": record.capture,
        "cameras": record.cameras,
        "settings": {name: getattr(settings, name) for name in RUN_FIELDS} | dict(settings.changes),
        "recipe": settings.base and asdict(settings.base),
    }
    _write(folder / SETTINGS, content)


def read_record(folder: Path) -> Record:
    content = _read(folder / SETTINGS)
    try:
        settings = RunSettings(base=content["recipe"] and Recipe.from_stored(content["recipe"]))
        return Record(settings.changed(content["settings"]), Path(content["capture"]), content["cameras"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{folder / SETTINGS} is damaged: {error}.") from error


def can_resume(folder: Path) -> bool:
    """Whether a run has left work that it could go on from."""
    return (folder / CHECKPOINT).exists() or (folder / STEREO).exists()


def model_path(folder: Path, step: int) -> Path:
    return folder / MODELS.replace("*", f"{step:d}")


def last_model(folder: Path) -> Path | None:
    steps = (path.parent.name.removeprefix("iteration_") for path in folder.glob(MODELS))
    step = max((int(text) for text in steps if text.isdecimal()), default=None)
    return None if step is None else model_path(folder, step)


def save_model(folder: Path, splats: Splats, step: int) -> None:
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


def save_metrics(folder: Path, metrics: Mapping[str, Any]) -> None:
    _write(folder / METRICS, metrics)


def read_metrics(folder: Path) -> dict[str, Any]:
    """Empty until the run has been stopped or has finished."""
    return _read(folder / METRICS) if (folder / METRICS).exists() else {}


def finished_metrics(folder: Path) -> dict[str, Any]:
    """Empty unless the run has come to its end."""
    metrics = {} if (folder / CHECKPOINT).exists() else read_metrics(folder)
    kinds = {"stopped": bool, "steps": int, "splats": int, "total_seconds": float}
    if metrics and not all(isinstance(metrics.get(name), kind) for name, kind in kinds.items()):
        raise UserError(f"{folder / METRICS} is damaged. Delete it, and the run resumes from its beginning.")
    return {} if metrics.get("stopped") else metrics


def metrics_beside(splats: Path) -> dict[str, Any]:
    """Those of the run that a splat file lies in, if it does."""
    with suppress(UserError):
        if splats.absolute().match(MODELS):
            return read_metrics(splats.absolute().parents[2])
    return {}


def _write(path: Path, content: Mapping[str, Any]) -> None:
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

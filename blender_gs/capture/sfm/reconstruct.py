"""From photos and videos to a COLMAP capture."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pycolmap

from ...core.errors import UserError
from ..capture import listed
from . import features, mapping, matching
from .sources import Sources, gather
from .staging import Shot, stage
from .watcher import Watcher

LEAST_PHOTOS = 3
MOST_PHOTOS = 20_000
FEW = 0.8  # of the photos placed
FEW_FEATURES = 300
TURNING_ONLY = {"PANORAMIC", "PLANAR_OR_PANORAMIC", "WATERMARK"}  # what pycolmap makes of such a pair


@dataclass(frozen=True)
class Outcome:
    images: int
    placed: int
    points: int
    error_pixels: float  # the mean distance of a point's projection from where it was seen
    seconds: float


def reconstruct(paths: Sequence[Path], output: Path, watcher: Watcher | None = None) -> Outcome:
    """Writes `output`'s images and sparse/0. After an error or a stop, it is as it was."""
    started, watcher, output = time.perf_counter(), watcher or Watcher(), output.absolute()
    sources = gather(paths)
    copy = not _lie_in(sources, output / "images")
    for name in ("sparse", *(("images",) if copy else ())):
        if (output / name).is_file() or any((output / name).glob("*")):
            raise UserError(f"{output / name} exists already. Choose a new folder for the capture.")
    _check_count(len(sources.photos), paths, can_grow=bool(sources.videos))
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL  # it would write each step to the terminal
    with _draft(output) as (capture, work):
        shots = stage(sources, capture, work, watcher, copy=copy)
        _check_count(len(shots), paths, can_grow=False)
        database_path = work / "database.db"
        features.extract(shots, (capture if copy else output) / "images", work, database_path, watcher)
        with pycolmap.Database.open(database_path) as database:
            matching.match(database, len(shots), watcher)
        models = mapping.solve(len(shots), work, database_path, watcher)
        placed = set(models[0].reg_image_ids()) if models else set()
        left = [shot.name for key, shot in enumerate(shots, start=1) if key not in placed]
        if len(placed) < max(FEW * len(shots), LEAST_PHOTOS):
            with pycolmap.Database.open(database_path) as database:
                advice = _advice(database, shots, models)
            message = f"Only {len(placed)} of {len(shots)} photos were placed. {advice}"
            if len(placed) < LEAST_PHOTOS:
                raise UserError(message)
            watcher.note(message)
        if left:
            watcher.note(f"Not placed: {listed(left)}")
        mapping.write_model(models[0], shots, capture / "sparse" / "0")
    error = models[0].compute_mean_reprojection_error()
    return Outcome(len(shots), len(placed), models[0].num_points3D(), error, time.perf_counter() - started)


def _lie_in(sources: Sources, images: Path) -> bool:
    """Whether the photos are the capture's own already."""
    photos = sources.photos.items()
    return not sources.videos and all((images / name).resolve() == path.resolve() for name, path in photos)


def _check_count(count: int, paths: Sequence[Path], *, can_grow: bool) -> None:
    source = listed([str(path) for path in paths], 3)
    if count > MOST_PHOTOS:
        raise UserError(
            f"{source} has {count:,} photos, and {MOST_PHOTOS:,} is the most. Choose one scene's."
        )
    if count < LEAST_PHOTOS and not can_grow:
        raise UserError(
            f"{source} gives {count} distinct pictures, and a scene takes at least {LEAST_PHOTOS}. "
            "Walk round the subject, and choose the whole folder or video."
        )


@contextmanager
def _draft(output: Path) -> Iterator[tuple[Path, Path]]:
    """A folder whose content moves into `output` if all goes well, and one for scratch."""
    is_new = not output.exists()
    try:
        output.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-", dir=output, ignore_cleanup_errors=True) as folder:
            capture = Path(folder, "capture")
            yield capture, Path(folder, "work")
            for name in ("images", "masks", "sparse"):
                with suppress(OSError):
                    (output / name).rmdir()
                # Masks that are there already are the ones that were copied.
                if (capture / name).exists() and not (output / name).exists():
                    shutil.move(capture / name, output / name)
    except OSError as error:
        raise UserError(f"Cannot write the capture {output}: {error.strerror or error}.") from error
    finally:
        if is_new:
            with suppress(OSError):
                output.rmdir()


def _advice(database: Any, shots: Sequence[Shot], models: Sequence[Any]) -> str:
    """What to shoot differently, by what went wrong."""
    counts = [database.num_keypoints_for_image(key) for key in range(1, len(shots) + 1)]
    geometries = database.read_two_view_geometries()[1]
    kinds = [
        pycolmap.TwoViewGeometryConfiguration(each.config).name
        for each in geometries
        if len(each.inlier_matches)
    ]
    if np.percentile(counts, 25) < FEW_FEATURES:
        return (
            "Many show too little detail. Keep furniture, the floor or other texture in view beside plain "
            "walls and sky, add light, and move slowly to avoid blur."
        )
    if len(kinds) >= len(shots) - 1 and np.mean([kind in TURNING_ONLY for kind in kinds]) > 0.7:
        return "The camera turns on the spot, or sees one flat surface. Step sideways between pictures."
    groups = [model.num_reg_images() for model in models]
    parts = (
        f"They fall into groups of {listed([str(size) for size in groups], 5)}. " if len(groups) > 1 else ""
    )
    return (
        f"{parts}Too few overlap. Let each picture share two thirds of its view with the last, "
        "take corners and doorways in small steps, and keep the scene still."
    )

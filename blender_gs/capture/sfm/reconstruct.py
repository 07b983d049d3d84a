"""From photos and videos to a COLMAP capture."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pycolmap

from ...core.errors import UserError
from ..capture import listed
from ..finder import Finder
from . import features, mapping, matching
from .advice import advice
from .sources import Sources, gather
from .staging import DATABASE, Shot, stage
from .watcher import Watcher

LEAST_PHOTOS = 3
MOST_PHOTOS = 20_000
FEW = 0.8  # of the photos placed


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
        # On Windows, pycolmap opens no database whose path has a letter from outside the code page.
        with chdir(work):
            model = _solve(shots, watcher)
        mapping.write_model(model, shots, capture / "sparse" / "0")
    error, seconds = model.compute_mean_reprojection_error(), time.perf_counter() - started
    return Outcome(len(shots), model.num_reg_images(), model.num_points3D(), error, seconds)


def _solve(shots: Sequence[Shot], watcher: Watcher) -> Any:
    """The largest model of the working copies, which lie in the current folder."""
    features.extract(shots, watcher)
    with pycolmap.Database.open(DATABASE) as database:
        matching.match(database, len(shots), watcher)
    models = mapping.solve(len(shots), watcher)
    placed = set(models[0].reg_image_ids()) if models else set()
    if len(placed) < max(FEW * len(shots), LEAST_PHOTOS):
        with pycolmap.Database.open(DATABASE) as database:
            message = f"Only {len(placed)} of {len(shots)} photos were placed. {advice(database, models)}"
        if len(placed) < LEAST_PHOTOS:
            raise UserError(message)
        watcher.note(message)
    if left := [shot.name for key, shot in enumerate(shots, start=1) if key not in placed]:
        watcher.note(f"Not placed: {listed(left)}")
    return models[0]


def _lie_in(sources: Sources, images: Path) -> bool:
    """Whether the photos are the capture's own already."""
    finder = Finder()
    pairs = ((finder.file(images, name), path) for name, path in sources.photos.items())
    return not sources.videos and all(own and own.samefile(path) for own, path in pairs)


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

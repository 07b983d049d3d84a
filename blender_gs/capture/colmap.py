"""Reading a COLMAP project: the model that fits its photos best."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from ..formats.ply import read_point_cloud
from .capture import Capture, View, assemble_capture
from .colmap_files import ModelFiles, Points, read_points, read_views
from .finder import PHOTO_FOLDER, Finder
from .pairing import PhotoFolder, choose_folder, pair_up


@dataclass(frozen=True)
class _Reading:
    files: ModelFiles
    views: list[View]
    homes: list[Path]  # the folders from the model's up to the project's
    photos: PhotoFolder
    notes: list[str]

    @property
    def folder(self) -> Path:
        return self.files.cameras.parent

    def merit(self, chosen: Path) -> tuple[object, ...]:
        is_undistorted = not any(view.lens for view in self.views)
        fit = self.photos.fit
        return (
            fit > 0,
            self.folder.is_relative_to(chosen),
            self.photos.count,
            len(self.views),
            fit,
            is_undistorted,  # where both fit, the photos beside an undistorted model are undistorted
        )


def read_colmap(
    root: Path, chosen: Path, models: Sequence[tuple[Path, Path, Path | None]], photos: Path | None
) -> Capture:
    """Of the models under `root`, those under `chosen` come first. Each is its three files."""
    finder, readings, notes = Finder(), [], []
    models_files = [ModelFiles(*files) for files in models]
    # A damaged model may be the one that the user wants, unless they chose another.
    for files in models_files:
        try:
            readings.append(_read_views(files, root, photos, finder))
        except UserError:
            if files.cameras.is_relative_to(chosen):
                raise
    best = max(readings, key=lambda reading: reading.merit(chosen))
    if len(readings) > 1:
        notes.append(_why(best, readings, chosen))
    if best.photos.count and not (
        photos or best.photos.path in best.homes or PHOTO_FOLDER.fullmatch(best.photos.path.name)
    ):
        notes.append(f"The photos were taken from {best.photos.path}")
    with ThreadPoolExecutor(1) as helper:
        points = helper.submit(_read_points, best.files, finder, best.notes)
        views = pair_up(best.views, best.photos.photos, best.homes)
    return assemble_capture(root, views, *points.result(), notes=notes + best.notes, model=best.folder)


def _read_views(files: ModelFiles, root: Path, photos: Path | None, finder: Finder) -> _Reading:
    notes: list[str] = []
    views = read_views(files, notes)
    homes = [folder for folder in files.cameras.parents if folder.is_relative_to(root)]
    return _Reading(files, views, homes, choose_folder(views, homes, photos, finder), notes)


def _read_points(files: ModelFiles, finder: Finder, notes: list[str]) -> Points:
    points: Points = np.empty((0, 3)), np.empty((0, 3), np.uint8)
    if files.points:
        points = read_points(files.points, notes)
    # Converters for laser scanners and phones leave the points in a PLY alone.
    if not len(points[0]) and (cloud := finder.child(files.cameras.parent, "points3D.ply")):
        return read_point_cloud(cloud)
    if not len(points[0]):
        absent = (
            f"{files.points} holds no points" if files.points else f"{files.cameras.parent} has no points3D"
        )
        notes.append(f"{absent}. Training does without; if there should be some, export the model again.")
    return points


def _why(best: _Reading, readings: Sequence[_Reading], chosen: Path) -> str:
    others = [reading for reading in readings if reading is not best]
    largest = max(others, key=lambda reading: len(reading.views))
    count, said = len(best.views), f"Of {len(readings)} models,"
    if count > len(largest.views):
        return f"{said} the largest was read, with {count} photos: {best.folder}"
    if best.folder.is_relative_to(chosen) and not largest.folder.is_relative_to(chosen):
        return (
            f"{said} the chosen one was read, with {count} photos. {largest.folder} has {len(largest.views)}."
        )
    return f"{said} the one that fits the photos best was read: {best.folder}"

"""Reading a COLMAP project: the model that fits its photos best."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from ..core.reshape import rigid_part
from ..formats.ply import read_point_cloud
from ..formats.ply_file import PlyFile
from ..formats.refusals import reading as reading_file
from .capture import NO_POINTS, Capture, Points, View, assemble_capture, listed
from .colmap_files import ModelFiles, read_points, read_views
from .finder import Finder, without_photo_suffix
from .leftovers import loose_points, unused_notes
from .pairing import PhotoFolder, choose_folder, pair_up
from .repairs import on_calibrated_grids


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
    """Reads the best model under `root`, preferring those under `chosen`.

    Each is given as its three files.
    """
    finder, readings, notes = Finder(), [], []
    models_files = [ModelFiles(*files) for files in models]
    # A damaged model may be the one that the user wants, unless they chose another.
    for files in models_files:
        try:
            readings.append(_read_views(files, root, photos, finder))
        except UserError:
            if files.cameras.is_relative_to(chosen):
                raise
            notes.append(f"The model in {files.cameras.parent} is damaged, and was not used.")
    best = max(readings, key=lambda reading: reading.merit(chosen))
    if len(readings) > 1:
        others = [str(each.folder.relative_to(root)) for each in readings if each is not best]
        notes.append(f"{_why(best, readings, chosen).rstrip('.')}. Not used: {listed(others)}")
    notes += [*([] if photos else best.photos.notes(best.homes)), *best.notes]
    points, cloud = _read_points(best, finder, notes)
    views = pair_up(best.views, best.photos.photos, best.homes, points, notes)
    read = [cloud, *(path for each in readings for path in vars(each.files).values())]
    notes += unused_notes(root, views, read)
    return assemble_capture(root, views, *points, notes=notes, model=best.folder)


def points_for(views: Sequence[View], model: tuple[Path, Path, Path | None]) -> Points:
    """Returns the model's points in the coordinates of `views`, if those match its cameras up to a
    similarity.
    """
    files = ModelFiles(*model)
    theirs = {without_photo_suffix(Path(view.name).name): view.camera for view in read_views(files, [])}
    named = ((view.camera, theirs.get(without_photo_suffix(Path(view.name).name))) for view in views)
    poses = np.array([(ours.camera_to_world, other.camera_to_world) for ours, other in named if other])
    if len(poses) < 3 or not files.points:
        return NO_POINTS
    turn = rigid_part((poses[:, 0, :3, :3] @ poses[:, 1, :3, :3].mT).mean(axis=0))
    middles = poses[:, :, :3, 3].mean(axis=0)
    wanted, given = (poses[:, :, :3, 3] - middles).swapaxes(0, 1)
    linear = turn * np.linalg.norm(wanted) / max(float(np.linalg.norm(given)), 1e-30)
    if not np.linalg.norm(given @ linear.T - wanted) < 0.01 * np.linalg.norm(wanted):
        return NO_POINTS
    positions, colors = read_points(files.points, [])
    return (positions - middles[1]) @ linear.T + middles[0], colors


def _read_views(files: ModelFiles, root: Path, photos: Path | None, finder: Finder) -> _Reading:
    notes: list[str] = []
    views = on_calibrated_grids(read_views(files, notes), notes)
    homes = [folder for folder in files.cameras.parents if folder.is_relative_to(root)]
    folder = choose_folder(
        [view.name for view in views], lambda index, _: views[index], homes, photos, finder
    )
    return _Reading(files, views, homes, folder, notes)


def _read_points(reading: _Reading, finder: Finder, notes: list[str]) -> tuple[Points, Path | None]:
    """The points, and the PLY that holds them, if one does."""
    files, cloud = reading.files, finder.child(reading.folder, "points3D.ply")
    points = read_points(files.points, notes) if files.points else NO_POINTS
    if len(points[0]):  # The reference trainer leaves a copy of them in that PLY.
        return points, cloud if cloud and _vertex_count(cloud) == len(points[0]) else None
    if cloud:  # Converters for laser scanners and phones write the points only there.
        return read_point_cloud(cloud), cloud
    points, cloud = loose_points(reading.homes, reading.views, notes)
    if not cloud:
        absent = f"{files.points} holds no points" if files.points else f"{reading.folder} has no points3D"
        notes.append(f"{absent}. Training does without; if there should be some, export the model again.")
    return points, cloud


def _vertex_count(path: Path) -> int | None:
    with suppress(UserError), reading_file(path, "PLY"):
        return PlyFile(path).counts.get("vertex")
    return None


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

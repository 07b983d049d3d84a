"""The public Python API, which docs/reference/python.md describes. Other modules may change in any release.

Importing it loads numpy and Pillow. Larger libraries, such as pycolmap, load when a function needs them.
"""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .capture import photos
from .capture.capture import Capture, View
from .core import splats as _splats
from .core.camera import Camera
from .core.errors import DeviceFailure, UserError
from .core.progress import Observer, Progress
from .core.reshape import transformed
from .core.splats import Splats
from .editing import ranking
from .editing.floaters import find_floaters
from .film.stills import SplatRenderer
from .formats import cameras_json, splat_files
from .framing.presentation import orbiting
from .meshing.mesh import DEFAULT_FACES, DEFAULT_TEXTURE_SIZE, Mesh
from .raster.backends import open_backend
from .training.runs.results import TestScores, TrainResult
from .training.runs.run_folder import splat_file
from .training.settings import setting_values
from .training.settings.run_settings import RunSettings

__all__ = [
    "Camera",
    "Capture",
    "Mesh",
    "SplatRenderer",
    "Splats",
    "UserError",
    "View",
    "evaluate",
    "find_floaters",
    "joined",
    "load_photo",
    "make_mesh",
    "read_cameras",
    "read_capture",
    "read_splats",
    "reconstruct",
    "reduced",
    "train",
    "transformed",
    "write_mesh",
    "write_splats",
]

type _Place = str | os.PathLike[str]
type _OnProgress = Callable[[str, int, int], object]

_log = logging.getLogger("blender_gs")
_path = setting_values.path


class _Listener(Observer):
    def __init__(self, progress: _OnProgress | None) -> None:
        self._progress = progress

    def status(self, message: str) -> None:
        _log.info(message)

    def note(self, message: str) -> None:
        _log.warning(message)

    def progress(self, progress: Progress) -> None:
        self.count("Training", progress.step, progress.steps)

    def count(self, what: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(what, done, total)


def read_splats(path: _Place) -> Splats:
    """A splat file of any format, or the last splats of a run's folder."""
    return splat_files.read_splats(splat_file(_path(path), _log.warning), _log.warning)


def write_splats(path: _Place, splats: Splats, *, keep_origin: bool = False) -> None:
    """Writes the format that the name's ending stands for. A failure leaves an older file whole.

    A geo-referenced `origin` tells where the scene is, so it is written only with `keep_origin`.
    """
    splat_files.write_splats(_path(path), splats, _log.warning, keep_origin=keep_origin, present=orbiting)


def read_cameras(path: _Place) -> dict[str, Camera]:
    """Reads the cameras of a cameras.json, by image name."""
    return cameras_json.read_cameras(_path(path))


def read_capture(path: _Place, *, images: _Place | None = None, check_poses: bool = True) -> Capture:
    """A COLMAP project or a transforms.json. `images` is the photos' folder, if they lie elsewhere."""
    from .capture.pose_check.check import read_checked_capture

    folder = None if images is None else _path(images)
    capture = read_checked_capture(_path(path), folder, _Listener(None), check=check_poses)
    for note in capture.notes:
        _log.warning(note)
    return capture


def load_photo(view: View, *, width: int | None = None) -> tuple[Camera, NDArray[np.uint8]]:
    """Returns a pinhole camera and the photo that matches it, undistorted and in sRGB as training sees it."""
    return photos.load_photo(view, width)


def joined(parts: Sequence[Splats]) -> Splats:
    """Joins splats into one model, at the highest SH degree.

    The origin and other metadata are the largest part's.
    """
    if not parts:
        raise UserError("There are no splats to join.")
    origin = max(parts, key=len).origin
    shifted = [
        replace(part, positions=(part.positions + (part.origin - origin)).astype(np.float32), origin=origin)
        for part in parts
    ]
    return _splats.joined(shifted)


def reduced(
    splats: Splats,
    count: int,
    *,
    cameras: Iterable[Camera] | Mapping[str, Camera] | None = None,
    device: str = "auto",
) -> Splats:
    """Returns at most `count` splats that look nearly the same from these cameras, or from all round without
    any.
    """
    if count < 1:
        raise UserError(f"Cannot reduce to {count} splats: keep at least one.")
    return ranking.reduced(splats, count, _listed(cameras), open_backend(device))


def make_mesh(
    splats: Splats,
    *,
    cameras: Iterable[Camera] | Mapping[str, Camera] | None = None,
    faces: int = DEFAULT_FACES,
    texture_size: int = DEFAULT_TEXTURE_SIZE,
    watertight: bool = False,
    device: str = "auto",
    progress: _OnProgress | None = None,
) -> Mesh:
    """Makes a textured mesh of the surfaces that these cameras see.

    With no cameras, likely views are guessed.
    """
    from .meshing.make_mesh import make_mesh

    return make_mesh(
        splats,
        _listed(cameras),
        open_backend(device),
        faces=faces,
        texture_size=texture_size,
        watertight=watertight,
        observer=_Listener(progress),
    )


def write_mesh(path: _Place, mesh: Mesh) -> None:
    """Writes a .glb, .obj, .stl or .npz, chosen by the name's ending."""
    from .meshing.mesh_files import write_mesh

    write_mesh(_path(path), mesh)


def _listed(cameras: Iterable[Camera] | Mapping[str, Camera] | None) -> list[Camera]:
    return list(cameras.values() if isinstance(cameras, Mapping) else cameras or ())


def reconstruct(
    sources: _Place | Sequence[_Place], output: _Place, *, progress: _OnProgress | None = None
) -> dict[str, Any]:
    """Makes a COLMAP capture of folders, photos or videos."""
    from .capture.sfm import reconstruct as sfm

    paths = [_path(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    folder = _path(output).absolute()
    outcome = sfm.reconstruct(paths, folder, _Listener(progress))
    return {**asdict(outcome), "path": str(folder)}


def train(
    capture: _Place,
    output: _Place,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    cluster: str | None = None,
    progress: _OnProgress | None = None,
    **settings: Any,
) -> TrainResult:
    """As `blender-gs train`, whose options are the `settings`. Gives the metrics, `run` and `ply`."""
    from .training.runs.run import train_capture

    try:
        return train_capture(
            _path(capture),
            _path(output),
            None,
            resume=resume,
            overwrite=overwrite,
            device=device,
            cluster=cluster,
            observer=_Listener(progress),
            **settings,
        )
    except DeviceFailure as failure:  # The command starts a new process, but this one is the caller's.
        advice = "The run keeps its last checkpoint: call train with resume=True in a new process."
        raise DeviceFailure(f"{failure} {advice}") from failure


def evaluate(
    splats: _Place,
    capture: _Place,
    *,
    images: _Place | None = None,
    width: int | None = None,
    device: str = "auto",
    progress: _OnProgress | None = None,
) -> TestScores:
    """As `blender-gs eval`, for a splat file or a run's folder. Gives `psnr`, `ssim` and `per_view`."""
    from .training.runs.scores import score_file

    given = RunSettings().changed({"images": images, "width": width})
    return score_file(
        _path(splats),
        _path(capture),
        images=given.images,
        width=given.width,
        device=device,
        observer=_Listener(progress),
    )

"""transforms.json, as nerfstudio, Instant-NGP, phone apps and the NeRF synthetic scenes write it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.checks import check_camera
from ..core.errors import UserError
from ..formats.names import folded
from ..formats.ply import read_point_cloud
from ..formats.refusals import parsing
from .capture import Capture, Lens, Points, View, assemble_capture, listed
from .finder import SPLIT_FOLDER, Finder, Model, without_photo_suffix
from .leftovers import loose_points, unused_notes
from .lens import PANORAMA
from .pairing import ENOUGH, choose_folder, find_masks, pair_up
from .phone_apps import phone_frames
from .photo_file import opened
from .repairs import on_calibrated_grids, unsolved, unsolved_note

type Frame = Mapping[str, Any]  # one of the file's frames, with the settings that all of them share

KIND = "transforms.json"
FLIP_Y_Z = np.diag([1.0, -1.0, -1.0, 1.0])  # the file's cameras look down -z, with y up
PINHOLE_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
COEFFICIENTS = ("k1", "k2", "k3", "k4", "p1", "p2")  # in the order of nerfstudio's distortion_params
FLAGGED_MODELS = {"is_fisheye": "OPENCV_FISHEYE", "latlong": PANORAMA}  # Instant-NGP's


def read_transforms(path: Path, photos: Path | None = None, models: Sequence[Model] = ()) -> Capture:
    """`models` are COLMAP's beside it. One of them may have the points that it lacks."""
    finder, notes, folder = Finder(), list[str](), path.parent
    if path.name.lower() in {"transforms_test.json", "transforms_val.json"}:
        path = finder.child(folder, "transforms_train.json") or path
    with parsing(path, KIND) as content:
        views = _views(path, content, photos, notes)
        test_names = _named(views, content.get("test_filenames") or content.get("val_filenames") or ())
        points, read = _points(folder, content.get("ply_file_path"), views, models, notes)
    test_path = finder.child(folder, "transforms_test.json")
    if path.name.lower() == "transforms_train.json" and test_path:
        with parsing(test_path, KIND) as content:
            any_photo = next((view.photo for view in views if view.photo), None)
            test_views = _views(test_path, content, photos, notes, any_photo)
        # BlenderNeRF lists test cameras that it never rendered.
        if any(view.photo for view in test_views):
            test_names, read = {view.name for view in test_views}, [*read, test_path]
            views = list({view.name: view for view in views + test_views}.values())
    return _capture(path, views, points, test_names, notes, read)


def read_phone_export(path: Path, photos: Path | None = None) -> Capture:
    """`path` is what `phone_export` found."""
    notes, frames = list[str](), phone_frames(path)
    try:
        views = _views(path, {"frames": frames}, photos, notes)
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is not a valid capture: {error}. Copy or export it again.") from error
    points, read = _points(path.parent, None, views, (), notes)
    return _capture(path, views, points, set(), notes, read)


def _capture(
    path: Path, views: list[View], points: Points, test_names: set[str], notes: list[str], read: list[Path]
) -> Capture:
    """Pairs the views with their photos, and assembles the capture.

    `read` lists the other files that were used.
    """
    folder = path.parent
    views = pair_up(views, [view.photo for view in views], [folder], points, notes)
    notes += unused_notes(folder, views, [path, *read])
    return assemble_capture(folder, views, *points, test_names, notes, path)


def _slashed(file_path: str) -> str:
    return str(PurePosixPath(file_path.strip().replace("\\", "/")))


def _name(file_path: str) -> str:
    return re.sub("^images/", "", _slashed(file_path), flags=re.IGNORECASE)


def _named(views: Iterable[View], files: Iterable[str]) -> set[str]:
    """The photos that a list names, in any letter case and with any extension or none."""
    stems = {without_photo_suffix(folded(_name(file))) for file in files}
    return {view.name for view in views if without_photo_suffix(folded(view.name)) in stems}


def _views(
    path: Path, content: dict[str, Any], folder: Path | None, notes: list[str], any_photo: Path | None = None
) -> list[View]:
    if not isinstance(content, dict):
        raise TypeError("it holds no object with frames")
    finder, home = Finder(), path.parent
    frames = [_given(content) | _given(frame) for frame in content["frames"]]
    # A phone that loses its tracking writes frames without a pose.
    lost = [_name(frame["file_path"]) for frame in frames if _pose(frame) is None]
    if lost and len(lost) == len(frames):
        raise ValueError("no frame has a transform_matrix of finite numbers")
    frames = [frame for frame in frames if _pose(frame) is not None]
    photos = _photos(frames, home, folder, finder, notes)
    any_photo = next(filter(None, photos), any_photo)  # Its size stands in for a missing one's.
    views = []
    for frame, photo in zip(frames, photos, strict=True):
        mask = finder.file(home, _slashed(frame["mask_path"])) if frame.get("mask_path") else None
        views.append(replace(_frame_view(frame, photo or any_photo), photo=photo, mask=mask))
    named = (view for view, frame in zip(views, frames, strict=True) if frame.get("mask_path"))
    if lacking := [view for view in named if view.photo and not view.mask]:
        masks = find_masks(lacking, [home])  # Smaller copies may be there.
        if names := [view.name for view, mask in zip(lacking, masks, strict=True) if not mask]:
            notes.append(
                f"The masks that {path} names were not found for {len(names)} photos, "
                f"which are used whole: {listed(names)}"
            )
    stand_ins = unsolved(views)
    if lost := [*lost, *sorted(stand_ins)]:
        notes.append(unsolved_note(lost))
    return on_calibrated_grids([view for view in views if view.name not in stand_ins], notes)


def _photos(
    frames: Sequence[Frame], home: Path, given: Path | None, finder: Finder, notes: list[str]
) -> list[Path | None]:
    """Where the frames say, or else wherever they are found."""
    stated = [None if given else finder.file(home, _slashed(frame["file_path"])) for frame in frames]
    if len(list(filter(None, stated))) >= ENOUGH * len(frames):
        return stated
    names = [_name(frame["file_path"]) for frame in frames]
    folder = choose_folder(
        names, lambda index, photo: _frame_view(frames[index], photo), [home], given, finder
    )
    # nerfstudio's smaller downloads have only images_2 and the like. A focal length in pixels needs the
    # full size, or a principal point that tells it.
    needs_size = any("fl_x" in frame and not frame.keys() & {"w", "cx"} for frame in frames)
    if needs_size and not given and re.search(r"_\d+$", folder.path.name):
        return stated

    def is_of_another_split(name: str, photo: Path) -> bool:
        """train/r_0 and test/r_0 are different photos."""
        splits = {Path(name).parent.name.lower(), photo.parent.name.lower()}
        return len(splits) == 2 and all(map(SPLIT_FOLDER.fullmatch, splits))

    found = [
        photo if photo and not is_of_another_split(name, photo) else None
        for name, photo in zip(names, folder.photos, strict=True)
    ]
    if len(list(filter(None, found))) <= len(list(filter(None, stated))):
        return stated
    notes += [] if given else folder.notes([home])
    return found


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None and value != ""}


def _pose(frame: Frame) -> NDArray[np.float64] | None:
    """From the camera to the world. None if the frame has none, or one of zeros."""
    matrix = np.array(frame.get("transform_matrix", np.nan), np.float64)
    if not np.isfinite(matrix).all():
        return None
    matrix = matrix.reshape(-1, 4)
    if len(matrix) == 4 and matrix[3, :3].any() and not matrix[:3, 3].any():  # ARKit lists it by columns.
        matrix = matrix.T
    return np.vstack([matrix[:3], (0, 0, 0, 1)]) if matrix[:3, :3].any() else None


def _points(
    folder: Path, name: str | None, views: Sequence[View], models: Sequence[Model], notes: list[str]
) -> tuple[Points, list[Path]]:
    """The points, and the files that they came from."""
    if name and (cloud := Finder().file(folder, _slashed(name), {".ply"})):
        return read_point_cloud(cloud), [cloud]
    if name:
        notes.append(f"The points, {folder / name}, were not found.")
    for model in models if find_spec("pycolmap") else ():
        from .colmap import points_for

        with suppress(UserError):  # A damaged model is named as unused.
            if len((points := points_for(views, model))[0]):
                return points, [path for path in model if path]
    points, cloud = loose_points([folder], views, notes)
    return points, [cloud] if cloud else []


def _frame_view(settings: Frame, photo: Path | None) -> View:
    """`photo` gives the size, if the frame does not."""
    name = _name(settings["file_path"])
    if "w" in settings:
        width, height = round(float(settings["w"])), round(float(settings["h"]))
    elif photo:
        with opened(photo) as image:
            width, height = image.size
    else:
        raise ValueError(f"the photo {name} was not found, and its size is not given")
    flagged = next((model for flag, model in FLAGGED_MODELS.items() if settings.get(flag)), "OPENCV")
    model = settings.get("camera_model", flagged).strip().upper()
    fx, fy = _focal_length(settings, "x", width), _focal_length(settings, "y", height)
    if model == PANORAMA:
        fx = fy = width / math.tau
    focal = fx or fy
    if focal is None:
        raise KeyError("fl_x")
    cx, cy = float(settings.get("cx", width / 2)), float(settings.get("cy", height / 2))
    pose = _pose(settings)
    assert pose is not None
    # Converters scale the whole matrix to fit a scene into a cube, and Blender's cameras may be scaled.
    lengths = np.linalg.norm(pose[:3, :3], axis=0)
    if not (lengths.all() and np.linalg.det(pose)):
        raise ValueError(f"the pose of {name} is not a rotation and a translation")
    pose[:3, :3] /= lengths
    camera = Camera(width, height, focal, fy or focal, cx, cy, np.linalg.inv(pose @ FLIP_Y_Z))
    check_camera(name, camera)
    return View(name, camera, None, _lens(model, settings, camera))


def _focal_length(settings: Mapping[str, Any], axis: str, side: int) -> float | None:
    if f"fl_{axis}" in settings:
        return float(settings[f"fl_{axis}"])
    angle = float(settings.get(f"camera_angle_{axis}", 0)) or math.radians(
        float(settings.get(f"{axis}_fov", 0))
    )
    return side / 2 / math.tan(angle / 2) if angle else None


def _lens(model: str, settings: Mapping[str, Any], camera: Camera) -> Lens | None:
    size, pinhole = (camera.width, camera.height), (camera.fx, camera.fy, camera.cx, camera.cy)
    row = [float(number) for number in settings.get("distortion_params") or ()]
    given = dict(zip(COEFFICIENTS, row, strict=False)) or settings
    k1, k2, k3, k4, p1, p2, k5, k6 = (float(given.get(key) or 0) for key in (*COEFFICIENTS, "k5", "k6"))
    if not np.isfinite([*row, k1, k2, k3, k4, p1, p2, k5, k6]).all():
        raise ValueError("a distortion coefficient is not a number")
    if model == PANORAMA:
        return Lens(model, *size, size)
    if model == "FISHEYE624" and len(row) == 12:
        return Lens("RAD_TAN_THIN_PRISM_FISHEYE", *size, (*pinhole, *row))
    if model == "OPENCV_FISHEYE":
        return Lens(model, *size, (*pinhole, k1, k2, k3, k4))
    if model not in PINHOLE_MODELS:
        raise ValueError(f"the camera model {model} is not supported")
    if k4 and not (k5 or k6 or model == "FULL_OPENCV"):
        # For nerfstudio k4 is a fourth radial term, which no model of COLMAP has. Three follow it closely.
        corner = (camera.width / camera.fx) ** 2 / 4 + (camera.height / camera.fy) ** 2 / 4
        powers = np.linspace(0, corner, 50)[:, None] ** [1, 2, 3, 4]
        k1, k2, k3 = np.linalg.lstsq(powers[:, :3], powers @ (k1, k2, k3, k4))[0].tolist()
        k4 = 0
    distortion = (k1, k2, p1, p2, k3, k4, k5, k6)
    return Lens("FULL_OPENCV", *size, (*pinhole, *distortion)) if any(distortion) else None

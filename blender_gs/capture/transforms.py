"""transforms.json, as nerfstudio, Instant-NGP, phone apps and the NeRF synthetic scenes write it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.checks import check_camera
from ..formats.names import folded
from ..formats.ply import read_point_cloud
from ..formats.refusals import parsing
from .capture import Capture, Lens, View, assemble_capture, listed
from .finder import Finder, subfolders, without_photo_suffix
from .lens import PANORAMA
from .pairing import choose_folder, pair_up
from .photo_file import Size, opened

KIND = "transforms.json"
FLIP_Y_Z = np.diag([1.0, -1.0, -1.0, 1.0])  # the file's cameras look down -z, with y up
PINHOLE_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
COEFFICIENTS = ("k1", "k2", "k3", "k4", "p1", "p2")  # in the order of nerfstudio's distortion_params
FLAGGED_MODELS = {"is_fisheye": "OPENCV_FISHEYE", "latlong": PANORAMA}  # Instant-NGP's


def read_transforms(path: Path, photos: Path | None = None) -> Capture:
    finder, notes, folder = Finder(), list[str](), path.parent
    if path.name.lower() in {"transforms_test.json", "transforms_val.json"}:
        path = finder.child(folder, "transforms_train.json") or path
    with parsing(path, KIND) as content:
        views = _views(path, content, photos, notes)
        test_names = _named(views, content.get("test_filenames") or content.get("val_filenames") or ())
        points, colors = _points(folder, content, finder, notes)
    test_path = finder.child(folder, "transforms_test.json")
    if path.name.lower() == "transforms_train.json" and test_path:
        with parsing(test_path, KIND) as content:
            test_views = _views(test_path, content, photos, notes, next((v.photo for v in views), None))
        # BlenderNeRF lists test cameras that it never rendered.
        test_views = test_views if any(view.photo for view in test_views) else []
        test_names = {view.photo_name for view in test_views}
        views = list({view.name: view for view in views + test_views}.values())
    return assemble_capture(folder, views, points, colors, test_names, notes, path)


def _slashed(file_path: str) -> str:
    return str(PurePosixPath(file_path.strip().replace("\\", "/")))


def _name(file_path: str) -> str:
    return re.sub("^images/", "", _slashed(file_path), flags=re.IGNORECASE)


def _named(views: Iterable[View], files: Iterable[str]) -> set[str]:
    """The photos that a list names, in any letter case and with any extension or none."""
    stems = {without_photo_suffix(folded(_name(file))) for file in files}
    return {view.photo_name for view in views if without_photo_suffix(folded(view.photo_name)) in stems}


def _views(
    path: Path, content: dict[str, Any], folder: Path | None, notes: list[str], any_photo: Path | None = None
) -> list[View]:
    if not isinstance(content, dict):
        raise TypeError("it holds no object with frames")
    finder, home = Finder(), path.parent
    frames = [_given(content) | _given(frame) for frame in content["frames"]]
    # A phone that loses its tracking writes frames without a pose.
    if lost := [frame for frame in frames if not _is_posed(frame)]:
        if len(lost) == len(frames):
            raise ValueError("no frame has a transform_matrix of finite numbers")
        names = [_name(frame["file_path"]) for frame in lost]
        notes.append(f"{len(lost)} frames of {path} have no pose, and were left out: {listed(names)}")
        frames = list(filter(_is_posed, frames))
    photos = [None if folder else finder.file(home, _slashed(frame["file_path"])) for frame in frames]
    # nerfstudio's smaller downloads have only images_2 and the like. Lengths in pixels need the full size.
    if not any(photos) and all("w" in frame for frame in frames):
        views = [frame_view(_name(frame["file_path"]), frame, None) for frame in frames]
        photos = choose_folder(views, [home], folder, finder).photos
    elif not any(photos) and (folder or not any("fl_x" in frame for frame in frames)):
        names = [_name(frame["file_path"]) for frame in frames]
        usual = (each for each in subfolders(home) if each.name.lower().startswith("images"))
        places = [folder] if folder else sorted(usual, key=lambda each: len(each.name))
        photos = next(filter(any, (finder.photos(each, names, search=True) for each in places)), photos)
    any_photo = next(filter(None, photos), any_photo)  # its size stands in for a missing one's
    views = []
    for frame, photo in zip(frames, photos, strict=True):
        view = frame_view(
            _name(frame["file_path"]), frame, None if "w" in frame else _size(photo or any_photo)
        )
        mask = finder.file(home, _slashed(frame["mask_path"])) if frame.get("mask_path") else None
        views.append(replace(view, mask=mask))
    views = pair_up(views, photos, [home])
    if any(frame.get("mask_path") for frame in frames) and not any(view.mask for view in views):
        notes.append(f"The masks that {path} names were not found, so whole photos are used.")
    return views


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None and value != ""}


def _is_posed(frame: Mapping[str, Any]) -> bool:
    return bool(np.isfinite(np.array(frame.get("transform_matrix", np.nan), np.float64)).all())


def _size(photo: Path | None) -> Size | None:
    if photo is None:
        return None
    with opened(photo) as image:
        return image.size


def _points(
    folder: Path, content: Mapping[str, Any], finder: Finder, notes: list[str]
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    if name := content.get("ply_file_path"):
        if cloud := finder.file(folder, _slashed(name), {".ply"}):
            return read_point_cloud(cloud)
        notes.append(f"{folder / name} was not found, so the capture has no points.")
    return np.empty((0, 3)), np.empty((0, 3), np.uint8)


def frame_view(name: str, settings: Mapping[str, Any], photo_size: Size | None) -> View:
    if "w" in settings:
        width, height = round(float(settings["w"])), round(float(settings["h"]))
    elif photo_size:
        width, height = photo_size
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
    pose = np.eye(4)
    pose[:3] = np.array(settings["transform_matrix"], np.float64).reshape(-1, 4)[:3]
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

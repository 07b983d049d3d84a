"""transforms.json, as nerfstudio, Instant-NGP, phone apps and the NeRF synthetic scenes write it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..formats.json_file import parsing
from ..formats.names import folded
from ..formats.ply import read_point_cloud
from .capture import Capture, View, assemble_capture, listed
from .finder import Finder, subfolders, without_photo_suffix
from .pairing import choose_folder, pair_up
from .photo_file import Size, opened
from .transforms_camera import frame_view

KIND = "transforms.json"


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

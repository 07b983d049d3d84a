"""Putting the pictures into the new capture, with the working copies that features are found in."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from ...core.camera import Camera
from ...core.files import replacing, write_text
from ...core.progress import Observer
from ..capture import View
from ..finder import HEIF_SUFFIXES
from ..pairing import pair_up
from ..photo_file import TURNS, mask_levels, opened, shrunk
from ..photos import map_turn
from .parallel import in_parallel
from .shot import Shot, in_order, read_shot
from .sources import Sources
from .video import frame_count, write_frames
from .workspace import Workspace

FOR_BLENDER = HEIF_SUFFIXES | {".avif"}  # saved again as JPEG, which every program opens


def list_photos(sources: Sources) -> list[Shot]:
    """With the user's masks. A file that cannot be read is refused here, before any long work."""
    views = [_view(name, path) for name, path in sources.photos.items()]
    views = pair_up(views, [view.photo for view in views], sources.homes)
    for path in sources.videos.values():
        frame_count(path)
    return [read_shot(view.name, sources.photos[view.name], view.mask, is_frame=False) for view in views]


def choose_frames(sources: Sources, space: Workspace, observer: Observer) -> list[Shot]:
    shots = []
    for number, (clip, path) in enumerate(sources.videos.items()):
        folder, chosen = space.capture / "images" / clip, space.file(f"clip_{number}.json")
        if not chosen.exists():
            write_text(chosen, json.dumps([frame.name for frame in write_frames(path, folder, observer)]))
        names = json.loads(chosen.read_text())
        shots += [read_shot(f"{clip}/{name}", folder / name, None, is_frame=True) for name in names]
    return shots


def stage(shots: Sequence[Shot], space: Workspace, observer: Observer, *, copy: bool) -> list[Shot]:
    """The shots in the order of their taking, which their indices follow from here on.

    If `copy`, the photos and their masks are copied into the capture.
    """
    ordered = in_order(list(shots))

    def prepare(index: int) -> None:
        if not working_copy(space, index).exists():
            if copy and not ordered[index].is_frame:
                _copy(ordered[index], space.capture)
            _write_working_copy(ordered[index], space, index)

    in_parallel(prepare, range(len(ordered)), "Reading the photos", observer)
    return ordered


def name_in_capture(shot: Shot, *, copy: bool) -> str:
    is_converted = copy and shot.photo.suffix.lower() in FOR_BLENDER
    return f"{shot.name.removesuffix(shot.photo.suffix)}.jpg" if is_converted else shot.name


def working_copy(space: Workspace, index: int) -> Path:
    return space.file(f"{index}.jpg")


def working_mask(space: Workspace, index: int) -> Path:
    """There is one only if the user's mask, or transparency, hides something."""
    return space.file(f"{index}.png")


def users_mask(shot: Shot) -> Image.Image | None:
    """Turned as the photo's pixels are stored."""
    if shot.mask is None:
        return None
    with opened(shot.mask) as image:
        turn, mask = map_turn(_view(shot.name, shot.photo, shot.orientation), image.size), mask_levels(image)
    return mask.transpose(TURNS[turn]) if turn in TURNS else mask


def _view(name: str, path: Path, orientation: int = 1) -> View:
    with opened(path) as image:
        return View(name, Camera(*image.size, 1, 1, 0, 0, np.eye(4)), path, orientation=orientation)


def _copy(shot: Shot, capture: Path) -> None:
    name = name_in_capture(shot, copy=True)
    target = capture / "images" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    if name == shot.name:
        shutil.copyfile(shot.photo, target)
    else:
        with opened(shot.photo) as image:
            exif, picture = image.getexif(), shrunk(image, image.size)
        picture = picture.convert("RGBA").convert("RGB") if picture.mode == "RGBa" else picture
        picture.save(target, quality=95, subsampling=0, exif=exif, icc_profile=None)
    if shot.mask:
        target = capture / "masks" / f"{name}{shot.mask.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(shot.mask, target)


def _write_working_copy(shot: Shot, space: Workspace, index: int) -> None:
    # Cut to whole pixels, not stretched to them: the copy must have one scale on both axes.
    across, down = np.divide(shot.working_size, np.multiply(shot.size, shot.scale)).clip(max=1)
    with opened(shot.photo) as image:
        small = shrunk(image, shot.working_size, (across, down))
    keep = small.getchannel(3) if small.mode == "RGBa" else None
    if mask := users_mask(shot):
        keep = ImageChops.darker(keep, mask.resize(small.size)) if keep else mask.resize(small.size)
    if keep:
        keep.save(working_mask(space, index), compress_level=1)
    with replacing(working_copy(space, index)) as stream:
        Image.merge("RGB", small.split()[:3]).save(stream, "JPEG", quality=97)

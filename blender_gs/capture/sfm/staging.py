"""Putting the pictures into the new capture, with the small copies that features are found in."""

import shutil
from collections.abc import Hashable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageChops

from ...core.camera import Camera
from ...core.threads import map_ahead
from ..capture import View
from ..finder import HEIF_SUFFIXES
from ..pairing import pair_up
from ..photo_file import TURNS, Size, exif_of, mask_levels, opened, shrunk
from ..photos import map_turn
from .sources import Sources
from .watcher import Watcher

DATABASE, IMAGES, MASKS = Path("database.db"), Path("images"), Path("masks")  # in the working folder
WORKING_SIDE = 1600
FOR_BLENDER = HEIF_SUFFIXES | {".avif"}  # saved again as JPEG, which every program opens


@dataclass(frozen=True)
class Shot:
    name: str  # below the capture's images
    original: Path
    size: Size
    camera: Hashable  # shots with the same one share their intrinsics

    @property
    def scale(self) -> float:
        """From the photo to its working copy."""
        return min(1, WORKING_SIDE / max(self.size))


def stage(sources: Sources, capture: Path, work: Path, watcher: Watcher, *, copy: bool) -> list[Shot]:
    """Fills `capture`'s images and masks, if `copy`. Shot i's working copy is `work`/images/i.jpg."""
    views = [_view(name, path) for name, path in sources.photos.items()]
    views = pair_up(views, [view.photo for view in views], sources.homes)
    if sources.videos:
        from .video import frame_count, write_frames  # photos need no PyAV

        for path in sources.videos.values():
            frame_count(path)
        for clip, path in sources.videos.items():
            frames = write_frames(path, capture / "images" / clip, watcher)
            views += [_view(f"{clip}/{frame.name}", frame) for frame in frames]
    for folder in (IMAGES, MASKS):
        (work / folder).mkdir(parents=True)

    def prepare(index: int) -> Shot:
        view = views[index]
        name = _copy(view, capture) if copy and index < len(sources.photos) else view.name
        return _write_working_copy(view, name, work, index)

    # Closed on a stop or an error, so that no thread still writes while the draft is removed.
    with closing(map_ahead(prepare, range(len(views)))) as shots:
        return list(watcher.through("Reading the photos", shots, len(views)))


def _view(name: str, path: Path) -> View:
    with opened(path) as image:
        return View(name, Camera(*image.size, 1, 1, 0, 0, np.eye(4)), path)


def _copy(view: View, capture: Path) -> str:
    assert view.photo
    name = view.name
    if view.photo.suffix.lower() in FOR_BLENDER:
        name = f"{name.removesuffix(view.photo.suffix)}.jpg"
    target = capture / "images" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    if name == view.name:
        shutil.copyfile(view.photo, target)
    else:
        with opened(view.photo) as image:
            exif, picture = image.getexif(), shrunk(image, image.size)
        picture = picture.convert("RGBA").convert("RGB") if picture.mode == "RGBa" else picture
        picture.save(target, quality=95, subsampling=0, exif=exif, icc_profile=None)
    if view.mask:
        target = capture / "masks" / f"{name}{view.mask.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(view.mask, target)
    return name


def _write_working_copy(view: View, name: str, work: Path, index: int) -> Shot:
    assert view.photo
    with opened(view.photo) as image:
        exif = exif_of(image)
        details = exif.get_ifd(ExifTags.IFD.Exif)
        lens = [
            exif.get(ExifTags.Base.Model),
            *map(details.get, (ExifTags.Base.LensModel, ExifTags.Base.FocalLength)),
        ]
        zoom = details.get(ExifTags.Base.FocalLengthIn35mmFilm)
        folder = name.rpartition("/")[0] if not lens[0] else ""  # without EXIF, a folder stands for a camera
        shot = Shot(name, view.photo, image.size, (image.size, folder, repr([*lens, zoom])))
        # Cut to whole pixels, not stretched to them: the copy must have one scale on both axes.
        exact = np.multiply(image.size, shot.scale)
        width, height = (max(1, int(side + 1e-6)) for side in exact)
        small = shrunk(image, (width, height), (min(1, width / exact[0]), min(1, height / exact[1])))
    Image.merge("RGB", small.split()[:3]).save(work / IMAGES / f"{index}.jpg", quality=97)
    keep = small.split()[3] if small.mode == "RGBa" else None
    if view.mask:
        with opened(view.mask) as image:
            turn, mask = map_turn(view, image.size), mask_levels(image)
        mask = (mask.transpose(TURNS[turn]) if turn in TURNS else mask).resize(small.size)
        keep = ImageChops.darker(keep, mask) if keep else mask
    # COLMAP keeps all that is not black, and passes over a photo that has no mask.
    keep = keep.point(lambda level: 255 * (level > 127)) if keep else Image.new("L", small.size, 255)
    keep.save(work / MASKS / f"{index}.jpg.png", compress_level=1)
    return shot

"""A block's own photos: its windows of the capture's, corrected as in all blocks, as files in its folder.

The coarse model lacks the photos' detail. A block that saw the detail of the scene around it would paint that
into its own air, as floaters. So those pixels show the coarse model itself, which leaves nothing to explain.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from ...capture.capture import View
from ...capture.photo_file import opened
from ...capture.photos import refined_camera
from ...core.camera import Camera
from ...core.errors import DeviceFailure, OutOfMemory, UserError
from ...core.pixels import to_8_bit
from ...core.progress import SILENT, Observer
from ...core.splats import Splats
from ...raster.backends import Backend
from ...raster.pipeline import BLACK
from ...raster.renderer import Instance, Renderer
from ..loop.photo_sampler import MOST_LOST
from ..photos.cutouts import interpreted
from ..photos.depth_files import find_depth_files
from ..photos.exposure import exposed
from ..photos.photo import Photo, narrowed
from ..photos.photo_set import PhotoSet
from ..runs.checkpoint import read_value, write_value
from .coarse import Shared
from .part import Job
from .windows import Lookout, Sighting

INDEX = "windows.npz"  # written last
PHOTOS_AT_ONCE = 8


@dataclass(frozen=True)
class Index:
    cameras: dict[int, Camera]  # of the windows, by the photo's place in `Shared.photos`


def block_views(
    job: Job, shared: Shared, coarse: Splats, lookout: Lookout, backend: Backend, observer: Observer
) -> dict[int, View]:
    """Returns the block's views, by index in `shared.photos`.

    A resumed block reuses the files that it wrote.
    """
    if not (job.folder / INDEX).exists():
        by_name = {view.name: view for view in job.capture.views}
        views = {number: by_name[name] for number, name in enumerate(shared.photos) if name in by_name}
        try:
            cameras = dict(_Writer(job, shared, coarse, backend).write(views, lookout, observer))
        except OSError as error:
            raise UserError(f"Cannot write into {job.folder}: {error.strerror or error}.") from error
        write_value(job.folder / INDEX, Index(cameras))
    found = {}
    for number, camera in read_value(job.folder / INDEX, Index).cameras.items():
        photo, mask, _ = _files(job.folder, number)
        found[number] = View(photo.name, camera, photo, mask=mask if mask.exists() else None)
    return found


def mask_meaning(views: Sequence[View]) -> str:
    """Returns the `mask_meaning` setting for a block's files, whose alpha means empty space and whose masks
    mean "ignore".
    """
    if not any(view.mask for view in views):
        return "empty"
    for file in filter(None, (view.photo for view in views)):
        with opened(file) as image:
            if image.mode == "RGBA":
                return "auto"
    return "ignore"


def depth_folder(folder: Path) -> Path:
    """Returns the folder of the block's depth maps, which exists only if there are any.

    It lies outside the block's own, where a TIFF photo could be taken for a depth map.
    """
    return folder.with_name(f"{folder.name} depths")


def _files(folder: Path, number: int) -> tuple[Path, Path, Path]:
    """The photo, its mask and its depth map. An uncompressed TIFF takes no time to write or read."""
    return folder / f"{number}.tif", folder / f"mask of {number}.tif", depth_folder(folder) / f"{number}.npy"


class _Writer:
    def __init__(self, job: Job, shared: Shared, coarse: Splats, backend: Backend) -> None:
        self._job, self._calibration, self._backend = job, shared.calibration, backend
        self._findings, self._renderer = shared.findings, Renderer(backend)
        self._scene = [Instance(self._renderer.upload(coarse))]

    def write(
        self, views: dict[int, View], lookout: Lookout, observer: Observer
    ) -> Iterator[tuple[int, Camera]]:
        job, backend, calibration = self._job, self._backend, self._calibration
        width, sightings = job.settings.photo_width, {}
        for number in observer.counted(list(views), "Finding its photos"):
            if sighting := lookout.sighting(refined_camera(views[number], width)):
                sightings[number] = sighting
        depths = {}
        if job.settings.depths and sightings:
            with suppress(UserError):  # None of this block's photos has one.
                files = find_depth_files(job.capture, list(views.values()), job.settings.depths)
                depths = dict(zip(views, files, strict=True))
        lost = 0
        for numbers in observer.counted(list(batched(sightings, PHOTOS_AT_ONCE)), "Cutting out its photos"):
            chosen, files = [views[each] for each in numbers], [depths.get(each) for each in numbers]
            photos = PhotoSet(chosen, width, backend, files)
            with suppress(UserError):  # Taking the photo below tells which one it is.
                photos.read(SILENT)
            for place, number in enumerate(numbers):
                try:
                    photo = interpreted(backend, photos[place], calibration.meanings)
                except (OutOfMemory, DeviceFailure):
                    raise
                except UserError as error:
                    if (lost := lost + 1) > MOST_LOST * len(sightings):
                        raise UserError(f"Too many photos have gone to train on. {error}") from error
                    observer.note(f"Training goes on without the photos that it cannot read. {error}")
                    continue
                photo = calibration.corrected(backend, number, photo)
                yield number, self._save(number, views[number], photo, sightings[number])

    def _save(self, number: int, view: View, photo: Photo, sighting: Sighting) -> Camera:
        """Saves a photo's window with its transients masked, and returns its camera, which is smaller if the
        photo is blurred.
        """
        photo_file, mask_file, depth_file = _files(self._job.folder, number)
        camera = sighting.window.of(refined_camera(view, self._job.settings.photo_width))
        if (cells := self._findings.transients.get(number)) is not None:
            kept = self._backend.array(np.where(cells, 0, 255), np.uint8)
            photo = photo._replace(mask=narrowed(self._backend, photo.mask, photo.colors, kept))
        layers = [*photo.colors.read(), *([] if photo.alpha is None else [photo.alpha.read()])]
        whole = Image.merge("RGB" if photo.alpha is None else "RGBa", list(map(Image.fromarray, layers)))
        weights = Image.fromarray(sighting.weights).resize(whole.size, Image.Resampling.BILINEAR)
        image, weights = whole.crop(sighting.window), weights.crop(sighting.window)
        if np.asarray(weights).min() < 255:
            image = Image.composite(image, self._drawn(number, camera, image.mode), weights)
        image.convert(image.mode.upper()).save(photo_file)
        if photo.mask is not None:
            Image.fromarray(photo.mask.read()).crop(sighting.window).save(mask_file)
        if photo.depth is not None:
            depth = Image.fromarray(photo.depth.read()).resize(whole.size, Image.Resampling.NEAREST)
            depth_file.parent.mkdir(exist_ok=True)
            cut = np.asarray(depth.crop(sighting.window))
            np.save(depth_file, np.where(np.asarray(weights) > 0, cut, np.nan))
        # A view's files are shrunk to its camera's size when they are read.
        scale = self._findings.sharp_widths.get(number, whole.width) / whole.width
        return camera.resized(math.ceil(scale * camera.width), math.ceil(scale * camera.height))

    def _drawn(self, number: int, camera: Camera, mode: str) -> Image.Image:
        """The coarse model as this photo would show it."""
        settings, has_alpha = self._job.settings, mode != "RGB"
        frame = self._renderer.render(self._scene, camera, BLACK if has_alpha else settings.color or BLACK)
        if ((gains := self._calibration.gains(number)) != 1).any():
            frame[..., :3] = exposed(frame[..., :3], gains.astype(np.float32))
        return Image.frombytes(
            mode, (camera.width, camera.height), to_8_bit(frame[..., : len(mode)]).tobytes()
        )

"""Photos as training sees them: 8-bit sRGB, through a pinhole, at the chosen width."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.pixels import to_8_bit
from .capture import DEFAULT_LONG_SIDE, View
from .lens import undistort, undistorted_camera
from .photo_file import QUARTER_TURNS, TURNS, Size, has_shape, mask_levels, opened, shrunk

NEAREST, BILINEAR, BICUBIC = Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC

WHOLE = 250  # a pixel with a lower mask or alpha is partly masked out


@dataclass(frozen=True, eq=False)
class Photo:
    camera: Camera
    colors: NDArray[np.uint8]  # (3, height, width), over black where the file is transparent
    alpha: NDArray[np.uint8] | None  # the file's own; None if it is opaque
    mask: NDArray[np.uint8] | None  # from the mask file: 255 keeps a pixel; None if it keeps them all


def fitted_camera(view: View, width: int | None = None) -> Camera:
    """The camera of `load_photo`'s pixels. Photos are never enlarged."""
    camera = undistorted_camera(view)
    if width is None:
        width = round(camera.width * DEFAULT_LONG_SIDE / max(camera.width, camera.height))
    width = max(1, min(width, camera.width))
    return camera.resized(width, max(1, round(camera.height * width / camera.width)))


def refined_camera(view: View, width: int | None = None) -> Camera:
    """Returns the camera through which trained splats match `load_photo`'s pixels: the refined one, if there
    is one.
    """
    camera = fitted_camera(view, width)
    return view.refined.resized(camera.width, camera.height) if view.refined else camera


def load_photo(
    view: View, width: int | None = None, background: tuple[float, float, float] = (0, 0, 0)
) -> tuple[Camera, NDArray[np.uint8]]:
    """A pinhole camera and its (height, width, 3) pixels. The background shows through transparent ones."""
    camera = fitted_camera(view, width)
    pixels = np.asarray(_load(view, camera))
    if pixels.shape[2] == 4:
        pixels = to_8_bit((pixels[..., :3] + (255 - pixels[..., 3:]) * np.array(background)) / 255)
    return camera, pixels


def load_layers(view: View, width: int | None = None) -> Photo:
    camera = fitted_camera(view, width)
    planes = np.stack([np.asarray(plane) for plane in _load(view, camera).split()])
    mask = None
    if view.mask:
        with opened(view.mask) as image:
            mask = np.array(_fit_map(view, camera, mask_levels(image), BILINEAR))
        mask = mask if mask.min() < 255 else None
    return Photo(camera, planes[:3], planes[3] if len(planes) == 4 else None, mask)


def load_map(
    view: View, values: NDArray[Any], width: int | None = None, nearest: bool = False
) -> NDArray[np.float32]:
    """Resamples a map that covers the view's photo, such as a depth map of any size, to the pixels of
    `load_photo`.
    """
    image = Image.fromarray(values.astype(np.float32))
    return np.array(_fit_map(view, fitted_camera(view, width), image, NEAREST if nearest else BILINEAR))


def grid_size(view: View) -> Size:
    """The shape of the whole photo, as it was posed."""
    grid = view.lens or view.camera
    return grid.width, grid.height


def map_turn(view: View, size: Size) -> int:
    """The EXIF orientation for a mask or depth map, which may have been made from the upright photo."""
    width, height = grid_size(view)
    if (size[0] - size[1]) * (width - height) >= 0 or has_shape(size, (width, height)):
        return 1
    return QUARTER_TURNS.get(view.orientation, view.turn if view.turn in QUARTER_TURNS else 1)


def _load(view: View, camera: Camera) -> Image.Image:
    if view.photo is None:
        raise UserError(f"The photo {view.name} was not found.")
    with opened(view.photo) as image:
        return _fit(view, camera, lambda size: shrunk(image, size), view.turn, BICUBIC)


def _fit_map(view: View, camera: Camera, image: Image.Image, resample: Image.Resampling) -> Image.Image:
    return _fit(view, camera, lambda size: image.resize(size, resample), map_turn(view, image.size), resample)


def _fit(
    view: View, camera: Camera, resized: Callable[[Size], Image.Image], turn: int, resample: Image.Resampling
) -> Image.Image:
    def on_grid(width: int, height: int) -> Image.Image:
        image = resized((height, width) if turn in QUARTER_TURNS else (width, height))
        return image.transpose(TURNS[turn]) if turn in TURNS else image

    if view.lens is None:
        return on_grid(camera.width, camera.height)
    # The warp does not filter, so it runs at its input's scale. A small result is warped at twice its size
    # and shrunk.
    finer = min(2, DEFAULT_LONG_SIDE / max(camera.width, camera.height))
    large = fitted_camera(view, round(finer * camera.width)) if finer > 1 else camera
    whole = (np.pi, np.pi / 2) if view.lens.face else (1, 1)
    sides = np.multiply((view.camera.width, view.camera.height), whole) * large.fx / view.camera.fx
    image = undistort(on_grid(*(max(1, round(side)) for side in sides)), view.lens, large, resample)
    return image.resize((camera.width, camera.height), resample)

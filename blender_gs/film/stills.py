"""Frames of one model, as `blender-gs render` and the Python API draw them."""

import numpy as np

from ..core.camera import Camera
from ..core.constants import MAX_SUPERSAMPLING
from ..core.errors import UserError
from ..core.splats import Splats
from ..core.vignette import vignetted
from ..lod.renderer import LodRenderer
from ..raster.backends import open_backend
from ..raster.pipeline import BLACK, Colour
from ..raster.renderer import Instance
from .exposure import Sample, draw_srgb
from .light import Pixels
from .quality import USUAL_PHOTO_SIZE, Quality, supersampling_for


class SplatRenderer:
    """Keeps a copy of the splats on the device, for any number of frames."""

    def __init__(self, splats: Splats, *, device: str = "auto", level_of_detail: bool = True) -> None:
        self._renderer = LodRenderer(open_backend(device))
        self._renderer.is_exact = not level_of_detail
        self._scene = [Instance(self._renderer.upload(splats))]
        self._photo_size, self._vignette = splats.photo_size, splats.vignette

    def render(
        self,
        camera: Camera,
        *,
        width: int | None = None,
        background: Colour = BLACK,
        supersampling: int | None = None,
        per_pixel_order: bool = False,
        vignette: bool | None = None,
    ) -> Pixels:
        """(height, width, 4): sRGB from 0 to 1 over the background, top row first, and the coverage."""
        if supersampling not in {None, *range(1, MAX_SUPERSAMPLING + 1)}:
            raise UserError(f"Supersampling is a whole number from 1 to {MAX_SUPERSAMPLING}.")
        if np.shape(background) != (3,):
            raise UserError("A background is three sRGB values from 0 to 1.")
        photo_size = self._photo_size or min(max(camera.width, camera.height), USUAL_PHOTO_SIZE)
        camera = _at_width(camera, width)
        quality = Quality(supersampling or supersampling_for(camera, photo_size), per_pixel_order)
        pixels = draw_srgb(self._renderer, Sample(self._scene, camera), quality, background).pixels
        if camera.from_photo if vignette is None else vignette:
            pixels[..., :3] = vignetted(pixels, self._vignette)
        return np.clip(pixels, 0, 1, out=pixels)

    def depth(self, camera: Camera, *, width: int | None = None) -> Pixels:
        """(height, width): along the camera's axis, where half of the light is gone; infinite where empty."""
        return self._renderer.render_deep(self._scene, _at_width(camera, width)).depth


def _at_width(camera: Camera, width: int | None) -> Camera:
    if width is None:
        return camera
    if width < 1:
        raise UserError(f"A frame cannot be {width} pixels wide.")
    return camera.resized(width, max(round(camera.height * width / camera.width), 1))

"""Converting the sRGB values that splats blend in to linear light, with backgrounds and vignettes."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.pixels import to_linear, to_srgb
from ..core.threads import map_ahead
from ..core.vignette import falloff_at, shade

type Pixels = NDArray[np.float32]

STRIP_PIXELS = 16 * 1024  # whose temporaries stay in the processor's cache
BRIGHTEST = np.float32(2)  # caps unpremultiplied colours, which a filter's negative lobes can blow up


class Vignette(NamedTuple):
    """A lens's vignette over a frame, whose edges are measured from the photo's centre in half diagonals."""

    strength: float
    left: float
    right: float
    bottom: float
    top: float

    @classmethod
    def of(cls, strength: float, frame: Camera, photo: Camera) -> Self:
        """Both cameras have one pose. The frame may show more or less than the photo does."""
        radius = math.hypot(photo.width, photo.height) / 2
        across = ((x - frame.cx) / frame.fx * photo.fx + photo.cx - photo.width / 2 for x in (0, frame.width))
        down = ((y - frame.cy) / frame.fy * photo.fy + photo.cy - photo.height / 2 for y in (frame.height, 0))
        return cls(strength, *(edge / radius for edge in (*across, *down)))


def make_linear(pixels: Pixels) -> None:
    """Converts premultiplied sRGB pixels with alpha to linear light, in place."""
    _recolour(pixels, lambda colours, _: to_linear(colours))


def put_over(pixels: Pixels, background: Pixels, holdout: Pixels | None) -> None:
    """Composites linear pixels over a background, in place. The blend is of sRGB values, as in training."""
    alpha, hole = pixels[..., 3:], 0 if holdout is None else holdout[..., None]
    own = to_srgb(pixels[..., :3] / np.maximum(alpha, 1e-10)) * alpha
    kept = np.maximum(1 - hole, 1e-10)
    pixels[..., :3] = kept * to_linear((own + (kept - alpha) * to_srgb(background[..., :3])) / kept)
    alpha[:] = 1 - hole


def add_vignette(pixels: Pixels, vignette: Vignette | None) -> None:
    """Applies the vignette in place, to premultiplied linear pixels whose bottom row comes first."""
    if vignette and vignette.strength:
        height, width, _ = pixels.shape
        x = np.linspace(vignette.left, vignette.right, 2 * width + 1, dtype=np.float32)[1::2]
        y = np.linspace(vignette.bottom, vignette.top, 2 * height + 1, dtype=np.float32)[1::2]
        # Nothing was measured beyond the photo's corners.
        factors = falloff_at(vignette.strength, np.minimum(x**2 + y[:, None] ** 2, 1))
        _recolour(pixels, lambda light, rows: to_linear(shade(to_srgb(light.clip(0, 1)), factors[rows])))


def _recolour(pixels: Pixels, change: Callable[[Pixels, slice], Pixels]) -> None:
    """Changes the colours in place. `change` gets three planes of unpremultiplied colours, and their rows."""
    count = max(STRIP_PIXELS // pixels.shape[1], 1)

    def recolour_strip(y: int) -> None:
        rows = slice(y, y + count)
        planes = pixels[rows].transpose(2, 0, 1)
        alpha = planes[3].copy()
        straight = np.ascontiguousarray(planes[:3]) / np.maximum(alpha, 1e-10)
        changed = change(np.minimum(straight, np.where(alpha < 1, BRIGHTEST, np.inf)), rows)
        for channel in range(3):
            np.multiply(changed[channel], alpha, out=planes[channel])

    list(map_ahead(recolour_strip, range(0, len(pixels), count)))

"""Between the sRGB values that splats blend in, and linear light."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..core.pixels import to_linear, to_srgb
from ..core.threads import map_ahead
from ..core.vignette import falloff, shade

type Pixels = NDArray[np.float32]

STRIP_PIXELS = 16 * 1024  # whose temporaries stay in the processor's cache
BRIGHTEST = np.float32(2)  # a filter's negative lobes can leave a colour with next to no alpha


def make_linear(pixels: Pixels) -> None:
    """In place, from premultiplied sRGB with alpha."""
    _recolour(pixels, lambda colours, _: to_linear(colours))


def add_vignette(pixels: Pixels, strength: float) -> None:
    """In place, on premultiplied linear pixels."""
    if strength:
        factors = falloff(strength, pixels.shape[1], pixels.shape[0])
        _recolour(pixels, lambda light, rows: to_linear(shade(to_srgb(light.clip(0, 1)), factors[rows])))


def _recolour(pixels: Pixels, change: Callable[[Pixels, slice], Pixels]) -> None:
    """`change` gets three planes of straight colours, and the rows that they are from."""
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

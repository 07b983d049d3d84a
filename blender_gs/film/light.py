"""Between the sRGB values that splats blend in, and linear light."""

import numpy as np
from numpy.typing import NDArray

from ..core.vignette import falloff, shade

type Pixels = NDArray[np.float32]

STRIP_PIXELS = 16 * 1024  # whose temporaries stay in the processor's cache
BRIGHTEST = 2  # a filter's negative lobes can leave a colour with next to no alpha


def to_linear(values: Pixels) -> Pixels:
    curve = ((np.maximum(values, 0.04045) + 0.055) / 1.055) ** 2.4
    return np.where(values > 0.04045, curve, values / 12.92)


def to_srgb(values: Pixels) -> Pixels:
    curve = 1.055 * np.maximum(values, 0.0031308) ** (1 / 2.4) - 0.055
    return np.where(values > 0.0031308, curve, values * 12.92)


def linear_pixels(pixels: Pixels) -> Pixels:
    """From premultiplied sRGB with alpha."""
    alpha = pixels[..., 3:]
    straight = np.minimum(pixels[..., :3] / np.maximum(alpha, 1e-10), BRIGHTEST)
    return np.concatenate([to_linear(straight) * alpha, alpha], axis=-1)


def add_vignette(pixels: Pixels, strength: float) -> None:
    """In place, on premultiplied linear pixels."""
    if not strength:
        return
    height, width, _ = pixels.shape
    factors, rows = falloff(strength, width, height), max(STRIP_PIXELS // width, 1)
    for y in range(0, height, rows):
        planes = pixels[y : y + rows].transpose(2, 0, 1)
        alpha = planes[3].copy()
        straight = (np.ascontiguousarray(planes[:3]) / np.maximum(alpha, 1e-10)).clip(0, 1)
        for plane, shaded in zip(
            planes, to_linear(shade(to_srgb(straight), factors[y : y + rows])), strict=False
        ):
            np.multiply(shaded, alpha, out=plane)

"""Conversions between linear light, sRGB values from 0 to 1, and 8-bit values."""

import numpy as np
from numpy.typing import NDArray


def to_linear(values: NDArray[np.float32]) -> NDArray[np.float32]:
    curve = ((np.maximum(values, 0.04045) + 0.055) / 1.055) ** 2.4
    return np.where(values > 0.04045, curve, values / 12.92)


def to_srgb(values: NDArray[np.float32]) -> NDArray[np.float32]:
    curve = 1.055 * np.maximum(values, 0.0031308) ** (1 / 2.4) - 0.055
    return np.where(values > 0.0031308, curve, values * 12.92)


def to_8_bit(image: NDArray[np.floating]) -> NDArray[np.uint8]:
    levels: NDArray[np.uint8] = (image.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return levels

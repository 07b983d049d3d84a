"""HDR video as sRGB. The curves are those of ITU-R BT.2100, and white is that of BT.2408."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import ImageFilter

from ...core import pixels

type Colors = NDArray[np.float64]

PQ, HLG = 16, 18  # transfer characteristics in ITU-T H.273
WHITE_NITS = 203
KNEE = 0.6  # of white; brighter colours are compressed, not clipped
LUMINANCE = (0.2627, 0.6780, 0.0593)
BT2020_TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
TABLE_SIDE = 65


@cache
def to_srgb(transfer: int) -> ImageFilter.Color3DLUT:
    """One fixed curve for a whole clip: one that followed each frame would make the photos disagree."""
    signal = np.indices((TABLE_SIDE,) * 3)[::-1].reshape(3, -1).T / (TABLE_SIDE - 1)
    nits = _pq_nits(signal) if transfer == PQ else _hlg_nits(signal)
    light = (nits @ BT2020_TO_709.T).clip(0) / WHITE_NITS
    peak = light.max(axis=1, keepdims=True).clip(KNEE)
    excess = (peak - KNEE) / (1 - KNEE)
    light *= (KNEE + (1 - KNEE) * excess / (1 + excess)) / peak
    srgb = pixels.to_srgb(light.astype(np.float32))
    return ImageFilter.Color3DLUT(TABLE_SIDE, srgb.ravel())


def _pq_nits(signal: Colors) -> Colors:
    root = signal ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
    return np.asarray(10_000 * ratio ** (1 / 0.1593017578125))


def _hlg_nits(signal: Colors) -> Colors:
    """On the nominal display of 1,000 nits."""
    scene = np.where(
        signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    nits: Colors = 1000 * scene * (scene @ LUMINANCE)[:, None] ** 0.2
    return nits

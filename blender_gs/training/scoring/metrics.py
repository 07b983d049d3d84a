"""PSNR and SSIM of (height, width, 3) images in [0, 1], as the tables of Kerbl et al. 2023 compute them."""

import math

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.floating]
type Kept = NDArray[np.bool_] | None  # the (height, width) pixels that count; None for all

BEST_PSNR = 100.0  # equal images would score infinity, which JSON cannot hold
LEAST_VARIANCE = 1e-12  # less is the rounding error of a blank channel
WINDOW_RADIUS = 5
WINDOW_SIGMA = 1.5
MEAN_STABILIZER = 0.01**2
VARIANCE_STABILIZER = 0.03**2


def psnr(image: Pixels, reference: Pixels, kept: Kept = None) -> float:
    error = _mean(np.square(image - reference), kept)
    return min(-10 * math.log10(error), BEST_PSNR) if error else BEST_PSNR


def matched(image: Pixels, reference: Pixels, kept: Kept = None) -> Pixels:
    """The image with the gain and offset for each channel that bring it closest to the reference.

    Nothing tells a training which exposure and white balance a test photo will have.
    """
    channels = []
    for values, wanted in zip(image.transpose(2, 0, 1), reference.transpose(2, 0, 1), strict=True):
        centred = values - _mean(values, kept)
        variance = _mean(centred * centred, kept)
        gain = _mean(centred * wanted, kept) / variance if variance > LEAST_VARIANCE else 0.0
        channels.append(gain * centred + _mean(wanted, kept))
    return np.stack(channels, axis=2).clip(0, 1)


def ssim(image: Pixels, reference: Pixels, kept: Kept = None) -> float:
    """Wang et al. 2004, over all pixels and channels, with zeros beyond the border."""
    scores = []
    for channel in range(image.shape[2]):
        x, y = image[..., channel], reference[..., channel]
        mean_x, mean_y = _blur(x), _blur(y)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        covariance, variances = _blur(x * y) - product, _blur(x * x + y * y) - squares
        luminance = (2 * product + MEAN_STABILIZER) / (squares + MEAN_STABILIZER)
        structure = (2 * covariance + VARIANCE_STABILIZER) / (variances + VARIANCE_STABILIZER)
        scores.append(_mean(luminance * structure, kept))
    return float(np.mean(scores))


def _mean(values: Pixels, kept: Kept) -> float:
    return float((values if kept is None else values[kept]).mean(dtype=np.float64))


def _blur(plane: Pixels) -> Pixels:
    window = np.exp(-0.5 * (np.arange(-WINDOW_RADIUS, WINDOW_RADIUS + 1) / WINDOW_SIGMA) ** 2)
    window = (window / window.sum()).astype(plane.dtype)
    for _ in range(2):
        # With zeros between the rows, one long convolution filters them all.
        rows = np.pad(plane, ((0, 0), (WINDOW_RADIUS, WINDOW_RADIUS)))
        plane = (
            np.convolve(rows.ravel(), window, "same").reshape(rows.shape)[:, WINDOW_RADIUS:-WINDOW_RADIUS].T
        )
    return plane

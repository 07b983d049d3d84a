import numpy as np


def shrunk(image, factor):
    """By Keys' cubic, as two dense matrices."""
    for axis in (0, 1):
        size = image.shape[axis]
        x = np.abs((np.arange(size) + 0.5) / factor - (np.arange(size // factor) + 0.5)[:, None])
        weights = np.where(x < 1, 1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * (x - 1) * (x - 2) ** 2 * (x < 2))
        image = np.moveaxis(np.tensordot(weights / weights.sum(1, keepdims=True), image, (1, axis)), 0, axis)
    return image.clip(0, 1)

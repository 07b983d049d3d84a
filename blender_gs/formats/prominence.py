"""A quick guess at how much each splat shows, so that a packer can spend its bits where they are seen."""

import numpy as np

from ..core.splats import Splats
from .pieces import PIECE, in_pieces
from .values import Floats, opacities

A, S, D = 1.0, 0.5, 1.0


def prominence(splats: Splats) -> Floats:
    """Opacity times the root of the area seen from about the scene's middle. The mean is one."""
    sample = splats.positions[:: len(splats) // 4096 + 1]
    centre = np.median(sample, axis=0)
    near = np.median(np.square(sample - centre, dtype=np.float64).sum(axis=1)) + 1e-30

    def logarithms(part: slice) -> Floats:
        piece = splats.take(part)
        x, y, z = piece.log_scales.clip(-30, 30).T
        area = np.maximum(np.maximum(x + y, y + z), x + z)
        offsets = piece.positions - centre
        distances = np.log1p(np.einsum("ij,ij->i", offsets, offsets) / np.float32(near))
        result: Floats = A * np.log(opacities(piece.opacity_logits)) + S * (area - D * distances)
        return np.nan_to_num(result)

    logs = np.concatenate(list(in_pieces(len(splats), logarithms, 4 * PIECE)))
    weights: Floats = np.exp((logs - np.median(logs[:: len(logs) // 4096 + 1])).clip(-6, 6))
    weights /= weights.mean()
    return weights

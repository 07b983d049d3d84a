"""Ordering splats along a space-filling curve, so that a block's splats are seen or unseen together."""

import torch
from torch import Tensor

AXIS_BITS = 21
CELLS_PER_EXTENT = 2**13  # so the grid reaches 128 extents from its centre
MEDIAN_SAMPLES = 1024
# Each pair moves half of the remaining bit groups apart, until two zeros follow every bit.
SPREADS = (
    (32, 0x001F00000000FFFF),
    (16, 0x001F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)


def morton_order(positions: Tensor, extent: float) -> Tensor:
    """The grid is set by the median and the extent, since far outliers would make a bounding box's coarse."""
    centre = positions[:: len(positions) // MEDIAN_SAMPLES + 1].nanmedian(dim=0).values
    codes = torch.zeros(len(positions), dtype=torch.int64, device=positions.device)
    for axis in range(3):
        cells = (positions[:, axis] - centre[axis]) * (CELLS_PER_EXTENT / extent) + 2 ** (AXIS_BITS - 1)
        bits = cells.clamp_(0, 2**AXIS_BITS - 1).long()
        for shift, mask in SPREADS:
            bits |= bits << shift
            bits &= mask
        codes |= bits << axis
    return codes.argsort(stable=True)

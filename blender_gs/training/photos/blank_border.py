"""The black wedges that some programs leave around the photos that they undistort."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter, minimum_filter1d

BLACK_LEVEL = 12  # JPEG's ringing lifts black by about this much
SHORTEST_RUN = 0.08  # as a share of the side; shadows touch the frame in shorter stretches
BLUR_PIXELS, BLURRED = 2, 128  # how far a border darkens the photo beside it, and the level that marks this


def blank_border(colors: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    """Returns a mask of the black that reaches in from the frame's edges, or None if there is none.

    The mask is zero on the black, BLURRED beside it, and 255 elsewhere. The black may also be a backdrop or
    the night: `cutouts` tells them apart.
    """
    filled = None
    for turns in range(4):
        turned = np.rot90(colors, turns, axes=(1, 2))
        is_black = turned[:, 0].max(axis=0) <= BLACK_LEVEL
        if minimum_filter1d(is_black, 1 + round(SHORTEST_RUN * len(is_black)), mode="constant").any():
            if filled is None:
                filled, is_lit = np.full(colors.shape[1:], 255, np.uint8), colors.max(axis=0) > BLACK_LEVEL
            np.rot90(filled, turns)[~np.logical_or.accumulate(np.rot90(is_lit, turns))] = 0
    # A frame that is black all over has no border, and would seem to hide every surface.
    if filled is None or not filled.any():
        return None
    beside: NDArray[np.uint8] = minimum_filter(filled, 2 * BLUR_PIXELS + 1)
    return np.asarray(np.minimum(filled, beside | np.uint8(BLURRED)))

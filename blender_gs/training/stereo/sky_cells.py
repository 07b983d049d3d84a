"""Which cells of the depth maps show the sky.

Parallax cannot tell a clear sky from a plain wall, since neither has anything to match. But a sky is blue or
brighter than what it lights, it lies above the horizon, and it rises past whatever stands before it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .cells import RIM_CELLS, WITHIN_A_MAP, Cells
from .planes import PlainSurfaces, inverse_depths

HORIZON = -0.05  # the sine of the lowest elevation, which allows for a hilltop and for an error in "up"
BLUE, WARM = 0.15, -0.04  # Blue minus red: a clear sky is above the first, and no sky is under the second.
DARKEST, CLIPPED = 0.4, 0.94  # of a sky's brightest channel, and of an overexposed one's dimmest
LIT_QUANTILE = 0.9  # an overcast sky is brighter than this share of a photo's matched cells
OVERCAST = 0.78  # and than this, which a camera's automatic exposure seldom makes of a white wall
MOST_WALLED, MOST_WALLED_IF_CLEAR = 0.25, 0.6  # share of a region that may lie within a wall or a ceiling
LEVEL = 0.95  # the cosine between a ceiling's normal and up
LEAST_SHARE = 0.005  # of all the frames
LEAST_OUTDOORS = 0.4  # share of the plain regions above the horizon; less is a room's windows and lamps
BACKDROP_TOLERANCE = 0.04


def find_sky(cells: Cells, plain: PlainSurfaces, up: NDArray[np.float64], far: float) -> NDArray[np.bool_]:
    """Returns the cells that show sky. Matches beyond the depth `far` may be clouds."""
    rises = cells.rays @ up.astype(np.float32)
    is_high = rises > HORIZON * np.linalg.norm(cells.rays, axis=-1)
    red, green, blue = np.moveaxis(cells.shown, -1, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    lit = [
        np.quantile(own[is_matched], LIT_QUANTILE) if is_matched.any() else 1
        for own, is_matched in zip(brightest, (cells.inverse > 0) & ~cells.is_smooth, strict=True)
    ]
    is_clear = ((blue - red > BLUE) & (blue - green > WARM)) | (
        np.minimum(np.minimum(red, green), blue) > CLIPPED
    )
    is_cool = is_high & (brightest > DARKEST) & (blue - np.maximum(red, green) > WARM)
    is_clear &= is_high & (brightest > DARKEST)
    may_be_sky = is_clear | (is_cool & (brightest > np.maximum(lit, OVERCAST)[:, None, None]))

    def share(marks: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(cells.regions[marks], minlength=len(cells.areas)) / cells.areas.clip(1))

    def sky_regions(is_indoors: NDArray[np.bool_], most: float) -> NDArray[np.bool_]:
        indoors = share(is_indoors)
        is_sky: NDArray[np.bool_] = (share(may_be_sky) > 0.5) & (indoors < most)
        is_sky |= (share(is_clear) > 0.5) & (indoors < MOST_WALLED_IF_CLEAR)
        is_sky[0] = False
        return is_sky

    # A level skyline passes for the edge of a ceiling. So ceilings count only in telling rooms from outdoors.
    is_level = (np.abs(plain.planes[:, :3] @ up) > LEVEL)[plain.numbers]
    is_walled = _is_below_matches(cells, plain, rises, up) & ~is_level
    is_blue = is_clear & (blue - red > BLUE)
    found = (sky_regions(is_walled | (is_level & ~is_blue), MOST_WALLED)[cells.regions] & may_be_sky).sum()
    if found < max(LEAST_SHARE * is_high.size, LEAST_OUTDOORS * (is_high & (cells.regions > 0)).sum()):
        return np.zeros(is_high.shape, bool)
    is_sky = sky_regions(is_walled, MOST_WALLED_IF_CLEAR)
    seeds = is_sky[cells.regions] & may_be_sky
    is_free = cells.is_open | ((cells.inverse > 0) & (cells.inverse < 1 / far))
    sky = ndimage.binary_propagation(
        seeds, WITHIN_A_MAP, is_free & (may_be_sky | (is_cool & is_sky[cells.regions]))
    )
    return _up_to_the_outlines(sky, cells.is_smooth & may_be_sky)


def find_backdrop(cells: Cells, color: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The cells that show a studio's plain backdrop: all of its colour that reach the frame's edge."""
    has_color = np.abs(cells.shown - color).max(axis=-1) < BACKDROP_TOLERANCE
    is_free = has_color & cells.is_open
    edges = is_free.copy()
    edges[:, 1:-1, 1:-1] = False
    return _up_to_the_outlines(
        ndimage.binary_propagation(edges, WITHIN_A_MAP, is_free), has_color & cells.is_smooth
    )


def _up_to_the_outlines(sky: NDArray[np.bool_], may_be_sky: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Grows the sky up to the outlines.

    Stereo gives a roof's depth to the sky beside it too, as far as its matching windows reach.
    """
    grown: NDArray[np.bool_] = ndimage.binary_dilation(sky, WITHIN_A_MAP, RIM_CELLS, may_be_sky)
    return grown


def _is_below_matches(
    cells: Cells, plain: PlainSurfaces, rises: NDArray[np.float32], up: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """The cells on a plane that has matches higher up."""
    chosen, is_walled = np.flatnonzero(plain.numbers), np.zeros(plain.numbers.shape, bool)
    (eyes, rays), numbers = cells.sights(chosen), plain.numbers.ravel()[chosen]
    inverse = inverse_depths(plain.planes, eyes, rays)[np.arange(len(chosen)), numbers]
    is_lower = eyes @ up + rises.ravel()[chosen] / inverse < plain.tops[numbers]
    is_walled.flat[chosen] = is_lower
    return is_walled

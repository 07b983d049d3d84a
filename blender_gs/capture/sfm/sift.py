"""SIFT features (Lowe 2004), with RootSIFT descriptors (Arandjelović and Zisserman 2012).

pycolmap's own SIFT takes longer than all the other stages together. This one is five times as fast: it
blurs by matrix products, chooses the features before it describes them, and samples each on a fixed grid.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .graphs import ranks_within

type Floats = NDArray[np.float32]

LEVELS = 3  # in an octave
FIRST_BLUR, CAMERA_BLUR = 1.5, 0.5  # in pixels
LEAST_CONTRAST = 0.002  # under a third of COLMAP's, for the faint marks on walls and floors
EDGE_RATIO = 10
BORDER = 5
CELLS = 8  # along each side of the grid that features are spread over
ANGLE_BINS = 36
# numpy's BLAS keeps products of this size on the calling thread, so that photos can run side by side.
BAND, STRIP = 32, 128


class Features(NamedTuple):
    places: Floats  # (n, 2), with the first pixel's centre at 0.5
    descriptors: NDArray[np.uint8]  # (n, 128), of length 512


def find_features(grey: NDArray[np.uint8], keep: NDArray[np.bool_] | None, most: int) -> Features:
    """Up to `most` features, the best first, on the pixels that `keep` marks."""
    octaves = _pyramid(grey)
    found = [_extrema(levels, octave) for octave, levels in enumerate(octaves)]
    x, y, level, octave, contrast = np.concatenate([np.empty((5, 0), np.float32), *found], axis=1)
    places = np.column_stack([x, y]) * 2 ** octave[:, None] + 0.5
    # Large features are found again from further away, and small ones are placed more exactly.
    merit = contrast * 2 ** (0.5 * (octave + level / LEVELS))
    if keep is not None:
        merit *= keep[places[:, 1].astype(int), places[:, 0].astype(int)]
    chosen = _spread(places / grey.shape[::-1], merit, most)
    descriptors = np.empty((len(chosen), 128), np.uint8)
    nearest = level.round().clip(1, LEVELS)
    for index, step in product(range(len(octaves)), range(1, LEVELS + 1)):
        rows = np.flatnonzero((octave[chosen] == index) & (nearest[chosen] == step))
        slopes = _slopes(octaves[index][step])
        for start in range(0, len(rows), 128):  # as many as stay in the cache
            some = chosen[rows[start : start + 128]]
            centres, sizes = x[some] + 1j * y[some], FIRST_BLUR * 2 ** (level[some] / LEVELS)
            descriptors[rows[start : start + 128]] = _describe(slopes, centres, sizes)
    return Features(places[chosen], descriptors)


def _pyramid(grey: NDArray[np.uint8]) -> list[Floats]:
    blurs = FIRST_BLUR * 2 ** (np.arange(LEVELS + 3) / LEVELS)
    base = blurred(grey * np.float32(1 / 255), float(np.sqrt(FIRST_BLUR**2 - CAMERA_BLUR**2)))
    octaves: list[Floats] = []
    while min(base.shape) > 4 * BORDER and len(octaves) < 5:
        levels = np.empty((LEVELS + 3, *base.shape), np.float32)
        levels[0] = base
        for index, more in enumerate(np.sqrt(np.diff(blurs**2))):
            levels[index + 1] = blurred(levels[index], float(more))
        octaves.append(levels)
        base = levels[LEVELS, ::2, ::2]
    return octaves


def blurred(image: Floats, sigma: float) -> Floats:
    """A Gaussian blur, as products with a banded matrix: numpy has no faster way to convolve."""
    band = _band(sigma)
    span, (height, width) = band.shape[1], image.shape
    reach = (span - BAND) // 2
    rows, columns = -(-height // STRIP) * STRIP, -(-width // STRIP) * STRIP
    padded = np.pad(image, ((reach, rows - height + reach), (reach, columns + STRIP - width - reach)), "edge")
    down, across = np.empty((rows, columns + STRIP), np.float32), np.empty((rows, columns), np.float32)
    windows = sliding_window_view(padded, (span, STRIP))[::BAND, ::STRIP]
    np.matmul(band, windows, out=down.reshape(rows // BAND, BAND, -1, STRIP).swapaxes(1, 2))
    windows = sliding_window_view(down, (STRIP, span))[::STRIP, :columns:BAND]
    np.matmul(windows, band.T.copy(), out=across.reshape(rows // STRIP, STRIP, -1, BAND).swapaxes(1, 2))
    return across[:height, :width]


@cache
def _band(sigma: float) -> Floats:
    reach = int(np.ceil(3.5 * sigma))
    offsets = np.arange(BAND + 2 * reach) - reach - np.arange(BAND)[:, None]
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= reach)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _extrema(levels: Floats, octave: int) -> Floats:
    """The peaks of the differences of Gaussians, as rows of x, y, level, octave and contrast."""
    _, height, width = levels.shape
    differences = (levels[1:] - levels[:-1]).ravel()
    strides = [1, width, width * height]
    found = []
    for start in range(strides[2], (LEVELS + 1) * strides[2], strides[2]):
        sizes = np.abs(differences[start - width : start + strides[2] + width])
        own = sizes[width:-width]
        is_peak = (own > 0.8 * LEAST_CONTRAST) & (own > sizes[: -2 * width]) & (own >= sizes[2 * width :])
        is_peak &= (own > sizes[width - 1 : -width - 1]) & (own >= sizes[width + 1 : 1 - width])
        found.append(start + np.flatnonzero(is_peak))
    at = np.concatenate(found)
    x, y = at % width, at // width % height
    at = at[(x >= BORDER) & (x < width - BORDER) & (y >= BORDER) & (y < height - BORDER)]
    steps = np.array(list(product((0, -1, 1), repeat=3))) @ strides
    for step in steps[1:]:
        centre = differences[at]
        at = at[(centre - differences[at + step]) * centre >= 0]

    def near(step: int) -> NDArray[np.float64]:
        return differences[at + step].astype(np.float64)

    slope = np.array([(near(a) - near(-a)) / 2 for a in strides]).T
    hessian = np.empty((len(at), 3, 3))
    for (i, a), (j, b) in product(enumerate(strides), repeat=2):
        mixed = (near(a + b) + near(-a - b) - near(a - b) - near(b - a)) / 4 if i != j else None
        hessian[:, i, j] = near(a) + near(-a) - 2 * near(0) if mixed is None else mixed
    trace = hessian[:, 0, 0] + hessian[:, 1, 1]
    determinant = hessian[:, 0, 0] * hessian[:, 1, 1] - hessian[:, 0, 1] ** 2
    is_blob = (trace**2 < (EDGE_RATIO + 1) ** 2 / EDGE_RATIO * determinant) & (np.linalg.det(hessian) != 0)
    at, slope = at[is_blob], slope[is_blob]
    shift = -np.linalg.solve(hessian[is_blob], slope[..., None])[..., 0]
    contrast = np.abs(near(0) + 0.5 * (slope * shift).sum(axis=1))
    place = np.array([at % width, at // width % height, at // strides[2]]) + shift.T
    rows = np.vstack([place, np.full(len(at), octave), contrast]).astype(np.float32)
    return rows[:, (np.abs(shift).max(axis=1, initial=0) < 1) & (contrast > LEAST_CONTRAST)]


def _spread(places: NDArray[np.floating], merit: Floats, most: int) -> NDArray[np.intp]:
    """Picks the `most` best features, spread over a grid: each is penalised by its rank within its cell.

    `places` run from 0 to 1.
    """
    cells = (places * CELLS).astype(int) @ (1, CELLS)
    best = np.argsort(-merit / (1 + ranks_within(cells, merit) * 4 * CELLS**2 / most))[:most]
    return best[merit[best] > 0]


def _slopes(image: Floats) -> NDArray[np.complex64]:
    """The gradient as x + iy. It is zero on the rim, which stands for all that lies outside."""
    slopes = np.zeros(image.shape, np.complex64)
    np.subtract(image[1:-1, 2:], image[1:-1, :-2], out=slopes.real[1:-1, 1:-1])
    np.subtract(image[2:, 1:-1], image[:-2, 1:-1], out=slopes.imag[1:-1, 1:-1])
    return slopes


def _grid(count: int, step: float) -> NDArray[np.complex64]:
    ticks = (np.arange(count) - (count - 1) / 2) * step
    return np.asarray((ticks + 1j * ticks[:, None]).ravel(), np.complex64)


def _cell_weights() -> Floats:
    """How much each sample of the window counts in each of the 4x4 cells, which are 3 sigmas wide."""
    offsets = _WINDOW[:, None] / 3 - _grid(4, 1)
    shares = (1 - np.abs(offsets.real)).clip(0) * (1 - np.abs(offsets.imag)).clip(0)
    return np.asarray(shares * np.exp(-(np.abs(_WINDOW[:, None] / 6) ** 2) / 2), np.float32)


_DISC = _grid(13, 0.7)[np.abs(_grid(13, 0.7)) < 4.3]  # in sigmas, for the orientation
_DISC_WEIGHTS = np.exp(-(np.abs(_DISC / 1.7) ** 2) / 2)
_WINDOW = _grid(18, 0.8)
_CELL_WEIGHTS = _cell_weights()
_DIRECTIONS = np.array(
    [(np.cos(k * np.pi / 4), np.sin(k * np.pi / 4), -np.sqrt(0.5)) for k in range(8)], "f4"
)


def _sample(slopes: NDArray[np.complex64], places: NDArray[np.complex64]) -> NDArray[np.complex64]:
    height, width = slopes.shape
    x, y = (places.real + 0.5).astype(np.int32), (places.imag + 0.5).astype(np.int32)
    samples: NDArray[np.complex64] = slopes.take(y.clip(0, height - 1) * width + x.clip(0, width - 1))
    return samples


def _orientations(samples: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Returns the peak of each row's histogram of gradient directions, as a complex number of length one."""
    rows = np.arange(len(samples))
    bins = ((np.angle(samples) + np.pi) * (ANGLE_BINS / (2 * np.pi))).astype(int) % ANGLE_BINS
    weights = np.abs(samples) * _DISC_WEIGHTS
    counts = np.bincount((bins + ANGLE_BINS * rows[:, None]).ravel(), weights.ravel(), len(rows) * ANGLE_BINS)
    apart = np.abs((np.arange(ANGLE_BINS) - np.arange(ANGLE_BINS)[:, None] + 18) % ANGLE_BINS - 18)
    counts = counts.reshape(-1, ANGLE_BINS) @ np.exp(-(apart**2) / 8)
    peak = counts.argmax(axis=1)
    before, top, after = (counts[rows, (peak + step) % ANGLE_BINS] for step in (-1, 0, 1))
    exact = peak + 0.5 + 0.5 * (after - before) / (2 * top - before - after + 1e-12)
    return np.asarray(-np.exp(2j * np.pi / ANGLE_BINS * exact), np.complex64)


def _describe(slopes: NDArray[np.complex64], centres: NDArray[np.complex64], sizes: Floats) -> Floats:
    turns = _orientations(_sample(slopes, centres[:, None] + sizes[:, None] * _DISC))
    samples = _sample(slopes, centres[:, None] + (sizes * turns)[:, None] * _WINDOW) * turns.conj()[:, None]
    # A gradient counts in the two directions that lie within 45 degrees of it, and more in the nearer.
    shares = _DIRECTIONS @ np.stack([samples.real, samples.imag, np.abs(samples)], axis=1)
    cells = (np.maximum(shares, 0, out=shares) @ _CELL_WEIGHTS).reshape(-1, 128)
    cells = np.minimum(cells, 0.2 * np.linalg.norm(cells, axis=1, keepdims=True))
    levels: Floats = (512 * np.sqrt(cells / (cells.sum(axis=1, keepdims=True) + 1e-12)) + 0.5).clip(max=255)
    return levels

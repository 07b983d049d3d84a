"""Choosing a video's frames: the sharpest in each stretch of movement."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

GREY_SIDE = 960  # sharpness is judged at this size
TILE, TILES = 16, (6, 4)  # movement is followed in tiles of a thumbnail, along its long side and its short
STEP = 0.08  # the most that the picture moves between chosen frames, of its long side
SMALLEST_STEP = STEP / 6
LOST = 0.2  # of the variance; a change that shifts leave more of, as in a time-lapse, counts as a whole step

type Grey = NDArray[np.uint8]


class _Mark(NamedTuple):
    number: int
    place: NDArray[np.float32]  # each tile's shifts, summed with their signs so that a hand's shake cancels


def well_spaced[Frame](frames: Iterable[tuple[Frame, Grey]], patience: float) -> Iterator[Frame]:
    """Yields the sharpest frame for each step of movement, so none at a standstill and many in a quick turn.

    Circling a subject moves the picture little, so after `patience` frames a small step will do.
    """
    best: tuple[float, Frame, _Mark] | None = None
    now = last = _Mark(0, np.zeros((TILES[0] * TILES[1], 2), np.float32))
    previous, is_first = None, True

    def steps(weights: NDArray[np.float32]) -> float:
        distance = float(np.linalg.norm(now.place - last.place, axis=1) @ weights)
        waited = (now.number - last.number) / patience
        return max(distance / STEP, min(waited, distance / SMALLEST_STEP)) + 0.5 * is_first

    for number, (frame, grey) in enumerate(frames):
        thumbnail = _thumbnail(grey)
        shifts, weights = _shifts(thumbnail if previous is None else previous, thumbnail)
        previous, now = thumbnail, _Mark(number, now.place + shifts)
        if best and steps(weights) > 1:
            yield best[1]
            last, best, is_first = best[2], None, False
        if steps(weights) >= 0.5:
            score = sharpness(grey)
            best = best if best and best[0] >= score else (score, frame, now)
    if best:
        yield best[1]


def sharpness(grey: Grey) -> float:
    """The energy of edges in the direction that has least, since a moving camera smears only one."""
    small = np.asarray(Image.fromarray(grey).reduce(2), np.float32)  # which also averages noise away
    across, down = np.diff(small, 2, axis=1), np.diff(small, 2, axis=0)
    return float(np.sqrt(np.square(across).mean() * np.square(down).mean()))


def _thumbnail(grey: Grey) -> NDArray[np.float32]:
    image = Image.fromarray(grey if grey.shape[1] >= grey.shape[0] else grey.T)
    # Going through half the size blurs it, so that gradients hold over a shift of a few pixels.
    size = TILE * TILES[0], TILE * TILES[1]
    small = image.resize((size[0] // 2, size[1] // 2), Image.Resampling.BILINEAR, reducing_gap=3)
    pixels = np.asarray(small.convert("F").resize(size, Image.Resampling.BICUBIC))
    thumbnail: NDArray[np.float32] = pixels / (pixels.mean() + 1)  # a change of exposure is no movement
    return thumbnail


def _shifts(
    before: NDArray[np.float32], after: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each tile's shift (Lucas and Kanade 1981) in long sides, and its share of the picture's detail."""

    def tiles(image: NDArray[np.float32]) -> NDArray[np.float32]:
        return image.reshape(TILES[1], TILE, TILES[0], TILE).swapaxes(1, 2).reshape(-1, TILE**2)

    slopes = np.stack([tiles(np.gradient((before + after) / 2, axis=axis)) for axis in (0, 1)], axis=1)
    normal = slopes @ slopes.swapaxes(1, 2)
    detail = np.trace(normal, axis1=1, axis2=2) + 1e-6
    damped = normal + (0.02 * detail + 1e-4)[:, None, None] * np.eye(2, dtype=np.float32)
    change = tiles(before - after)
    shifts = np.linalg.solve(damped, slopes @ change[..., None])[..., 0]
    unexplained = (change - (shifts[:, None] @ slopes)[:, 0]).var(axis=1).sum()
    if unexplained > LOST * (tiles(before).var(axis=1) + tiles(after).var(axis=1) + 1e-4).sum():
        return np.full_like(shifts, STEP), detail / detail.sum()
    return np.asarray(shifts / (TILE * TILES[0]), np.float32), detail / detail.sum()

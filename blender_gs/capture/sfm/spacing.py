"""Choosing a video's frames: the sharpest in each stretch of movement."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

GREY_SIDE = 960  # sharpness is judged at this size
TILE, TILES = 16, (6, 4)  # movement is followed in tiles of a thumbnail, along its long side and its short
STEP = 0.08  # the most that the picture moves between chosen frames, of its long side
LEAST_FRAMES = 40  # a short or slow clip takes smaller steps, to give about this many
SMALLEST_STEP = STEP / 6

type Grey = NDArray[np.uint8]


def well_spaced[Frame](frames: Iterable[tuple[Frame, Grey]], count: int) -> Iterator[Frame]:
    """Standing still gives no more frames, and a quick turn gives many. `count` is about how many come."""
    best: tuple[float, Frame, NDArray[np.float32], int] | None = None
    previous = None
    # Shifts are summed with their signs, so that the shake of a hand cancels.
    place = chosen_place = np.zeros((TILES[0] * TILES[1], 2), np.float32)
    chosen_at = None
    for index, (frame, grey) in enumerate(frames):
        thumbnail = _thumbnail(grey)
        shifts, weights = _shifts(thumbnail if previous is None else previous, thumbnail)
        previous, place = thumbnail, place + shifts
        distance = float(np.linalg.norm(place - chosen_place, axis=1) @ weights)
        waited = (index - (chosen_at or 0)) * LEAST_FRAMES / max(count, 1)
        due = max(distance / STEP, min(waited, distance / SMALLEST_STEP))
        if due >= 0.5 or chosen_at is None:
            score = sharpness(grey)
            if best is None or score > best[0]:
                best = score, frame, place, index
        if best and due >= (0.5 if chosen_at is None else 1):
            _, chosen, chosen_place, chosen_at = best
            best = None
            yield chosen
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

    slopes = np.stack([tiles(slope) for slope in np.gradient((before + after) / 2)], axis=1)
    normal = slopes @ slopes.swapaxes(1, 2)
    detail = np.trace(normal, axis1=1, axis2=2) + 1e-6
    damped = normal + (0.02 * detail + 1e-4)[:, None, None] * np.eye(2, dtype=np.float32)
    shifts = np.linalg.solve(damped, slopes @ tiles(before - after)[..., None])[..., 0]
    return shifts / (TILE * TILES[0]), detail / detail.sum()

"""How much detail of a moving view is drawn, so that it keeps its frame rate."""

import math
from typing import NamedTuple

FRAME_SECONDS = 0.024  # a thirtieth of a second, less what it takes to put the frame on the screen
LEAST_PIXELS = 480 * 270
CELL_PIXELS = (2, 3, 4.5, 7)


class Detail(NamedTuple):
    width: int
    height: int
    cell_pixels: float = 0  # The splats within a cell of this size on the screen are drawn as one.

    @property
    def work(self) -> float:
        """An upper estimate of the drawing time, in arbitrary units."""
        return self.width * self.height / max(1, (1 + self.cell_pixels) ** 2 / 3)


def details(width: int, height: int) -> list[Detail]:
    """Lists the levels, finest first.

    The pixel count is halved down to LEAST_PIXELS before any splats are merged.
    """
    ladder, pixels = [Detail(width, height)], float(width * height)
    while pixels > LEAST_PIXELS:
        pixels = max(pixels / 2, LEAST_PIXELS)
        scale = math.sqrt(pixels / (width * height))
        ladder.append(Detail(math.ceil(width * scale), math.ceil(height * scale)))
    return ladder + [ladder[-1]._replace(cell_pixels=each) for each in CELL_PIXELS]


def next_level(ladder: list[Detail], level: int, seconds: float) -> int:
    """Returns the finest level that should fit FRAME_SECONDS, given that a frame at
    `level` took `seconds`.
    """
    allowed = ladder[level].work * FRAME_SECONDS / max(seconds, 1e-9)
    return next((index for index, detail in enumerate(ladder) if detail.work <= allowed), len(ladder) - 1)

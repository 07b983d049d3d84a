"""How much of a moving view is drawn, so that it keeps its pace."""

import math
from typing import NamedTuple

from .thinning import SHARES

FRAME_SECONDS = 0.024  # a thirtieth of a second, less what it takes to put the frame on the screen
LEAST_PIXELS = 480 * 270


class Detail(NamedTuple):
    width: int
    height: int
    share: float = 1.0  # of the splats

    @property
    def work(self) -> float:
        """Time grows no faster than this."""
        return self.width * self.height * self.share


def details(width: int, height: int) -> list[Detail]:
    """From the finest: the pixels are halved down to LEAST_PIXELS, and only then are splats left out."""
    ladder, pixels = [Detail(width, height)], float(width * height)
    while pixels > LEAST_PIXELS:
        pixels = max(pixels / 2, LEAST_PIXELS)
        scale = math.sqrt(pixels / (width * height))
        ladder.append(Detail(math.ceil(width * scale), math.ceil(height * scale)))
    return ladder + [ladder[-1]._replace(share=share) for share in reversed(SHARES)]


def next_level(ladder: list[Detail], level: int, seconds: float) -> int:
    """The finest level that can be in time, after a frame at this one took so long."""
    allowed = ladder[level].work * FRAME_SECONDS / max(seconds, 1e-9)
    return next((index for index, detail in enumerate(ladder) if detail.work <= allowed), len(ladder) - 1)

"""How carefully a frame is drawn."""

import math
from dataclasses import dataclass

from .light import Vignette
from .views import Panorama, View

USUAL_PHOTO_SIZE = 1600  # trainers shrink larger photos to this
LARGEST_PHOTO_SIZE = 4096  # so that no file can make a small frame take gigabytes
GUESS_MARGIN = 2.5


@dataclass(frozen=True)
class Quality:
    supersampling: int = 1  # the frame is drawn at this many times its size, and averaged down
    per_pixel_order: bool = False
    vignette: Vignette | None = None


def supersampling_for(view: View, photo_size: int) -> int:
    """The factor that draws the view at about the long side of the training photos.

    Splats are widened by 0.3 px², and were fitted that way. In a smaller frame the same widening thickens all
    that is thin. No filter on single splats undoes that, as it cannot know which of them hide each other.
    The factor ignores where the camera stands, so it cannot jump during a move.
    """
    return max(round(min(photo_size, LARGEST_PHOTO_SIZE) / _long_side(view)), 1)


def guess_photo_size(view: View, splat_count: int) -> int:
    """Guesses the training photos' long side for a model that does not record it.

    Returns zero unless the view is clearly smaller than that.
    """
    size = min(2 * math.isqrt(splat_count), USUAL_PHOTO_SIZE)
    return size if size >= GUESS_MARGIN * _long_side(view) else 0


def _long_side(view: View) -> float:
    if isinstance(view, Panorama):  # a face of the cube that it is drawn on
        (left, right), (bottom, top) = view.longitudes, view.latitudes
        return 2 * max(view.width / abs(right - left), view.height / abs(top - bottom))
    return max(view.width, view.height)

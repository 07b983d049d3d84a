"""Reducing splats to a count, by what they add to pictures.

Two measures are multiplied: a splat's share of the pixels (LightGaussian, Fan et al. 2024), which keeps
surfaces closed, and the error that its removal leaves (Speedy-Splat, Hanson et al. 2025), which keeps detail.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.splats import SH_DC, Splats
from ..raster.backends import Backend, open_backend
from ..raster.contribution import contributions
from ..raster.renderer import Renderer
from .viewpoints import Spread, likely_cameras

type Progress = Callable[[float], object]  # is told the fraction done, and may raise to stop the work

# Two splats that cover for each other both look dispensable, so they are removed a part at a time.
ROUNDS = 4
VIEWS_PER_ROUND = 40
MEMORY = 0.5  # the weight of earlier rounds, whose cameras were others
PIXELS_PER_SPLAT = 0.25
LEAST_PIXELS, MOST_PIXELS = 128**2, 640**2
SKETCH_SPLATS = 100_000
UNSEEN = 0.02  # of the median measure: what a splat counts for that no view happened to see


def reduced(
    splats: Splats,
    count: int,
    cameras: Sequence[Camera] | None = None,
    backend: Backend | None = None,
    progress: Progress | None = None,
) -> Splats:
    """The `count` splats that matter most to these cameras or, with none, to likely ones. In their order."""
    if count >= len(splats):
        return splats
    return splats.take(most_important(splats, count, cameras, backend, progress))


def most_important(
    splats: Splats,
    count: int,
    cameras: Sequence[Camera] | None = None,
    backend: Backend | None = None,
    progress: Progress | None = None,
) -> NDArray[np.intp]:
    """The rising indices of what `reduced` keeps."""
    kept = np.arange(len(splats))
    if not 0 < count < len(splats):
        return kept[: max(count, 0)]
    renderer, spread = Renderer(backend or open_backend()), Spread.of(splats.positions)
    # View-dependent colour changes the ranking little. A colour of zero would count as unseen.
    splats = replace(splats, sh=np.fmax(splats.sh[:, :1], np.float32(-0.49 / SH_DC)))
    bulk = apparent_bulk(splats, spread)
    # Made-up views miss much, so they get a second opinion. Real ones need only a way to break ties.
    prior = bulk ** (0.05 if cameras else 1)
    if not cameras:
        sketch = renderer.upload(splats.take(highest(bulk, SKETCH_SPLATS)))
        cameras = likely_cameras(spread, sketch, renderer, ROUNDS * VIEWS_PER_ROUND)
    pixels = min(max(PIXELS_PER_SPLAT * len(splats), LEAST_PIXELS), MOST_PIXELS)

    def views(turn: int) -> Iterator[Camera]:
        chosen = _share_of(cameras, turn)
        for index, camera in enumerate(chosen):
            if progress:
                progress((turn + index / len(chosen)) / ROUNDS)
            zoom = math.sqrt(pixels / (camera.width * camera.height))
            yield camera.resized(math.ceil(zoom * camera.width), math.ceil(zoom * camera.height))

    measures = np.zeros((2, len(splats)))
    for turn in range(ROUNDS):
        model = renderer.upload(splats.take(kept) if turn else splats)
        measures = MEMORY * measures + contributions(renderer.backend, model, views(turn))
        floors = UNSEEN * np.median(measures, axis=1, keepdims=True) + 1e-30
        target = round(len(splats) * (count / len(splats)) ** ((turn + 1) / ROUNDS))
        best = highest((measures + floors).prod(axis=0) * prior[kept], target)
        kept, measures = kept[best], measures[:, best]
    return kept


def apparent_bulk(splats: Splats, spread: Spread) -> NDArray[np.float64]:
    """Opacity times the solid angle that a splat fills, roughly, from near the centre. Zero if not finite."""
    x, y, z = splats.log_scales.T.astype(np.float64)
    offsets = splats.positions - spread.centre
    with np.errstate(all="ignore"):
        area = np.exp(np.maximum(np.maximum(x + y, y + z), x + z))
        angle = area / (np.einsum("ij,ij->i", offsets, offsets) + spread.distance**2)
        return np.nan_to_num(np.minimum(angle, 1) / (1 + np.exp(-splats.opacity_logits)))


def highest(values: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """The rising indices of the `count` highest."""
    return np.sort(np.argpartition(-values, min(count, len(values)) - 1)[:count])


def _share_of(cameras: Sequence[Camera], turn: int) -> list[Camera]:
    """Evenly spaced, and others in each round if there are enough."""
    count = min(len(cameras), VIEWS_PER_ROUND)
    return [cameras[int((index + turn / ROUNDS) * len(cameras) / count)] for index in range(count)]

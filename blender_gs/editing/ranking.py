"""Reducing splats to a count, by what they add to pictures.

A splat counts for the error that its removal leaves (Speedy-Splat, Hanson et al. 2025), and for less the more
a neighbour resembles it, since it is merged into that one. Under made-up views its share of the pixels
(LightGaussian, Fan et al. 2024) counts too.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.progress import SILENT, Observer
from ..core.splats import SH_DC, Splats, sigmoid
from ..lod.likeness import heirs, highest, merged, partners
from ..raster.backends import Backend, open_backend
from ..raster.contribution import contributions
from ..raster.renderer import Renderer
from .viewpoints import Spread, likely_cameras

# Two splats that overlap can each look dispensable, so the splats are removed over several rounds.
ROUNDS = 4
VIEWS_PER_ROUND = 40
MEMORY = 0.5  # the weight of the scores of earlier rounds, which used other cameras
PIXELS_PER_SPLAT = 0.25
LEAST_PIXELS, MOST_PIXELS = 128**2, 640**2
SKETCH_SPLATS = 100_000
UNSEEN = 0.02  # the score of a splat that no view saw, as a share of the median


def reduced(
    splats: Splats,
    count: int,
    cameras: Sequence[Camera] | None = None,
    backend: Backend | None = None,
    observer: Observer = SILENT,
) -> Splats:
    """Returns `count` splats, in their old order, that look nearly the same from these cameras.

    With no cameras, likely views are made up.
    """
    return reduction(splats, count, cameras, backend, observer)[1]


def reduction(
    splats: Splats,
    count: int,
    cameras: Sequence[Camera] | None = None,
    backend: Backend | None = None,
    observer: Observer = SILENT,
) -> tuple[NDArray[np.intp], Splats]:
    """As `reduced`, but also returns the sorted indices of the splats into which the others were merged."""
    first_count = len(splats)
    kept = np.arange(first_count)
    if not 0 < count < first_count:
        return (kept, splats) if count > 0 else (kept[:0], splats.take(slice(0)))
    renderer, spread = Renderer(backend or open_backend()), Spread.of(splats.positions)
    # Made-up views miss much, so the score also weighs each splat's apparent size. With real cameras, that
    # only breaks ties.
    doubt = 0.02 if cameras else 1.0
    if not cameras:
        sketch = _plain(splats).take(highest(apparent_bulk(splats, spread), SKETCH_SPLATS))
        cameras = likely_cameras(spread, renderer.upload(sketch), renderer, ROUNDS * VIEWS_PER_ROUND)
    pixels = min(max(PIXELS_PER_SPLAT * first_count, LEAST_PIXELS), MOST_PIXELS)

    def views(turn: int) -> Iterator[Camera]:
        chosen = _share_of(cameras, turn)
        for index, camera in enumerate(chosen):
            observer.advance("Ranking splats", turn * len(chosen) + index, ROUNDS * len(chosen))
            zoom = math.sqrt(pixels / (camera.width * camera.height))
            yield camera.resized(math.ceil(zoom * camera.width), math.ceil(zoom * camera.height))

    measures = np.zeros((2, first_count))
    for turn in range(ROUNDS):
        model = renderer.upload(_plain(splats))
        measures = MEMORY * measures + contributions(renderer.backend, model, views(turn))
        shares, errors = measures + UNSEEN * np.median(measures, axis=1, keepdims=True) + 1e-30
        scores = errors * (shares * apparent_bulk(splats, spread)) ** doubt
        partner, likeness = partners(splats, scores, turn)
        target = round(first_count * (count / first_count) ** ((turn + 1) / ROUNDS))
        best = highest(scores * (1.02 - likeness) ** (2 + 2 * doubt), target)
        places = heirs(partner, best)
        kept, splats = kept[best], merged(splats, best, places)
        measures = np.array([np.bincount(places + 1, each)[1:] for each in measures])
    return kept, splats


def _plain(splats: Splats) -> Splats:
    """Drops the higher SH, which change the ranking little.

    Black is raised a little, or it would count as unseen.
    """
    return replace(splats, sh=np.fmax(splats.sh[:, :1], np.float32(-0.49 / SH_DC)))


def apparent_bulk(splats: Splats, spread: Spread) -> NDArray[np.float64]:
    """Opacity times the solid angle that a splat fills, roughly, from near the centre. Zero if not finite."""
    x, y, z = splats.log_scales.T.astype(np.float64)
    offsets = splats.positions - spread.centre
    with np.errstate(all="ignore"):
        log_area = np.max([x + y, y + z, x + z], axis=0)
        area = np.exp(log_area)
        angle = area / (np.einsum("ij,ij->i", offsets, offsets) + spread.distance**2)
        return np.asarray(np.nan_to_num(np.minimum(angle, 1) * sigmoid(splats.opacity_logits)))


def _share_of(cameras: Sequence[Camera], turn: int) -> list[Camera]:
    """Returns evenly spaced cameras for one round, and different ones in each round if there are enough."""
    count = min(len(cameras), VIEWS_PER_ROUND)
    return [cameras[int((index + turn / ROUNDS) * len(cameras) / count)] for index in range(count)]

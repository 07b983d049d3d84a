"""The two pictures of the splats that a compositor needs to put meshes among them.

With the meshes' premultiplied render M, the frame is

    whole (1 - alpha of M) + front (alpha of M) + M (1 - alpha of front)

so the meshes' own coverage, however soft, decides every edge.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..film.exposure import Sample, draw, same_picture
from ..film.light import Pixels
from ..film.quality import Quality
from ..raster.pipeline import Colour
from ..raster.renderer import Renderer
from .depth_limit import NUDGES, nudged

FAR = 1e10  # as in Cycles' Depth pass
HAZE = 0.15  # splats in front of a mesh with less alpha than this are haze


class Meshes(NamedTuple):
    limit: Pixels  # see depth_limit.py
    alpha: Pixels


class Layers(NamedTuple):
    whole: Pixels
    front: Pixels  # only what lies before the meshes
    depth: Pixels  # of the splats that are seen: never blurred, and never zero
    # The alpha that holdouts took from the whole, as red, and from the front, as green. None without any.
    holdout: Pixels | None


def sharp_layers(
    renderer: Renderer, sample: Sample, meshes: Meshes, quality: Quality, background: Colour | None
) -> Layers:
    """Draws the layers without blur. The `front` is valid until the renderer's next frame."""
    pixels, depth, holdout = draw(renderer, sample, quality, background, with_depth=True)
    assert depth is not None
    whole, seen = pixels.copy(), np.clip(depth, np.finfo(np.float32).tiny, FAR)
    if not meshes.limit.any():
        return Layers(whole, np.zeros_like(whole), seen, _holdout_layer(holdout, None))
    front, depth, front_holdout = draw(renderer, _before(meshes.limit, sample), quality, None, True)
    assert depth is not None
    # Haze in front of a mesh must not set the depth. That would keep the shadow off what shows past the
    # mesh's edge, and leave a bright rim.
    covered = np.flatnonzero(meshes.alpha > 0.5)
    alpha, front_alpha = meshes.alpha.flat[covered], front[..., 3].flat[covered]
    mostly_front = covered[alpha * front_alpha > np.maximum(1 - alpha, HAZE)]
    seen.flat[mostly_front] = depth.flat[mostly_front]
    return Layers(whole, front, seen, _holdout_layer(holdout, front_holdout))


def blurred_layers(
    renderer: Renderer,
    samples: Iterable[Sample],
    count: int,
    meshes: Meshes,
    quality: Quality,
    background: Colour | None,
    keep_going: Callable[[int], bool],
) -> tuple[Pixels, Pixels, Pixels | None]:
    """The means of the whole, the front and the holdout layer, over the samples that `keep_going` allows."""
    sums = np.zeros((3, *meshes.limit.shape, 4), np.float32)
    whole, front, holdout = pictures = np.zeros_like(sums)
    has_meshes, done = meshes.limit.any(), 0
    last, last_nudge, has_holdouts = None, None, False
    for sample in samples:
        if not keep_going(done):
            break
        # In most shots only the meshes move, and one picture of the splats serves all samples.
        has_moved, nudge = not (last and same_picture(sample, last)), done * NUDGES // count
        if has_moved:
            whole[:], _, hole = draw(renderer, sample, quality, background)
            if hole is not None:
                holdout[..., 0], has_holdouts = hole, True
        if has_meshes and (has_moved or nudge != last_nudge):
            cut = _before(nudged(meshes.limit, nudge), sample)
            front[:], _, hole = draw(renderer, cut, quality, None)
            if hole is not None:
                holdout[..., 1] = hole
        sums[:2] += pictures[:2]
        if has_holdouts:
            sums[2] += holdout
        last, last_nudge, done = sample, nudge, done + 1
    sums /= max(done, 1)
    return sums[0], sums[1], sums[2] if has_holdouts else None


def _before(limit: Pixels, sample: Sample) -> Sample:
    """Cuts a sample off at the depth limit.

    Its holdout mesh is dropped, as none lies in front of a visible mesh.
    """
    return replace(sample, depth_limit=limit, holdout_mesh=None)


def _holdout_layer(whole: Pixels | None, front: Pixels | None) -> Pixels | None:
    if whole is None:
        return None
    layer = np.zeros((*whole.shape, 4), np.float32)
    layer[..., 0], layer[..., 1] = whole, 0 if front is None else front
    return layer

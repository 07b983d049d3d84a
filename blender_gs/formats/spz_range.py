"""Fitting splats into the sizes that an SPZ can hold. A sky's dome in metres often has larger ones."""

import math
from dataclasses import replace

import numpy as np

from ..core.errors import UserError
from ..core.splats import Splats
from .pieces import PIECE, SplatSource, gathered, in_pieces, mapped, sampled, selected, sky_of
from .refusals import Note

MOST_LOG_SCALE = 255 / 16 - 10
SAMPLES = 4096
SKY_QUANTILE = 0.97  # of its splats' sizes, which takes in the wide ones that close the dome
MOST_CUT = 100  # splats that lose over half of their size; so few leave no hole


def fitted_to_spz(source: SplatSource, note: Note) -> SplatSource:
    """Shrinks a sky whose splats are too large towards the scene's middle, from where it looks the same.

    Other splats that are too large are refused.
    """
    is_sky = sky_of(source)
    if is_sky.any() and not is_sky.all():
        sky = gathered(selected(source, np.flatnonzero(is_sky)))
        if (excess := float(np.quantile(sky.log_scales.max(axis=1), SKY_QUANTILE)) - MOST_LOG_SCALE) > 0.01:
            scene = sampled(selected(source, np.flatnonzero(~is_sky)), SAMPLES)
            source = _with_nearer_sky(source, sky, scene, math.exp(-excess))
            note("The sky was brought nearer, since SPZ holds no splats as large as its.")

    def count_cut(part: slice) -> int:
        is_cut = source.take(part).log_scales > MOST_LOG_SCALE + math.log(2)
        return int(is_cut.any(axis=1).sum()) if is_cut.any() else 0

    if (count := sum(in_pieces(len(source), count_cut, 4 * PIECE))) > MOST_CUT:
        raise UserError(
            f"SPZ holds splats of up to 380 units, and {count:,} are far larger. "
            "Scale these down, crop them, or choose another format."
        )
    return source


def _with_nearer_sky(source: SplatSource, sky: Splats, scene: Splats, factor: float) -> SplatSource:
    middle = np.median(scene.positions, axis=0)
    sky_distances, distances = (np.linalg.norm(each.positions - middle, axis=1) for each in (sky, scene))
    if factor * np.quantile(sky_distances, 0.01) < np.quantile(distances, 0.99):
        raise UserError(
            "This scene is too wide for SPZ to hold a sky round it. "
            "Hide the sky (--no-sky), scale the scene down, or choose another format."
        )

    def nearer(piece: Splats) -> Splats:
        if not (is_sky := piece.is_sky[:, None]).any():
            return piece
        return replace(
            piece,
            positions=np.where(is_sky, middle + factor * (piece.positions - middle), piece.positions),
            log_scales=np.where(is_sky, piece.log_scales + math.log(factor), piece.log_scales),
        )

    return mapped(source, nearer)

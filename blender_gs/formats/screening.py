"""Leaving out the splats that no viewer can draw."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats
from .pieces import PIECE, in_pieces
from .refusals import Note
from .values import FLAT


def screened(splats: Splats, note: Note) -> Splats:
    """An infinite logit is a valid opacity, and a log scale of minus infinity a flat splat."""

    def faults(part: slice) -> NDArray[np.intp]:
        piece = splats.take(part)
        finite = [np.isfinite(array) for array in (piece.positions, piece.rotations, piece.sh)]
        valid = [*finite, piece.log_scales < np.inf, ~np.isnan(piece.opacity_logits)]
        rows = [np.nonzero(~mask)[0] for mask in valid if not mask.all()]
        return np.concatenate([*rows, np.empty(0, np.intp)]) + int(part.start)

    if found := [rows for rows in in_pieces(len(splats), faults, 4 * PIECE) if len(rows)]:
        is_kept = np.ones(len(splats), bool)
        is_kept[np.concatenate(found)] = False
        note(f"Dropped {(~is_kept).sum():,} of {len(splats):,} splats for a NaN or an infinite value.")
        splats = splats.take(is_kept)
    if splats.log_scales.min(initial=0) == -np.inf:
        splats = replace(splats, log_scales=np.nan_to_num(splats.log_scales, neginf=FLAT))
    return splats

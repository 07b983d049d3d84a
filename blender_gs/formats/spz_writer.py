"""Writing SPZ version 2, which every reader of SPZ opens."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from ..core.files import replacing
from ..core.splats import Splats, sigmoid
from . import values
from .gzip_stream import write_gzip
from .marks import comments_of
from .pieces import PIECE, in_pieces
from .spz import ANTIALIASED, COLOR_SCALE, HEADER, MAGIC
from .values import Bytes, Floats

USUAL_FRACTION_BITS = 12
SAMPLES = 4096
# Steps of the higher SH, in 128ths. Coarse ones pack smaller; Niantic's packer takes 8 for degree 1, else 16.
FINEST_SH_STEP, COARSEST_SH_STEP = 8, 14
SMALL_W = 0.4


def write_spz(path: Path, splats: Splats) -> None:
    sample = splats.take(slice(None, None, len(splats) // SAMPLES + 1))
    fraction_bits = _fraction_bits(splats, sample)
    position_signs, sh_signs = values.half_turn_signs("x", splats.sh.shape[1])
    sh_step = _sh_step(sample)
    sh_factors = 128 / sh_step * sh_signs[1:].ravel()

    def encode(part: slice) -> list[bytes]:
        piece = splats.take(part)
        fixed = np.rint(piece.positions * np.ldexp(position_signs, fraction_bits)).astype("<i4", order="C")
        rest = piece.sh.reshape(len(piece), -1)[:, 3:] * sh_factors
        tables = (
            np.stack([fixed.reshape(-1).view(np.uint8)[byte::4] for byte in range(3)], axis=1),
            values.to_bytes(255 * sigmoid(piece.opacity_logits)),
            values.to_bytes(piece.sh[:, 0] * (255 * COLOR_SCALE) + 127.5),
            values.to_bytes(16 * piece.log_scales + 160),
            _rotations(
                values.unit_planes(piece.rotations) * np.array([1, *position_signs], np.float32)[:, None]
            ),
            values.to_bytes(np.rint(rest) * sh_step + 128),
        )
        return [table.tobytes() for table in tables]

    flags = ANTIALIASED if splats.antialiased else 0
    header = HEADER.pack(MAGIC, 2, len(splats), splats.sh_degree, fraction_bits, flags, 0)
    tables = zip(*in_pieces(len(splats), encode, 2 * PIECE), strict=True)
    # An extension record would be the format's own place, but some readers refuse a file that has one.
    comment = "\n".join(comments_of(replace(splats, antialiased=False)))
    with replacing(path) as stream:
        write_gzip(stream, itertools.chain([header], *tables), comment)


def _fraction_bits(splats: Splats, sample: Splats) -> int:
    """Of a position's 24: more than usual for a tiny scene, and fewer for a vast one."""
    reach = max(float(splats.positions.max()), -float(splats.positions.min()), 2**-8)
    fitting = math.floor(math.log2((2**23 - 1) / reach))
    log_size = float(np.median(sample.log_scales.max(axis=1)))
    if not -9.5 < log_size < 5.5:
        raise UserError("SPZ holds splats of 0.00005 to 380 units. Scale these, or choose another format.")
    size_bits = -log_size / math.log(2)
    if fitting < np.clip(size_bits + 1, 0, USUAL_FRACTION_BITS):
        raise UserError(
            f"These splats reach {reach:,.0f} units from zero, too far for SPZ to place ones of their size. "
            "Crop them, move them to zero, or choose another format."
        )
    return min(fitting, max(USUAL_FRACTION_BITS, math.ceil(size_bits) + 4))


def _rotations(planes: Floats) -> Bytes:
    """Readers work w out from x, y and z, so a small w takes on their rounding many times over."""
    planes = planes * np.copysign(np.float32(1), planes[0])
    levels = 127.5 * planes[1:] + 127.5
    result = values.to_bytes(levels)
    # There, take whichever of the eight levels around gives the nearest rotation.
    small = np.flatnonzero(planes[0] < SMALL_W)
    corners = np.array(list(itertools.product((0, 1), repeat=3)), np.float32)[..., None]
    options = (np.floor(levels[:, small]) + corners).clip(0, 255)
    xyz = options / 127.5 - 1
    squares = np.einsum("ijk,ijk->ik", xyz, xyz)
    errors = xyz - planes[1:, small]
    w_errors = np.sqrt(np.maximum(1 - squares, 0)) - planes[0, small]
    best = (np.einsum("ijk,ijk->ik", errors, errors) + w_errors**2).argmin(axis=0)
    result[:, small] = np.take_along_axis(options, best[None, None], axis=0)[0]
    return result.T


def _sh_step(sample: Splats) -> int:
    levels = 128 * sample.sh[:, 1:].clip(-1, 1)
    if not (levels % 1).any():  # an SPZ's own SH are not rounded a second time
        return 1
    return int(np.clip(4 * levels.std(), FINEST_SH_STEP, COARSEST_SH_STEP))

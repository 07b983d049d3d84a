"""Kevin Kwok's .splat: 32 bytes a splat, with no header and no higher SH."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.files import replacing
from ..core.splats import Splats, sigmoid
from . import values
from .pieces import SplatSource, decoded, in_pieces
from .refusals import Note, check_count, reading

ROW = np.dtype([("position", "<3f4"), ("scale", "<3f4"), ("rgb", "3u1"), ("alpha", "u1"), ("wxyz", "4u1")])


def read_dot_splat(path: Path, _note: Note) -> Splats:
    def decode(piece: Splats, part: slice) -> None:
        own = rows[part]
        piece.positions[:] = own["position"]
        piece.log_scales[:] = np.log(np.abs(own["scale"].copy()))
        piece.rotations[:] = own["wxyz"].astype(np.float32) / 128 - 1
        piece.opacity_logits[:] = values.LOGIT_OF_BYTE.take(own["alpha"])
        piece.sh[:, 0] = values.base_sh(own["rgb"].astype(np.float32) / 255)

    with reading(path, ".splat"):
        size = path.stat().st_size
        if not size or size % ROW.itemsize:
            raise ValueError(f"it has {size:,} bytes, and each splat takes {ROW.itemsize}")
        check_count(path, size // ROW.itemsize, 1, size)
        rows = np.asarray(np.memmap(path, ROW, "r"))
        if (rows["scale"][:1000] < 0).mean() > 0.1:  # there is no header to tell another kind of file by
            raise ValueError("its sizes are negative")
        return decoded(len(rows), 1, decode)


def write_dot_splat(path: Path, splats: SplatSource) -> None:
    def encode(part: slice) -> NDArray[Any]:
        piece = splats.take(part)
        rows = np.empty(len(piece), ROW)
        rows["position"], rows["scale"] = piece.positions, np.exp(piece.log_scales.clip(max=80))
        rows["rgb"] = values.to_bytes(255 * values.base_colors(piece))
        rows["alpha"] = values.to_bytes(255 * sigmoid(piece.opacity_logits))
        rows["wxyz"] = values.to_bytes(128 * values.unit_planes(piece.rotations) + 128).T
        return rows

    with replacing(path) as stream:
        stream.writelines(rows.tobytes() for rows in in_pieces(len(splats), encode))

"""The standard splat PLY of Kerbl et al. 2023, and plain coloured point clouds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.files import replacing
from ..core.splats import Splats
from .compressed_ply import decode_compressed
from .marks import comments_of, marked
from .pieces import PIECE, decoded, in_pieces
from .ply_file import Element, PlyFile, header, rest_by_coefficient, rest_names
from .refusals import Note, check_count, ignore, reading
from .values import FLAT, OPAQUE_LOGIT, Floats

POSITION = ("x", "y", "z")
NORMAL = ("nx", "ny", "nz")  # always zero, but viewers that read by offset expect them
COLOR = ("red", "green", "blue")
SH_BASE = ("f_dc_0", "f_dc_1", "f_dc_2")
SCALE = ("scale_0", "scale_1", "scale_2")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
SURFELS_COMMENT = "splatrendermode: 2dgs"  # Brush's, on files whose third scale means nothing
FAR = 100  # float64 positions this many times their spread from zero get an origin


def read_ply(path: Path, note: Note = ignore) -> Splats:
    """A standard or a compressed PLY, whatever its name says."""
    with reading(path, "PLY"):
        ply = PlyFile(path)
        decode = decode_compressed if "packed_position" in ply.columns("vertex") else _decode_standard
        return marked(decode(ply, note), ply.comments)


def write_ply(path: Path, splats: Splats) -> None:
    names = [*POSITION, *NORMAL, *SH_BASE, *rest_names(splats.sh.shape[1]), "opacity", *SCALE, *ROTATION]

    def encode(part: slice) -> Floats:
        piece = splats.take(part)
        logits = np.nan_to_num(piece.opacity_logits, nan=np.nan, posinf=OPAQUE_LOGIT, neginf=-OPAQUE_LOGIT)
        colors = (piece.sh[:, 0], *piece.sh[:, 1:].transpose(2, 0, 1))
        shape = (logits[:, None], piece.log_scales, piece.rotations)
        rows = np.empty((len(piece), len(names)), "<f4")
        return np.concatenate((piece.positions, np.zeros_like(piece.positions), *colors, *shape), 1, rows)

    with replacing(path) as stream:
        vertices = Element(len(splats), dict.fromkeys(names, "float"))
        stream.write(header(comments_of(splats), {"vertex": vertices}))
        stream.writelines(rows.data for rows in in_pieces(len(splats), encode, PIECE // 2))


def read_point_cloud(path: Path) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """Positions and colours. A cloud without colours is grey."""
    with reading(path, "PLY"):
        vertices = PlyFile(path).table("vertex", POSITION)
    positions = structured_to_unstructured(vertices[list(POSITION)], np.float64, copy=True)
    if not set(COLOR) <= set(vertices.dtype.names or ()):
        return positions, np.full(positions.shape, 128, np.uint8)
    colors = structured_to_unstructured(vertices[list(COLOR)])
    white = 1.0 if colors.dtype.kind == "f" and colors.max(initial=0) <= 1 else 255.0
    white = 65535.0 if colors.dtype.name == "uint16" else white
    return positions, np.rint(colors * (255 / white)).clip(0, 255).astype(np.uint8)


def write_point_cloud(path: Path, positions: NDArray[np.float32], colors: NDArray[np.uint8]) -> None:
    layout = np.dtype([(name, "<f4") for name in POSITION + NORMAL] + [(name, "u1") for name in COLOR])
    rows = unstructured_to_structured(np.hstack([positions, np.zeros_like(positions), colors]), layout)
    properties = dict.fromkeys(POSITION + NORMAL, "float") | dict.fromkeys(COLOR, "uchar")
    with replacing(path) as stream:
        stream.write(header([], {"vertex": Element(len(rows), properties)}) + rows.tobytes())


def _decode_standard(ply: PlyFile, note: Note) -> Splats:
    names = ply.columns("vertex")
    if "f_dc_0" not in names:
        raise UserError(f"{ply.path} holds a mesh or a plain point cloud, not Gaussian splats.")
    is_flat = "scale_2" not in names or SURFELS_COMMENT in map(str.casefold, ply.comments)
    scale = (*SCALE[:2], SCALE[0]) if is_flat else SCALE
    sh = (*SH_BASE, *rest_by_coefficient(names, note))
    groups = (POSITION, scale, ROTATION, ("opacity",), sh)
    vertices = ply.table("vertex", list(dict.fromkeys(name for group in groups for name in group)))
    check_count(ply.path, len(vertices), len(sh) // 3, ply.path.stat().st_size)
    columns = [np.array([names.index(name) for name in group]) for group in groups]
    is_plain = all(vertices.dtype[name] == np.float32 for name in names)
    origin = _origin(vertices)

    def decode(piece: Splats, part: slice) -> None:
        rows = vertices[part]
        rows = rows.view(np.float32) if is_plain else structured_to_unstructured(rows, np.float32)
        # A header of any length leaves them unaligned.
        rows = np.require(rows, requirements=["C", "A"]).reshape(len(piece), -1)
        arrays = (piece.positions, piece.log_scales, piece.rotations, piece.opacity_logits, piece.sh)
        for array, indices in zip(arrays, columns, strict=True):
            rows.take(indices, axis=1, out=array.reshape(len(piece), -1), mode="wrap")
        if is_flat:
            piece.log_scales[:, 2] = FLAT
        if origin.any():
            piece.positions[:] = structured_to_unstructured(vertices[part][list(POSITION)]) - origin

    return replace(decoded(len(vertices), len(sh) // 3, decode), origin=origin)


def _origin(vertices: NDArray[Any]) -> NDArray[np.float64]:
    """Zero, unless float32 would round off geo-referenced positions."""
    if vertices.dtype["x"].itemsize == 8:
        sample = structured_to_unstructured(
            vertices[:: len(vertices) // 4096 + 1][list(POSITION)], np.float64
        )
        if len(sample := sample[np.isfinite(sample).all(axis=1)]):
            centre: NDArray[np.float64] = np.median(sample, axis=0).round()
            if np.abs(centre).max() > FAR * max(1, np.median(np.abs(sample - centre).max(axis=1))):
                return centre
    return np.zeros(3)

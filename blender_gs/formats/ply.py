"""The splat PLY of Kerbl et al. 2023, and plain coloured point clouds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from numpy.typing import NDArray
from plyfile import PlyData, PlyElement

from ..core.constants import ARRAYS
from ..core.files import replacing
from ..core.splats import Splats
from .compressed_ply import decode_compressed
from .marks import comments_of, marked
from .pieces import SplatSource, decoded, first_of, in_pieces, with_sky_last
from .ply_dialects import ROTATION, SCALE, SH_BASE, Dialect, standard_columns, unit_colors
from .ply_file import COLOR, NORMAL, POSITION, PlyFile, Table, header, rest_names
from .refusals import Note, check_count, ignore, reading
from .values import OPAQUE_LOGIT, Floats, to_bytes

FAR = 100  # Positions of 64 bits get an origin if they lie this many times their spread from zero.


def read_ply(path: Path, note: Note = ignore) -> Splats:
    """Reads a standard or a compressed PLY, which it tells apart by content and not by name."""
    with reading(path, "PLY"):
        ply = PlyFile(path)
        decode = decode_compressed if "packed_position" in ply.columns("vertex") else _decode_standard
        splats = decode(ply, note)
        return marked(splats, ply.comments, splats.antialiased, note)


def write_ply(path: Path, splats: SplatSource) -> None:
    splats = with_sky_last(splats)
    first = first_of(splats)
    names = [*POSITION, *NORMAL, *SH_BASE, *rest_names(first.sh.shape[1]), "opacity", *SCALE, *ROTATION]

    def encode(part: slice) -> Floats:
        piece = splats.take(part)
        logits = np.nan_to_num(piece.opacity_logits, nan=np.nan, posinf=OPAQUE_LOGIT, neginf=-OPAQUE_LOGIT)
        colors = (piece.sh[:, 0], *piece.sh[:, 1:].transpose(2, 0, 1))
        shape = (logits[:, None], piece.log_scales, piece.rotations)
        rows = np.empty((len(piece), len(names)), "<f4")
        return np.concatenate((piece.positions, np.zeros_like(piece.positions), *colors, *shape), 1, rows)

    with replacing(path) as stream:
        stream.write(header(comments_of(splats), {"vertex": (len(splats), "float", names)}))
        stream.writelines(rows.data for rows in in_pieces(len(splats), encode))


def read_point_cloud(path: Path) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """Positions and colours, also of a mesh's vertices. A cloud without colours is grey."""
    with reading(path, "PLY"):
        ply = PlyFile(path)
        names = standard_columns(ply.columns("vertex"))
        position = [names.get(name, name) for name in POSITION]
        vertices = ply.table("vertex", position).whole()
    positions = structured_to_unstructured(vertices[position], np.float64, copy=True)
    if not set(COLOR) <= names.keys():
        return positions, np.full(positions.shape, 128, np.uint8)
    colors = structured_to_unstructured(vertices[[names[name] for name in COLOR]])
    return positions, to_bytes(255 * np.nan_to_num(unit_colors(colors, colors.dtype)))


def write_point_cloud(path: Path, positions: NDArray[np.float32], colors: NDArray[np.uint8]) -> None:
    layout = np.dtype([(name, "<f4") for name in POSITION + NORMAL] + [(name, "u1") for name in COLOR])
    rows = unstructured_to_structured(np.hstack([positions, np.zeros_like(positions), colors]), layout)
    with replacing(path) as stream:
        PlyData([PlyElement.describe(rows, "vertex")], byte_order="<").write(stream)


def _decode_standard(ply: PlyFile, note: Note) -> Splats:
    dialect = Dialect(ply, note)
    table, names, position = dialect.table, ply.columns("vertex"), dialect.groups[0]
    coefficient_count = len(dialect.groups[-1]) // 3
    check_count(ply.path, table.count, coefficient_count, ply.path.stat().st_size)
    columns = [np.array([names.index(name) for name in group]) for group in dialect.groups]
    is_plain = all(table.dtype[name] == np.float32 for name in names)
    extras = {name: np.empty(table.count, table.dtype[column]) for name, column in dialect.extras.items()}
    origin = _origin(table, position)

    def decode(piece: Splats, part: slice) -> None:
        rows = table.rows(part)
        numbers = rows.view(np.float32) if is_plain else structured_to_unstructured(rows, np.float32)
        numbers = np.ascontiguousarray(numbers).reshape(len(piece), -1)
        for name, indices in zip(ARRAYS, columns, strict=True):
            numbers.take(indices, axis=1, out=getattr(piece, name).reshape(len(piece), -1), mode="wrap")
        for name, column in dialect.extras.items():
            extras[name][part] = rows[column]
        if origin.any():
            piece.positions[:] = structured_to_unstructured(rows[position]) - origin

    splats = replace(decoded(table.count, coefficient_count, decode), origin=origin)
    return dialect.standardized(splats, extras)


def _origin(table: Table, position: list[str]) -> NDArray[np.float64]:
    """Returns an offset for geo-referenced positions that float32 would round off, or else zero."""
    if table.count and table.dtype[position[0]].itemsize == 8:
        starts = range(0, table.count, max(table.count // 64, 64))
        rows: list[NDArray[Any]] = [table.rows(slice(at, min(at + 64, table.count))) for at in starts]
        sample = structured_to_unstructured(np.concatenate(rows)[position], np.float64)
        if len(sample := sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)]):
            centre: NDArray[np.float64] = np.median(sample, axis=0).round()
            if np.abs(centre).max() > FAR * max(1, np.median(np.abs(sample - centre).max(axis=1))):
                return centre
    return np.zeros(3)

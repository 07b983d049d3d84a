"""SuperSplat's compressed PLY: 16 bytes a splat, quantized within the bounds of each chunk of 256, and a byte
for each higher SH value.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ..core.constants import ARRAYS
from ..core.files import replacing
from ..core.splats import Splats, sigmoid
from . import values
from .chunks import CHUNK, chunk_rows
from .marks import comments_of
from .pieces import SplatSource, decoded, first_of, in_pieces, without_higher_sh
from .ply_dialects import note_other_columns
from .ply_file import PlyFile, header, rest_by_coefficient, rest_names
from .refusals import Note, check_count
from .values import Floats

type Words = NDArray[np.uint32]

_BOUNDED = (("x", "y", "z"), ("scale_x", "scale_y", "scale_z"), ("r", "g", "b"))
BOUNDS = [f"{end}_{name}" for names in _BOUNDED for end in ("min", "max") for name in names]
WORDS = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
# The widths of the fields of a word, from its top. A rotation's come below two bits, a colour's above eight.
VECTOR, ROTATION, COLOR = (11, 10, 11), (10, 10, 10), (8, 8, 8)
SH_STEP = 1 / 32
# The words of a row that only fills its chunk up: a transparent splat, with a slight turn to know it by.
FILLER = (0, 511 << 20 | 512 << 10 | 513, 0, 0)


def decode_compressed(ply: PlyFile, note: Note) -> Splats:
    vertices = ply.table("vertex", WORDS)
    bound_names = BOUNDS if "min_r" in ply.columns("chunk") else BOUNDS[:12]
    chunks = ply.table("chunk", bound_names).whole()
    rest = rest_by_coefficient(ply.columns("sh"), note)
    sh = ply.table("sh", rest) if rest else vertices
    if len(chunks) * CHUNK < vertices.count or sh.count != vertices.count:
        raise ValueError("its tables of chunks, vertices and SH do not fit together")
    if any(sh.dtype[name] != np.uint8 for name in ply.columns("sh") if rest):
        raise ValueError("its SH are not bytes")
    check_count(ply.path, vertices.count, len(rest) // 3 + 1, ply.path.stat().st_size)
    note_other_columns(ply, {"vertex": WORDS, "chunk": BOUNDS, "sh": rest_names(25)}, note)
    # The axes are chunk, quantity, minimum or maximum, and component. Older files have no bounds for colours.
    bounds = np.tile(np.array([[0], [1]], np.float32), (len(chunks), 3, 1, 3))
    bounds.reshape(-1, 18)[:, : len(bound_names)] = structured_to_unstructured(chunks[bound_names])
    sh_columns = np.array([ply.columns("sh").index(name) for name in rest], np.intp)
    is_filler = np.empty(vertices.count, bool)

    def decode(piece: Splats, part: slice) -> None:
        words = vertices.rows(part)
        position, rotation, scale, color = (words[name].astype(np.uint32) for name in WORDS)
        is_filler[part] = (rotation == FILLER[1]) & ((position | scale | color) == 0)
        own = bounds[part.start // CHUNK : -(-part.stop // CHUNK)].transpose(1, 2, 3, 0)
        low, high = own.repeat(CHUNK, axis=3)[..., : len(piece)].swapaxes(0, 1)
        shares = np.array(
            [_unpack(position, VECTOR), _unpack(scale, VECTOR), _unpack(color >> np.uint32(8), COLOR)]
        )
        positions, log_scales, colors = low * (1 - shares) + high * shares
        piece.positions[:], piece.log_scales[:] = positions.T, log_scales.T
        piece.rotations[:] = values.from_smallest_three(rotation >> 30, 2 * _unpack(rotation, ROTATION) - 1)
        piece.opacity_logits[:] = values.LOGIT_OF_BYTE.take(color & 255)
        if rest:
            levels = (
                sh.rows(part).view(np.uint8).reshape(len(piece), -1).take(sh_columns, axis=1, mode="wrap")
            )
            centred = levels.astype(np.float32)
            centred -= 127.5
            np.multiply(centred, SH_STEP, out=piece.sh.reshape(len(piece), -1)[:, 3:])
        piece.sh[:, 0] = values.base_sh(colors).T

    return _without_filler(decoded(vertices.count, len(rest) // 3 + 1, decode), is_filler)


def write_compressed_ply(path: Path, source: SplatSource) -> None:
    order, pieces = _sort_and_encode(without_higher_sh(source))
    count, first = len(order), first_of(source)
    elements = {"chunk": (-(-count // CHUNK), "float", BOUNDS), "vertex": (count, "uint", WORDS)}
    if rest := rest_names(first.sh.shape[1]):
        elements["sh"] = (count, "uchar", rest)
    levels = np.empty((len(source), len(rest)), np.uint8)

    def encode_sh(part: slice) -> None:
        rounded = (source.take(part).sh / SH_STEP + 128).clip(0, 255).astype(np.uint8)
        by_channel = np.arange(rounded[0].size).reshape(-1, 3)[1:].T.ravel()
        rounded.reshape(len(rounded), -1).take(by_channel, axis=1, out=levels[part], mode="wrap")

    with replacing(path) as stream:
        stream.write(header(comments_of(source), elements))
        stream.writelines(rows.data for table in zip(*pieces, strict=True) for rows in table)
        if rest:
            list(in_pieces(len(source), encode_sh))
            stream.writelines(in_pieces(count, lambda part: levels.take(order[part], axis=0).data))


def _sort_and_encode(splats: Splats) -> tuple[NDArray[np.intp], list[tuple[Floats, Words]]]:
    order, is_filler = chunk_rows(splats)

    def encode(part: slice) -> tuple[Floats, Words]:
        bounds, words = _encode(splats, order[part])
        words[is_filler[part]] = FILLER
        return bounds, words

    return order, list(in_pieces(len(order), encode))


def _without_filler(splats: Splats, is_filler: NDArray[np.bool_]) -> Splats:
    """Closes the gaps in place, since filler lies near the end and a copy would double the memory."""
    if not is_filler.any():
        return splats
    start = int(is_filler.argmax())
    kept = start + np.flatnonzero(~is_filler[start:])
    for array in (getattr(splats, name) for name in ARRAYS):
        array[start : start + len(kept)] = array[kept]
    return splats.take(slice(start + len(kept)))


def _encode(splats: Splats, indices: NDArray[np.intp]) -> tuple[Floats, Words]:
    """The rows of the tables of chunks and of vertices."""
    piece = splats.take(np.pad(indices, (0, -len(indices) % CHUNK), "edge"))
    bounded = (piece.positions, piece.log_scales.clip(values.FLAT, -values.FLAT), values.base_colors(piece))
    planes = np.array([array.T for array in bounded], np.float32, order="C").reshape(3, 3, -1, CHUNK)
    low, high = planes.min(axis=3, keepdims=True), planes.max(axis=3, keepdims=True)
    position, scale, color = ((planes - low) / np.maximum(high - low, 1e-30)).reshape(3, 3, -1)
    largest, three = values.smallest_three(piece.rotations)
    words = (
        _pack(position, VECTOR),
        largest.astype(np.uint32) << 30 | _pack(0.5 * three + 0.5, ROTATION),
        _pack(scale, VECTOR),
        _pack(color, COLOR) << 8 | values.to_bytes(255 * sigmoid(piece.opacity_logits)),
    )
    return (
        np.ascontiguousarray(np.concatenate([low, high], axis=1).reshape(18, -1).T),
        np.stack(words, axis=1)[: len(indices)],
    )


def _fields(widths: tuple[int, int, int]) -> tuple[Words, Words]:
    """Columns of each field's shift and its largest value."""
    shifts, tops = (widths[1] + widths[2], widths[2], 0), [2**width - 1 for width in widths]
    return np.array(shifts, np.uint32)[:, None], np.array(tops, np.uint32)[:, None]


def _pack(shares: NDArray[Any], widths: tuple[int, int, int]) -> Words:
    shifts, tops = _fields(widths)
    levels = np.rint(shares.clip(0, 1) * tops.astype(np.float32)).astype(np.uint32)
    words: Words = np.bitwise_or.reduce(levels << shifts)
    return words


def _unpack(words: Words, widths: tuple[int, int, int]) -> Floats:
    shifts, tops = _fields(widths)
    return np.asarray(np.divide(words >> shifts & tops, tops, dtype=np.float32))

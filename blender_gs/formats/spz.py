"""Niantic's SPZ. Versions 1 to 3 are one gzip stream, and version 4 has a zstd stream for each attribute.

All four are read. Version 2 is written, because every reader of SPZ opens it.
"""

import gzip
import io
import itertools
import math
import struct
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.files import replacing
from ..core.reshape import transformed
from ..core.splats import Splats, sh_coefficient_count, sigmoid
from ..core.threads import map_ahead
from . import values
from .marks import comments_of, marked
from .pieces import PIECE, SplatSource, bounds, decoded, in_pieces, mapped, sampled
from .refusals import Note, check_count, kept_coefficients, note_tree, note_unread, reading
from .values import Bytes, Floats

MAGIC, HEADER = b"NGSP", struct.Struct("<4sIIBBBB")
ANTIALIASED, HAS_RECORDS, HAS_TREE = 1, 2, 128  # The last flag is Spark's, for its levels of detail.
COLOR_SCALE = 0.15
AXES_RECORD = 0xADBE0003
UNDRAWN_RECORDS = (0xADBE0001, 0xADBE0002)  # how finely the SH were rounded, and limits for a viewer's camera
MOST_RECORD_BYTES = 2**24
# Where X, Y and Z point, by the record's number. With no record, a file is as the specification says.
AXES = "RUB LDB RDB LUB RUB LDF RDF LUF RUF LFD RFD LFU RFU LBD RBD LBU RBU"
USUAL_FRACTION_BITS = 12
SAMPLES = 4096
# Steps of the higher SH, in 128ths. Coarse ones pack smaller; Niantic's packer takes 8 for degree 1, else 16.
FINEST_SH_STEP, COARSEST_SH_STEP = 8, 14
SMALL_W = 0.4
GZIP_MAGIC = b"\x1f\x8b"
GZIP_HAS_COMMENT, GZIP_HEADER_SIZE = 16, 10
GZIP_LEVEL = 4  # on splats, the usual 6 takes three times as long to save 3%


class Header(NamedTuple):
    magic: bytes
    version: int
    splats: int
    sh_degree: int
    fraction_bits: int
    flags: int
    streams: int

    @property
    def row_sizes(self) -> list[int]:
        """Of positions, opacities, colours, scales, rotations, higher SH, and a tree's children."""
        rest = 3 * (sh_coefficient_count(self.sh_degree) - 1)
        tree = [2, 4] if self.flags & HAS_TREE else []  # their number, and the first one's index
        return [6 if self.version == 1 else 9, 1, 3, 3, 3 if self.version < 3 else 4, rest, *tree]


def read_spz(path: Path, note: Note) -> Splats:
    with reading(path, "SPZ"):
        return decode_spz(path, path.read_bytes(), note)


def decode_spz(path: Path, data: bytes, note: Note, axes: str = "") -> Splats:
    """Decodes an SPZ file's bytes. `axes` overrides the file's own, for a container such as glTF."""
    is_zipped = data.startswith(GZIP_MAGIC)
    stream = gzip.GzipFile(fileobj=io.BytesIO(data)) if is_zipped else io.BytesIO(data)
    start = stream.read(HEADER.size)
    if not start.startswith(MAGIC):
        raise UserError(f"{path} is not an SPZ file.")
    header = Header(*HEADER.unpack(start))
    if not 1 <= header.version <= 4:
        raise UserError(f"{path} is SPZ version {header.version}. Versions 1 to 4 can be read.")
    coefficient_count = kept_coefficients(sh_coefficient_count(header.sh_degree), note)
    check_count(path, header.splats, coefficient_count, len(data))
    sizes = [header.splats * size for size in header.row_sizes]
    blocks, records = _zstd_blocks(data, sizes) if header.version == 4 else _blocks_in_turn(stream, sizes)
    tables = [
        block.reshape(header.splats, size) for block, size in zip(blocks, header.row_sizes, strict=True)
    ]
    stated_axes = _read_records(records if header.flags & HAS_RECORDS else b"", note)
    axes = axes or stated_axes
    if flags := header.flags & ~(ANTIALIASED | HAS_RECORDS | HAS_TREE):
        note_unread([f"the flags {flags:#04x}"], note)
    logit_of = values.LOGIT_OF_BYTE
    if header.flags & HAS_TREE:
        note_tree(is_leaf := np.asarray(~tables[6].any(axis=1)), note)
        tables = [table[is_leaf] for table in tables[:6]]
        logit_of = values.logits(np.arange(256) * 2 / 255)  # A tree's opacities run up to 2.
    signs = values.half_turn_signs("x", coefficient_count)

    def decode(piece: Splats, part: slice) -> None:
        positions, alphas, colors, scales, rotations, sh = (table[part] for table in tables)
        piece.positions[:] = _decode_positions(positions, header) * signs[0]
        piece.log_scales[:] = scales.astype(np.float32) / 16 - 10
        piece.rotations[:] = _decode_rotations(rotations) * np.array([1, *signs[0]], np.float32)
        piece.opacity_logits[:] = logit_of.take(alphas[:, 0])
        piece.sh[:, 0] = (colors.astype(np.float32) / 255 - 0.5) / COLOR_SCALE
        rest = (sh[:, : 3 * coefficient_count - 3] ^ 128).view(np.int8).astype(np.float32)
        np.multiply(rest, signs[1][1:].ravel() / 128, out=piece.sh.reshape(len(piece), -1)[:, 3:])

    splats = decoded(len(tables[0]), coefficient_count, decode)
    if axes != "RUB":
        splats = transformed(splats, _to_ply_axes(axes) @ _to_ply_axes("RUB"))
    comments = _gzip_comment(data).splitlines() if is_zipped else []
    return marked(splats, comments, bool(header.flags & ANTIALIASED), note)


def _blocks_in_turn(stream: io.BufferedIOBase, sizes: list[int]) -> tuple[list[Bytes], bytes]:
    blocks = [_block(stream, size) for size in sizes]
    records = stream.read(MOST_RECORD_BYTES + 1)  # reaching the end also tests gzip's checksum
    if len(records) > MOST_RECORD_BYTES:
        raise ValueError(
            f"it unpacks to more than {MOST_RECORD_BYTES // 10**6} MB past its splats, the limit"
        )
    return blocks, records


def _zstd_blocks(data: bytes, sizes: list[int]) -> tuple[list[Bytes], bytes]:
    import zstandard  # no other file needs it, and it is slow to load

    def unpack(index: int) -> Bytes:
        if not sizes[index]:
            return np.empty(0, np.uint8)
        if lengths[index][1] != sizes[index]:
            raise ValueError("its streams do not fit its count of splats")
        start = contents + 16 * len(lengths) + sum(packed for packed, _ in lengths[:index])
        frame = memoryview(data)[start : start + lengths[index][0]]
        if len(frame) < lengths[index][0]:
            raise ValueError("it ends before its streams do")
        try:
            return _block(zstandard.ZstdDecompressor().stream_reader(frame), sizes[index])
        except zstandard.ZstdError as error:
            raise ValueError(error) from error

    stream_count, contents = struct.unpack_from("<BI", data, 15)
    lengths = [struct.unpack_from("<QQ", data, contents + 16 * index) for index in range(stream_count)]
    return list(map_ahead(unpack, range(len(sizes)))), data[32:contents][:MOST_RECORD_BYTES]


def _block(stream: Any, size: int) -> Bytes:
    block = np.empty(size, np.uint8)
    for start in range(0, size, 2**18):  # a single call would unpack into a second buffer as large
        part = block[start : start + 2**18]
        if stream.readinto(part.data) < len(part):
            raise ValueError("its header promises more splats than it holds")
    return block


def _read_records(records: bytes, note: Note) -> str:
    """Gives the axes that the file's extension records name."""
    axes, unread, start = "RUB", dict[str, None](), 0
    while start + 8 <= len(records):
        kind, length = struct.unpack_from("<II", records, start)
        if kind == AXES_RECORD:
            axes = AXES.split()[struct.unpack_from("<I", records, start + 8)[0]]
        elif kind not in UNDRAWN_RECORDS and kind and len(unread) < 10:
            unread[f"the extension {kind:#010x}"] = None
        start += 8 + length
    note_unread(unread, note)
    return axes


def _to_ply_axes(axes: str) -> NDArray[np.float64]:
    matrix = np.diag([0.0, 0, 0, 1])
    for column, letter in enumerate(axes):
        is_opposite, row = divmod("RDFLUB".index(letter), 3)
        matrix[row, column] = -1 if is_opposite else 1
    return matrix


def _decode_positions(rows: Bytes, header: Header) -> NDArray[Any]:
    if header.version == 1:
        return rows.view("<f2")
    low, middle, high = rows.reshape(-1, 3).T
    fixed = high.view(np.int8).astype(np.int32) << 16 | middle.astype(np.int32) << 8 | low
    return np.ldexp(fixed.astype(np.float32), -header.fraction_bits).reshape(-1, 3)


def _decode_rotations(rows: Bytes) -> Floats:
    if rows.shape[1] == 3:
        xyz = rows.astype(np.float32) / 127.5 - 1
        return np.column_stack([np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", xyz, xyz), 0)), xyz])
    words = rows.copy().view("<u4")[:, 0]
    fields = words >> np.array([[20], [10], [0]], np.uint32)
    three = (fields & 511).astype(np.float32) * (1 - (fields >> 8 & 2).astype(np.float32)) / 511
    return np.roll(values.from_smallest_three(words >> 30, three), 1, axis=1)


def write_spz(path: Path, splats: SplatSource) -> None:
    sample = sampled(splats, SAMPLES)
    fraction_bits = _fraction_bits(max(float(np.abs(bounds(splats)).max()), 2**-8), sample)
    position_signs, sh_signs = values.half_turn_signs("x", sample.sh.shape[1])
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
            _encode_rotations(
                values.unit_planes(piece.rotations) * np.array([1, *position_signs], np.float32)[:, None]
            ),
            values.to_bytes(np.rint(rest) * sh_step + 128),
        )
        return [table.tobytes() for table in tables]

    flags = ANTIALIASED if sample.antialiased else 0
    header = HEADER.pack(MAGIC, 2, len(splats), sample.sh_degree, fraction_bits, flags, 0)
    tables = zip(*in_pieces(len(splats), encode, 2 * PIECE), strict=True)
    # An extension record would be the format's own place, but some readers refuse a file that has one.
    comment = "\n".join(comments_of(mapped(splats, lambda piece: replace(piece, antialiased=False))))
    with replacing(path) as stream:
        _write_gzip(stream, itertools.chain([header], *tables), comment)


def _fraction_bits(reach: float, sample: Splats) -> int:
    """Chooses how many of a position's 24 bits follow the point: more for a tiny scene, and fewer for a vast
    one.
    """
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


def _encode_rotations(planes: Floats) -> Bytes:
    """Quantizes x, y and z.

    Readers compute w from these, which magnifies their rounding errors where w is small.
    """
    planes = planes * np.copysign(np.float32(1), planes[0])
    levels = 127.5 * planes[1:] + 127.5
    result = values.to_bytes(levels)
    # For those, take whichever of the eight surrounding grid points gives the nearest rotation.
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


def _write_gzip(stream: BinaryIO, blocks: Iterable[bytes], comment: str) -> None:
    """Writes a single gzip member, since some readers stop after the first.

    Blocks are compressed in parallel, as pigz does.
    """

    def pack(block: bytes) -> tuple[bytes, bytes]:
        packer = zlib.compressobj(GZIP_LEVEL, wbits=-15, memLevel=9)
        return block, packer.compress(block) + packer.flush(zlib.Z_SYNC_FLUSH)

    stream.write(
        GZIP_MAGIC + struct.pack("<BBIBB", zlib.DEFLATED, GZIP_HAS_COMMENT if comment else 0, 0, 0, 255)
    )
    if comment:
        stream.write(comment.encode("latin-1") + b"\0")
    checksum = size = 0
    for block, packed in map_ahead(pack, blocks):
        checksum, size = zlib.crc32(block, checksum), size + len(block)
        stream.write(packed)
    stream.write(zlib.compress(b"", wbits=-15) + struct.pack("<II", checksum, size % 2**32))


def _gzip_comment(data: bytes) -> str:
    """Returns the comment in a gzip header, as `_write_gzip` stores it."""
    return (
        data[GZIP_HEADER_SIZE : data.index(0, GZIP_HEADER_SIZE)].decode("latin-1")
        if data[3] == GZIP_HAS_COMMENT
        else ""
    )

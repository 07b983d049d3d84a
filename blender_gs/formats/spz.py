"""Reading Niantic's SPZ: versions 1 to 3 are one gzip stream, and 4 has a zstd stream for each attribute."""

import gzip
import io
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.reshape import transformed
from ..core.splats import Splats, sh_coefficient_count
from ..core.threads import map_ahead
from . import gzip_stream, values
from .marks import marked
from .pieces import decoded
from .refusals import Note, check_count, kept_coefficients, reading
from .values import Bytes, Floats

MAGIC, HEADER = b"NGSP", struct.Struct("<4sIIBBBB")
ANTIALIASED, HAS_RECORDS = 1, 2
COLOR_SCALE = 0.15
AXES_RECORD = 0xADBE0003
MOST_RECORD_BYTES = 2**24
# Where X, Y and Z point, by the record's number. With no record, a file is as the specification says.
AXES = "RUB LDB RDB LUB RUB LDF RDF LUF RUF LFD RFD LFU RFU LBD RBD LBU RBU"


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
        """Of positions, opacities, colours, scales, rotations and higher SH."""
        rest = 3 * (sh_coefficient_count(self.sh_degree) - 1)
        return [6 if self.version == 1 else 9, 1, 3, 3, 3 if self.version < 3 else 4, rest]


def read_spz(path: Path, note: Note) -> Splats:
    with reading(path, "SPZ"):
        return decode_spz(path, path.read_bytes(), note)


def decode_spz(path: Path, data: bytes, note: Note, axes: str = "") -> Splats:
    """`axes` is for a container that has its own."""
    is_zipped = data.startswith(gzip_stream.MAGIC)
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
    axes = axes or _axes(records if header.flags & HAS_RECORDS else b"")
    signs = values.half_turn_signs("x", coefficient_count)

    def decode(piece: Splats, part: slice) -> None:
        positions, alphas, colors, scales, rotations, sh = (table[part] for table in tables)
        piece.positions[:] = _positions(positions, header) * signs[0]
        piece.log_scales[:] = scales.astype(np.float32) / 16 - 10
        piece.rotations[:] = _rotations(rotations) * np.array([1, *signs[0]], np.float32)
        piece.opacity_logits[:] = values.LOGIT_OF_BYTE.take(alphas[:, 0])
        piece.sh[:, 0] = (colors.astype(np.float32) / 255 - 0.5) / COLOR_SCALE
        rest = (sh[:, : 3 * coefficient_count - 3] ^ 128).view(np.int8).astype(np.float32)
        np.multiply(rest, signs[1][1:].ravel() / 128, out=piece.sh.reshape(len(piece), -1)[:, 3:])

    splats = decoded(header.splats, coefficient_count, decode)
    if axes != "RUB":
        splats = transformed(splats, _to_ply_axes(axes) @ _to_ply_axes("RUB"))
    comments = gzip_stream.comment(data).splitlines() if is_zipped else []
    return marked(splats, comments, bool(header.flags & ANTIALIASED))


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


def _axes(records: bytes) -> str:
    start = 0
    while start + 12 <= len(records):
        kind, length, number = struct.unpack_from("<III", records, start)
        if kind == AXES_RECORD:
            return AXES.split()[int(number)]
        start += 8 + length
    return "RUB"


def _to_ply_axes(axes: str) -> NDArray[np.float64]:
    matrix = np.diag([0.0, 0, 0, 1])
    for column, letter in enumerate(axes):
        is_opposite, row = divmod("RDFLUB".index(letter), 3)
        matrix[row, column] = -1 if is_opposite else 1
    return matrix


def _positions(rows: Bytes, header: Header) -> NDArray[Any]:
    if header.version == 1:
        return rows.view("<f2")
    low, middle, high = rows.reshape(-1, 3).T
    fixed = high.view(np.int8).astype(np.int32) << 16 | middle.astype(np.int32) << 8 | low
    return np.ldexp(fixed.astype(np.float32), -header.fraction_bits).reshape(-1, 3)


def _rotations(rows: Bytes) -> Floats:
    if rows.shape[1] == 3:
        xyz = rows.astype(np.float32) / 127.5 - 1
        return np.column_stack([np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", xyz, xyz), 0)), xyz])
    words = rows.copy().view("<u4")[:, 0]
    fields = words >> np.array([[20], [10], [0]], np.uint32)
    three = (fields & 511).astype(np.float32) * (1 - (fields >> 8 & 2).astype(np.float32)) / 511
    return np.roll(values.from_smallest_three(words >> 30, three), 1, axis=1)

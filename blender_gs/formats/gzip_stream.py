"""What the gzip module lacks: packing on all cores, and the header's comment, which readers pass over."""

import struct
import zlib
from collections.abc import Iterable
from typing import BinaryIO

from ..core.threads import map_ahead

MAGIC = b"\x1f\x8b"
HAS_COMMENT, HEADER_SIZE = 16, 10
LEVEL = 4  # on splats, the usual 6 takes three times as long to save 3%


def write_gzip(stream: BinaryIO, blocks: Iterable[bytes], comment: str) -> None:
    """One member, as some readers stop after the first. Each block is packed apart, as pigz does."""

    def pack(block: bytes) -> tuple[bytes, bytes]:
        packer = zlib.compressobj(LEVEL, wbits=-15, memLevel=9)
        return block, packer.compress(block) + packer.flush(zlib.Z_SYNC_FLUSH)

    stream.write(MAGIC + struct.pack("<BBIBB", zlib.DEFLATED, HAS_COMMENT if comment else 0, 0, 0, 255))
    if comment:
        stream.write(comment.encode("latin-1") + b"\0")
    checksum = size = 0
    for block, packed in map_ahead(pack, blocks):
        checksum, size = zlib.crc32(block, checksum), size + len(block)
        stream.write(packed)
    stream.write(zlib.compress(b"", wbits=-15) + struct.pack("<II", checksum, size % 2**32))


def comment(data: bytes) -> str:
    """That which `write_gzip` was given."""
    return data[HEADER_SIZE : data.index(0, HEADER_SIZE)].decode("latin-1") if data[3] == HAS_COMMENT else ""

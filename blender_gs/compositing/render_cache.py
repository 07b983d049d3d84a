"""Single channels of the file that Blender's Cache Result option writes: an uncompressed multipart EXR.

It holds every pass of a render. Mapping it reads only the two channels that a shot needs.
"""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from ..film.light import Pixels

FIRST_HEADER = 8  # after the magic number and the version
CHUNK_PREFIX = 12  # a row's part, place and length
FLOAT, NO_COMPRESSION = 2, b"\0"


def read_channels(path: Path, *names: str) -> list[Pixels]:
    """Each as (height, width), bottom row first."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        data.seek(FIRST_HEADER)
        headers = list(iter(lambda: dict(_attributes(data)), {}))
        found = {}
        for header in headers:
            left, top, right, bottom = struct.unpack("<4i", header["dataWindow"])
            width, height = right - left + 1, bottom - top + 1
            starts = struct.unpack(f"<{height}Q", data.read(8 * height))
            for index, name in enumerate(_channel_names(header)):
                if name in names:
                    offset = CHUNK_PREFIX + 4 * width * index
                    rows = (data[start + offset : start + offset + 4 * width] for start in reversed(starts))
                    found[name] = np.frombuffer(b"".join(rows), "<f4").reshape(height, width)
    if missing := [name for name in names if name not in found]:
        raise UserError(f'The shot needs the pass "{missing[0]}", which this render lacks.')
    return [found[name] for name in names]


def _attributes(data: mmap.mmap) -> Iterator[tuple[str, bytes]]:
    while name := _text(data):
        _text(data)  # its type
        yield name, data.read(int.from_bytes(data.read(4), "little"))


def _text(data: mmap.mmap) -> str:
    return data.read(data.find(b"\0") + 1 - data.tell())[:-1].decode()


def _channel_names(header: dict[str, bytes]) -> Iterator[str]:
    rest = header["channels"]
    while rest[0]:
        name, rest = rest.split(b"\0", 1)
        if rest[0] != FLOAT or header["compression"] != NO_COMPRESSION:
            raise UserError("This version of Blender caches renders in a way that the add-on cannot read.")
        yield name.decode()
        rest = rest[16:]

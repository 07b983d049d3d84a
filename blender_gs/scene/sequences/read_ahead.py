"""Reads a sequence's next few files on a thread, while Blender draws the present one.

Unpacking a compressed file takes longer than a frame lasts. So what Fast Playback has shown once is put aside
on disk, ready to use, and later rounds only copy it.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import UserError
from ...core.reshape import transformed
from ...core.spool import Spool
from ...formats.splat_files import read_splats
from ..splats import attributes
from ..splats.spooled_cloud import SpooledCloud

FILES_AHEAD = 3
MOST_KEPT_BYTES = 3 * 10**9  # on disk, for each sequence: over ten seconds of 200,000 splats


class Request(NamedTuple):
    """A file, and how its splats are fitted to the object that shows them."""

    path: Path
    most_sh_degree: int
    origin: tuple[float, ...]
    applied: tuple[float, ...]  # the 4x4 matrix of the transforms that were applied to the object


class ReadAhead:
    """Holds no more than FILES_AHEAD files in memory, however long the sequence is."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(2)  # a SOG's images are decoded on one thread each
        self._pending: dict[Request, Future[attributes.Columns]] = {}
        self._spool, self._kept_bytes = Spool(most_in_memory=1), 0
        self._kept: dict[tuple[Request, int], SpooledCloud] = {}  # with the time of the file's last change

    def columns(self, wanted: Request, coming: Sequence[Request]) -> attributes.Columns:
        """Waits for `wanted`, begins on `coming`, and forgets all others."""
        earlier = self._pending
        self._pending = {
            request: earlier.pop(request) if request in earlier else self._pool.submit(self._load, request)
            for request in dict.fromkeys((wanted, *coming[:FILES_AHEAD]))
        }
        for unwanted in earlier.values():
            unwanted.cancel()
        return self._pending.pop(wanted).result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _load(self, request: Request) -> attributes.Columns:
        if request.most_sh_degree or not request.path.is_file():
            return _read(request)
        key = request, request.path.stat().st_mtime_ns
        if kept := self._kept.get(key):
            return kept.read(slice(0, kept.size))
        columns = _read(request)
        self._kept_bytes += sum(values.nbytes for values in columns.values())
        if self._kept_bytes <= MOST_KEPT_BYTES:
            with suppress(UserError):  # A full disk only makes playback slower.
                self._kept[key] = SpooledCloud(columns.items(), self._spool)
        return columns


def _read(request: Request) -> attributes.Columns:
    splats = read_splats(request.path)
    splats = splats.with_sh_degree(min(splats.sh_degree, request.most_sh_degree))
    shift = np.eye(4)
    shift[:3, 3] = splats.origin - request.origin
    matrix = np.reshape(request.applied, (4, 4)) @ shift
    return attributes.to_columns(transformed(replace(splats, origin=np.zeros(3)), matrix))

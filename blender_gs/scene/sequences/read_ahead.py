"""Reads a sequence's next few files on a thread, while Blender draws the present one."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.reshape import transformed
from ...formats.splat_files import read_splats
from ..splats import attributes

FILES_AHEAD = 3


class Request(NamedTuple):
    """A file, and how its splats are fitted to the object that shows them."""

    path: Path
    most_sh_degree: int
    origin: tuple[float, ...]
    applied: tuple[float, ...]  # the 4x4 matrix of the transforms that were applied to the object


class ReadAhead:
    """Holds no more than FILES_AHEAD files, however long the sequence is."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(2)  # a SOG's images are decoded on one thread each
        self._pending: dict[Request, Future[attributes.Columns]] = {}

    def columns(self, wanted: Request, coming: Sequence[Request]) -> attributes.Columns:
        """Waits for `wanted`, begins on `coming`, and forgets all others."""
        earlier = self._pending
        self._pending = {
            request: earlier.pop(request) if request in earlier else self._pool.submit(_read, request)
            for request in dict.fromkeys((wanted, *coming[:FILES_AHEAD]))
        }
        for unwanted in earlier.values():
            unwanted.cancel()
        return self._pending.pop(wanted).result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _read(request: Request) -> attributes.Columns:
    splats = read_splats(request.path)
    splats = splats.with_sh_degree(min(splats.sh_degree, request.most_sh_degree))
    shift = np.eye(4)
    shift[:3, 3] = splats.origin - request.origin
    matrix = np.reshape(request.applied, (4, 4)) @ shift
    return attributes.to_columns(transformed(replace(splats, origin=np.zeros(3)), matrix))

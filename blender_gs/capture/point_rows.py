"""The rows of a points3D.txt, parsed on all cores.

numpy parses numbers under the interpreter's lock, so this file is also the script of further processes.
multiprocessing would instead run the caller's own script again in each.
"""

import io
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROW = np.dtype([("id", "u8"), ("position", "f8", 3), ("color", "u1", 3)])
PART_BYTES = 100_000_000


def parts(path: Path) -> Iterator[tuple[int, int]]:
    """Ranges of bytes that each end with a line."""
    with path.open("rb") as stream:
        while (start := stream.tell()) < path.stat().st_size:
            stream.seek(PART_BYTES, io.SEEK_CUR)
            stream.readline()
            yield start, stream.tell()


def parse(path: Path, start: int, end: int) -> NDArray[Any]:
    with path.open("rb") as stream:
        stream.seek(start)
        text = io.TextIOWrapper(io.BytesIO(stream.read(end - start)), "utf-8-sig")
    # One row more, since numpy warns of a part that has none.
    return np.loadtxt(chain(text, ["0 0 0 0 0 0 0"]), ROW, usecols=range(7), ndmin=1)[:-1]


def parse_elsewhere(path: Path, start: int, end: int) -> NDArray[Any]:
    command = [sys.executable, "-P", __file__, str(path), str(start), str(end)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    # If the subprocess fails, parsing here raises the same error with its cause.
    return parse(path, start, end) if done.returncode else np.load(io.BytesIO(done.stdout))


if __name__ == "__main__":
    np.save(rows := io.BytesIO(), parse(Path(sys.argv[1]), *map(int, sys.argv[2:])))
    sys.stdout.buffer.write(rows.getbuffer())

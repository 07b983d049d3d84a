"""What a program that drives the worker needs. Imports nothing but the standard library.

The worker takes the command line's arguments. It writes one JSON object a line, with a "type": any
number of reports, then one result or error. Keep its input open while it runs.
docs/reference/runs.md has the rest.
"""

from collections.abc import Iterable
from pathlib import Path

STOP = b"stop\n"
SHOW = b"show"


def show_request(seconds: float) -> bytes:
    """Asks a training for its splats, once. `seconds` is what drawing the last ones took."""
    return b"%s %f\n" % (SHOW, seconds)


def worker_command(python: str | Path, arguments: Iterable[object]) -> list[str]:
    # -P keeps the script's folder, with its modules named train or info, off the import path.
    return [str(python), "-P", str(Path(__file__).with_name("launch.py")), *map(str, arguments)]

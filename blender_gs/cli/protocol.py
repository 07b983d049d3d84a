"""What a program that drives the worker needs. It needs no package but the standard library.

The worker takes the command line's arguments. It writes one JSON object a line, with a "type": any
number of reports, then one result or error. Keep its input open while it runs.
docs/reference/runs.md has the rest.
"""

from collections.abc import Iterable
from pathlib import Path

from ..core.launch import module_command

STOP = b"stop\n"
SHOW = b"show"


def show_request(seconds: float) -> bytes:
    """Asks a training for its splats, once. `seconds` is what drawing the last ones took."""
    return b"%s %f\n" % (SHOW, seconds)


def worker_command(python: str | Path, arguments: Iterable[object]) -> list[str]:
    return module_command(python, "cli.worker", arguments)

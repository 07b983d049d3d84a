"""Starting another Python, and reading what it prints."""

import os
import subprocess
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from ..core.errors import UserError
from .job import Job

SHOWN_ERROR_LINES = 3


@contextmanager
def running(
    job: Job, command: Sequence[str], variables: Mapping[str, str] | None = None, *, gentle: bool = False
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The command's input and output. A stop ends the process or, if `gentle`, closes its input."""
    # PYTHONHOME would point the other Python at Blender's standard library.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**environment, **(variables or {})},
            )
        except OSError as error:
            raise UserError(f"Cannot start {command[0]}: {error.strerror}.") from error
        requests, output = process.stdin, process.stdout
        assert requests
        assert output

        def hang_up() -> None:
            with suppress(OSError):  # a request was left unread by a process that has ended
                requests.close()

        with process, job.interrupted_by(hang_up if gentle else process.terminate):
            try:
                yield requests, output
            finally:
                hang_up()
        if process.returncode:
            job.raise_if_stopping()
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()[-SHOWN_ERROR_LINES:]
            raise UserError("\n".join([f"{command[0]} ended with status {process.returncode}.", *lines]))


def output_lines(
    job: Job, command: Sequence[str], variables: Mapping[str, str] | None = None
) -> Generator[str]:
    with running(job, command, variables) as (_, output):
        yield from (line.decode(errors="replace") for line in output)

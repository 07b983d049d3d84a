"""Starting another Python, and reading what it prints."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from ..core.errors import UserError
from .job import Job

SHOWN_ERROR_LINES = 3


class Crashed(UserError):
    """A process has ended without saying why."""


def child_variables() -> dict[str, str]:
    """Returns the environment without PYTHONHOME, which would point another Python at Blender's standard
    library.
    """
    return {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}


@contextmanager
def running(
    job: Job, command: Sequence[str], variables: Mapping[str, str] | None = None, *, gentle: bool = False
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Runs a command, and yields its input and output. A stop kills it or, if `gentle`, closes its input.

    The process has ended when the block has, also after an error or Ctrl-C.
    """
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**child_variables(), **(variables or {})},
            )
        except OSError as error:
            raise UserError(f"Cannot start {command[0]}: {error.strerror}.") from error
        requests, output = process.stdin, process.stdout
        assert requests
        assert output

        def interrupt() -> None:
            if job.is_forced or not gentle:
                process.kill()
            with suppress(OSError):  # a request was left unread by a process that has ended
                requests.close()

        with job.interrupted_by(interrupt):
            try:
                yield requests, output
            except BaseException:
                interrupt()
                raise
            finally:
                output.close()
                try:
                    process.wait()
                finally:  # a second Ctrl-C gives up
                    process.kill()
                    interrupt()
        if process.returncode:
            job.raise_if_stopping()
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()[-SHOWN_ERROR_LINES:]
            raise Crashed("\n".join([f"{command[0]} {_ending(process.returncode)}.", *lines]))


def _ending(status: int) -> str:
    if status > 0:
        return f"ended with status {status}"
    if -status == signal.SIGKILL:
        return "was killed, perhaps by the system for lack of memory"
    return f"crashed ({signal.strsignal(-status)})"

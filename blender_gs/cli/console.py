"""The commands in a terminal: results on standard output, all else on standard error."""

import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ..core.errors import Stopped
from ..core.explain import explain
from ..core.progress import Progress
from .process import ProcessObserver

TRACEBACK_VARIABLE = "BLENDER_GS_TRACEBACK"
INTERRUPTED = 128 + signal.SIGINT
BAR_FORMAT = "{desc}{percentage:3.0f}%|{bar}| {n}/{total}{postfix}"
SECONDS_BETWEEN_LOG_LINES = 10


class Terminal(ProcessObserver):
    """Reports on standard error.

    Write errors are ignored, since the result is worth saving even if the terminal has closed or the log's
    disk is full.
    """

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._stage = ""

    def status(self, message: str) -> None:
        super().status(message)
        self.end_bar()
        self._stage = message
        with suppress(OSError):
            print(message, file=sys.stderr)

    def note(self, message: str) -> None:
        self.status(f"Note: {message}")

    def progress(self, progress: Progress) -> None:
        parts = [f"{timedelta(seconds=round(progress.seconds_left))} left", f"{progress.splats:,} splats"]
        if progress.loss is not None:
            parts.append(f"loss {progress.loss:.4f}")
        self._advance("", progress.step, progress.steps, ", ".join(parts))

    def count(self, what: str, done: int, total: int) -> None:
        self._advance("" if what == self._stage else f"{what} ", done, total)

    def end_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            with suppress(OSError):
                bar.close()

    def _advance(self, title: str, done: int, total: int, detail: str = "") -> None:
        from tqdm import tqdm

        self.is_patient = True  # from here on there is work worth keeping
        with suppress(OSError):
            if self._bar is None or (self._bar.desc, self._bar.total) != (title, total):
                self.end_bar()
                interval = 0 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES
                self._bar = tqdm(
                    desc=title,
                    total=total,
                    bar_format=BAR_FORMAT,
                    mininterval=interval,
                    miniters=1,
                    delay=1e-9,
                )
            self._bar.set_postfix_str(detail, refresh=False)
            self._bar.update(done - self._bar.n)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status.

    With no `arguments` it reads the process's own, and training may restart it.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page cannot spell every path
    try:
        return _run(arguments, Terminal())
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and then replace our status with its own
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(arguments: Sequence[str] | None, terminal: Terminal) -> int:
    try:
        try:
            terminal.hear_signals()
            from .commands import execute

            options, result = execute(arguments, terminal)
        finally:
            terminal.restore_signals(is_exiting=arguments is None)
            terminal.end_bar()
        # The stop may have come from closing the terminal, in which case printing fails.
        with suppress(OSError if terminal.is_stopping else BrokenPipeError):
            print(json.dumps(result) if options.json else options.command.describe(result), flush=True)
    except (KeyboardInterrupt, Exception) as error:
        # A library that is interrupted as it loads may raise anything.
        if terminal.is_aborted or isinstance(error, KeyboardInterrupt | Stopped):
            terminal.status("Interrupted.")
            return INTERRUPTED
        if os.environ.get(TRACEBACK_VARIABLE):
            raise
        terminal.status(f"Error: {explain(error)}")
        return 1
    return INTERRUPTED if result.get("stopped") else int(result.get("ok") is False)

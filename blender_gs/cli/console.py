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
from ..training.progress import Observer, Progress
from .commands import explain, parse

TRACEBACK_VARIABLE = "BLENDER_GS_TRACEBACK"
INTERRUPTED = 128 + signal.SIGINT
HANGUP = getattr(signal, "SIGHUP", None)  # a closed terminal; Windows has none
BAR_FORMAT = "{desc}{percentage:3.0f}%|{bar}| {n}/{total}{postfix}"
SECONDS_BETWEEN_LOG_LINES = 10


class Terminal(Observer):
    def __init__(self) -> None:
        self._bar: Any = None
        self._stage = ""
        self._stop = self._has_work = False
        self._usual_handlers: dict[int, Any] = {}

    def status(self, message: str) -> None:
        self.end_bar()
        self._stage = message
        if not self._has_work:  # at each stage, since pycolmap sets handlers of its own as it loads
            self._handle_signals(signal.default_int_handler)
        with suppress(OSError):  # the terminal or pipe has closed, and the result is still worth saving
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

    def should_stop(self) -> bool:
        return self._stop

    def end_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            with suppress(OSError):
                bar.close()

    def restore_signals(self) -> None:
        while self._usual_handlers:
            signal.signal(*self._usual_handlers.popitem())

    def _advance(self, title: str, done: int, total: int, detail: str = "") -> None:
        from tqdm import tqdm

        if self._bar is None or (self._bar.desc, self._bar.total) != (title, total):
            self.end_bar()
            interval = 0 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES
            self._bar = tqdm(
                desc=title, total=total, bar_format=BAR_FORMAT, mininterval=interval, miniters=1, delay=1e-9
            )
            if not self._stop:  # from here on there is work worth keeping
                self._has_work = True
                self._handle_signals(self._request_stop)
        self._bar.set_postfix_str(detail, refresh=False)
        with suppress(OSError):
            self._bar.update(done - self._bar.n)

    def _handle_signals(self, handler: Any) -> None:
        hears_hangup = HANGUP and signal.getsignal(HANGUP) != signal.SIG_IGN  # as nohup leaves it
        for number in filter(None, (signal.SIGINT, signal.SIGTERM, HANGUP if hears_hangup else None)):
            self._usual_handlers.setdefault(number, signal.signal(number, handler))

    def _request_stop(self, *_: object) -> None:
        self._stop = True
        for number in (signal.SIGINT, signal.SIGTERM):  # so a second one gives up at once
            signal.signal(number, signal.default_int_handler)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page cannot spell every path
    terminal = Terminal()
    try:
        options = parse(arguments)
        result = options.command.run(options, terminal)
    except (KeyboardInterrupt, Stopped):
        terminal.status("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        if os.environ.get(TRACEBACK_VARIABLE):
            raise
        terminal.status(f"Error: {explain(error)}")
        return 1
    finally:
        terminal.end_bar()
        terminal.restore_signals()
    with suppress(BrokenPipeError):
        print(json.dumps(result) if options.json else options.command.describe(result), flush=True)
    return INTERRUPTED if result.get("stopped") else int(result.get("ok") is False)

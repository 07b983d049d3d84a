"""The commands as a subprocess: JSON lines out, and requests in.

After a graphics card fails, the command goes on in a new process, its successor, which inherits both pipes.
"""

import json
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ..core.errors import Stopped
from ..core.explain import explain
from ..core.progress import Device, LiveSplats, Measurement, Progress
from .commands import execute
from .process import ProcessObserver
from .protocol import SHOW, STOP

# Between two live previews, training runs for this many times as long as the last took to send and to draw.
REST_PER_SHOWING = 14


class Pipe(ProcessObserver):
    outlasts_successor = False  # or this process would read requests meant for its successor

    def __init__(self) -> None:
        super().__init__()
        # Both pipes move to private descriptors. What a library prints then cannot break a message, and
        # on Windows a library that probes the standard input as it loads does not wait behind our read.
        self._requests, self._messages = os.dup(0), os.dup(1)
        self._successors_requests = os.dup(0)  # Windows locks a descriptor while it is read
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._watched = threading.Event()
        self._next_showing = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: str, content: Mapping[str, object]) -> None:
        self._write(memoryview(f"{json.dumps({'type': kind, **content})}\n".encode()))

    def status(self, message: str) -> None:
        super().status(message)
        self.send("status", {"message": message})

    def note(self, message: str) -> None:
        self.send("note", {"message": message})

    def device(self, device: Device) -> None:
        self.send("device", asdict(device))

    def progress(self, progress: Progress) -> None:
        self.send("progress", asdict(progress))

    def count(self, what: str, done: int, total: int) -> None:
        self.send("count", {"what": what, "done": done, "total": total})

    def measured(self, measurement: Measurement) -> None:
        self.send("measurement", asdict(measurement))

    def wants_splats(self) -> bool:
        return self._watched.is_set() and time.perf_counter() >= self._next_showing

    def show(self, splats: LiveSplats) -> None:
        self._watched.clear()
        started = self._next_showing = time.perf_counter()
        self.send("splats", {**vars(splats), "blocks": splats.blocks.shape})
        self._write(splats.blocks.data.cast("B"))
        self._next_showing += REST_PER_SHOWING * (time.perf_counter() - started)

    def hand_over(self) -> None:
        os.dup2(self._successors_requests, 0)
        os.dup2(self._messages, 1)

    def _write(self, content: memoryview) -> None:
        with suppress(OSError):  # the parent has died, and the result is still worth saving
            while content:
                content = content[os.write(self._messages, content) :]

    def _listen(self) -> None:
        with suppress(OSError), open(self._requests, "rb", buffering=0, closefd=False) as requests:
            for line in requests:
                request, _, seconds = line.strip().partition(b" ")
                if request == STOP.strip():
                    break
                if request == SHOW:
                    with suppress(ValueError):
                        self._next_showing += REST_PER_SHOWING * float(seconds)
                    self._watched.set()
        self.is_stopping = True


def main(arguments: Sequence[str] | None = None) -> int:
    pipe = Pipe()
    try:
        try:
            result = execute(arguments, pipe)[1]
        finally:
            pipe.restore_signals(is_exiting=arguments is None)
    except (KeyboardInterrupt, Exception) as error:  # noqa: BLE001  (the parent waits for a last message)
        if pipe.is_aborted or isinstance(error, KeyboardInterrupt | Stopped):
            pipe.send("error", {"message": "Stopped before there was a result.", "stopped": True})
            return 1
        pipe.send("error", {"message": explain(error)})
        return 1
    pipe.send("result", result)
    return 0

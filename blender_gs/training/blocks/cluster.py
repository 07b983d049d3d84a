"""Training the parts of a run on the workers of a Dask cluster, whose scheduler also replaces any that die.

Only jobs and progress pass through Dask. Photos, splats and checkpoints lie on storage that all share.
"""

import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from distributed import Client, Event, Future, KilledWorker, get_worker
from distributed.client import FutureCancelledError

from ...core.errors import DeviceFailure, Stopped, UserError
from ...core.progress import Device, Observer, Progress
from .workers import Task, ThisProcess

CONNECTING_SECONDS, POLL_SECONDS = 10, 0.25

# A worker may have several threads, but a part counts on all of its memory.
_one_at_a_time = threading.Lock()


@contextmanager
def connected(address: str, observer: Observer) -> Iterator["Cluster"]:
    observer.status(f"Connecting to {address}")
    try:
        client = Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not any(client.nthreads().values()):
            observer.status("Waiting for the cluster's first worker")
        while not (workers := client.nthreads()):
            observer.raise_if_stopping()
            time.sleep(POLL_SECONDS)
        yield Cluster(client, len(workers))


class Cluster:
    def __init__(self, client: Client, count: int) -> None:
        self._client, self.count = client, count

    def room(self, device: str) -> int:
        with _explained():
            return int(min(self._client.run(_room, device).values()))

    def run(self, tasks: Sequence[Task]) -> Iterator[Task]:
        client, topic = self._client, f"blender-gs-{secrets.token_hex(8)}"
        reports: SimpleQueue[tuple[float, list[Any]]] = SimpleQueue()
        client.subscribe_topic(topic, reports.put)
        stop, errors = Event(topic, client), []
        pending: dict[Future[None], Task] = {
            client.submit(_work, task.work, topic, number, pure=False, priority=-number): task
            for number, task in enumerate(tasks)
        }
        try:
            while pending:
                time.sleep(POLL_SECONDS)
                while not reports.empty():
                    number, kind, content = reports.get()[1]
                    _pass_on(tasks[number].observer, kind, content)
                for future in [each for each in pending if each.done()]:
                    task = pending.pop(future)
                    try:
                        with _explained():
                            future.result()
                    except (Stopped, UserError) as error:
                        errors.append(error)
                    else:
                        yield task
                if pending and (errors or tasks[0].observer.should_stop()):
                    stop.set()  # The others save their work, and are waited for.
                    if not client.nthreads():
                        raise errors[0] if errors else Stopped
        finally:
            if pending and client.status == "running":
                stop.set()
        if errors:
            raise errors[0]


@contextmanager
def _explained() -> Iterator[None]:
    """Turns Dask's errors into messages for the user."""
    advice = "The finished blocks are kept: go on with --resume."
    try:
        yield
    except KilledWorker as error:
        raise UserError(f"Each worker that took a block died. See their logs. {advice}") from error
    except (FutureCancelledError, OSError) as error:
        raise UserError(f"The cluster has failed: {error} {advice}") from error


def _pass_on(observer: Observer, kind: str, content: Any) -> None:
    match kind:
        case "note":
            observer.note(content)
        case "device":
            observer.device(Device(**content))
        case "progress":
            observer.progress(Progress(**content))


def _room(device: str) -> int:
    return ThisProcess().room(device)


def _work(work: Callable[[Observer], None], topic: str, number: int) -> None:
    """Runs on a worker."""
    relay = _Relay(topic, number)
    with _one_at_a_time:
        relay.raise_if_stopping()
        try:
            work(relay)
        except DeviceFailure as failure:
            # A failed card works again only in a new process. Dask starts one, and hands the part out anew.
            relay.note(f"{failure} Its worker restarts.")
            time.sleep(POLL_SECONDS)
            os._exit(1)


class _Relay(Observer):
    """Sends a part's reports to the command that began the run, and hears of a stop from there."""

    def __init__(self, topic: str, number: int) -> None:
        self._topic, self._number, self._worker, self._stop = topic, number, get_worker(), Event(topic)
        self._asked_at, self._is_stopping = -POLL_SECONDS, False

    def note(self, message: str) -> None:
        self._send("note", message)

    def device(self, device: Device) -> None:
        self._send("device", vars(device))

    def progress(self, progress: Progress) -> None:
        self._send("progress", vars(progress))

    def should_stop(self) -> bool:
        if not self._is_stopping and time.perf_counter() > self._asked_at + POLL_SECONDS:
            try:
                self._is_stopping = bool(self._stop.is_set())
            except OSError:  # The scheduler has gone, and this worker soon will.
                self._is_stopping = True
            self._asked_at = time.perf_counter()
        return self._is_stopping

    def _send(self, kind: str, content: object) -> None:
        self._worker.log_event(self._topic, [self._number, kind, content])

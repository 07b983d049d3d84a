"""The command line and the worker as real processes, forked from one that has already loaded the trainer."""

import json
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from functools import partial

PRELOADED = ["blender_gs.training.runs.run", "blender_gs.cli.commands", "pycolmap", "tqdm", __name__]
PATIENCE_SECONDS = 120


class Process:
    """`front` is "console" or "worker". The child calls each of `sabotages` first."""

    def __init__(self, front, arguments, *sabotages):
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(PRELOADED)
        pipes = [forks.Pipe(duplex=False) for _ in range(3)]
        own, given = (pipes[0][1], pipes[1][0], pipes[2][0]), (pipes[0][0], pipes[1][1], pipes[2][1])
        self._process = forks.Process(
            target=_serve, args=(front, list(map(str, arguments)), given, sabotages)
        )
        self._process.start()
        self.pid = self._process.pid
        self.stdin, self.stdout, self.stderr = (
            os.fdopen(os.dup(end.fileno()), mode) for end, mode in zip(own, ("wb", "rb", "rb"), strict=True)
        )
        for end in (*own, *given):
            end.close()

    def until(self, kind):
        return next(message for message in map(json.loads, self.stdout) if message["type"] == kind)

    def finish(self):
        """The exit status, and the lines of the output and of the errors. Nothing then holds those open."""
        output, errors = (stream.read().decode().splitlines() for stream in (self.stdout, self.stderr))
        return self.wait(), output, errors

    def wait(self):
        self._process.join(PATIENCE_SECONDS)
        return self._process.exitcode

    def close(self):
        self._process.kill()
        self._process.join()
        for stream in (self.stdin, self.stdout, self.stderr):
            with suppress(OSError):
                stream.close()


def _serve(front, arguments, streams, sabotages):
    from blender_gs.cli import console, worker

    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, closefd=False) for number in (1, 2))
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    signal.alarm(PATIENCE_SECONDS)  # a hang fails its test
    sys.argv[1:] = arguments
    for sabotage in sabotages:
        sabotage()
    sys.exit({"console": console, "worker": worker}[front].main())


def at_call(name, count, action):
    """A sabotage that does `action` as a function of that name is called for the `count`th time."""
    return partial(_watch, name, count, action)


def _watch(name, count, action):
    def hear(frame, event, argument):
        nonlocal count
        if name == (argument.__name__ if event == "c_call" else event == "call" and frame.f_code.co_qualname):
            count -= 1
            if not count:
                sys.setprofile(None)
                action()

    sys.setprofile(hear)


def send(*numbers):
    for number in numbers:
        signal.raise_signal(number)


def checkpoint_often(every, patch=setattr):
    """Each that many steps."""
    from blender_gs.training.runs.callbacks import Callbacks
    from blender_gs.training.runs.saving import Saver

    def counting(usual, done):
        def method(owner, *given):
            owner._saver.done = done(owner)
            usual(owner, *given)

        return method

    patch(Callbacks, "after_step", counting(Callbacks.after_step, lambda each: each._trainer.steps_done))
    patch(Saver, "is_due", lambda saver: saver.done % every == 0)


def restart_as(script, *, can_replace=True):
    """As if the process had been started as `python -c SCRIPT`."""
    from blender_gs.cli import process

    process.RECOVERY_SECONDS, process.CAN_REPLACE_PROCESS = 0, can_replace
    sys.orig_argv = [sys.executable, "-c", script, *sys.argv[1:]]


def lose_gpu():
    from blender_gs.core.errors import DeviceFailure

    raise DeviceFailure("The GPU failed with unspecified launch failure.")


def log_to_full_disk():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 2)


def limit_memory(spare):
    import resource

    import psutil

    size = psutil.Process().memory_info().vms + spare
    resource.setrlimit(resource.RLIMIT_AS, (size, size))

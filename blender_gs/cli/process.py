"""What the terminal and the worker share: signals, and a new process after the GPU has failed."""

import os
import signal
import subprocess
import sys
import time
from typing import Any, NoReturn

from ..core.errors import DeviceFailure, Stopped, UserError
from ..core.progress import Observer

HANGUP = getattr(signal, "SIGHUP", None)  # a closed terminal; Windows has none
RESTART_VARIABLE = "BLENDER_GS_RESTART"  # the restarts since the last checkpoint, and that one's time
MOST_RESTARTS = 3
RECOVERY_SECONDS = 5  # for the driver, after a reset
CAN_REPLACE_PROCESS = os.name != "nt"


class ProcessObserver(Observer):
    """An observer that turns signals into stops.

    A signal raises KeyboardInterrupt. Once `is_patient` is set, because there is work worth saving, the first
    signal only asks for an orderly stop.
    """

    outlasts_successor = True

    def __init__(self) -> None:
        self.is_patient = self.is_aborted = self.is_stopping = False
        self._signals = 0
        self._usual_handlers: dict[int, Any] = {}

    def should_stop(self) -> bool:
        return self.is_stopping

    def hear_signals(self) -> None:
        hears_hangup = HANGUP and signal.getsignal(HANGUP) != signal.SIG_IGN  # nohup sets it to SIG_IGN
        for number in filter(None, (signal.SIGINT, signal.SIGTERM, HANGUP if hears_hangup else None)):
            self._usual_handlers.setdefault(number, signal.signal(number, self._hear))

    def status(self, message: str) -> None:
        if self._usual_handlers:  # again at each stage, since pycolmap sets handlers of its own as it loads
            self.hear_signals()

    def restore_signals(self, *, is_exiting: bool) -> None:
        """Restores the earlier signal handlers.

        A process that is about to exit ignores signals instead, or Python would print a traceback for one.
        """
        while self._usual_handlers:
            number, usual = self._usual_handlers.popitem()
            signal.signal(number, signal.SIG_IGN if is_exiting else usual)

    def hand_over(self) -> None:
        """Prepares the standard streams for the restarted process that will inherit them."""

    def restart(self, failure: DeviceFailure, saved_at: int) -> NoReturn:
        """Runs this process's command again: after most of its errors, CUDA works only in a new one."""
        if self.should_stop():
            raise Stopped from failure
        progress = str(saved_at)
        count, _, earlier = os.environ.get(RESTART_VARIABLE, "").partition(" ")
        restarts = int(count) if earlier == progress else 0
        if restarts == MOST_RESTARTS:
            raise UserError(
                f"{failure} That happened {restarts + 1} times in a row. "
                "Restart the computer and resume the run, or resume it on the CPU."
            ) from failure
        self.note(f"{failure} The training resumes in a moment.")
        time.sleep(RECOVERY_SECONDS)
        if self.should_stop():
            raise Stopped from failure
        command = [sys.executable, *sys.orig_argv[1:]]
        environment = os.environ | {RESTART_VARIABLE: f"{restarts + 1} {progress}"}
        self.hand_over()
        if CAN_REPLACE_PROCESS:
            os.execve(sys.executable, command, environment)
        successor = subprocess.Popen(command, stdin=0, stdout=1, stderr=2, env=environment)
        self.restore_signals(is_exiting=True)  # Ctrl-C reaches both
        os._exit(successor.wait() if self.outlasts_successor else 0)

    def _hear(self, number: int, _frame: object) -> None:
        self.is_stopping = True
        if number == HANGUP and self.is_patient:  # a shell passes its own on, so there are often two
            return
        self._signals += 1
        if self._signals > 2:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        if self._signals > self.is_patient:
            self.is_aborted = True
            raise KeyboardInterrupt

"""Lists or tests cards in a process of its own, so that a driver's crash or hang takes only that down."""

import json
import os
import signal
import subprocess
import sys
from typing import Any, NamedTuple

from ...core.errors import DeviceFailure, OutOfMemory, UserError
from ...core.launch import import_path_variable, module_command
from .card import Card, Kind, find_cards, open_card

LISTING_SECONDS, TEST_SECONDS = 60, 300  # after which the driver is taken to hang
RESTART = "If the computer has slept or its driver was updated, restart it."
_DRIVER = "The graphics driver"
# A process that one of these ends was stopped from outside, which says nothing of its card.
_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL") if hasattr(signal, name)
]


class Listing(NamedTuple):
    cards: list[Card]
    problem: str = ""  # why there are none
    is_lasting: bool = True  # False if the next try may well go differently

    @property
    def is_broken(self) -> bool:
        """Whether a driver is installed but hangs or crashes, as opposed to there being none."""
        return self.problem.startswith(_DRIVER)


class Verdict(NamedTuple):
    problem: str = ""  # empty if it passed
    step_seconds: float = 0.0  # of training at a realistic size; not measured for a software driver
    is_lasting: bool = True  # False if the card could not be tested, as when it is full or has not woken


def list_cards(kind: Kind) -> Listing:
    answer = _ask({"list": kind}, LISTING_SECONDS)
    return Listing([Card(*each) for each in answer.pop("cards", [])], **answer)


def examine(card: Card) -> Verdict:
    return Verdict(**_ask({"test": card}, TEST_SECONDS))


def _ask(request: dict[str, object], seconds: float) -> Any:
    command = module_command(sys.executable, "raster.cards.examiner", [json.dumps(request)])
    variables = os.environ | import_path_variable()
    try:
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return {"problem": f"{_DRIVER} hangs."}
    except OSError as error:
        return {"problem": f"The self-test cannot start: {error.strerror}.", "is_lasting": False}
    # Drivers print too, and some crash at exit, when it no longer matters.
    for line in done.stdout.splitlines():
        if line.startswith(b'{"') and line.endswith(b"}"):
            return json.loads(line)
    last_words = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    problem = " ".join([f"{_DRIVER} crashed, with status {done.returncode}.", *last_words])
    return {"problem": problem, "is_lasting": -done.returncode not in _STOPS}


def _listed(kind: Kind) -> dict[str, object]:
    try:
        return {"cards": find_cards(kind)}
    except UserError as error:
        return {"problem": with_remedy(error), "is_lasting": not isinstance(error, DeviceFailure)}


def _tested(card: Card) -> Verdict:
    from .self_test import check, step_seconds

    try:
        backend = open_card(card)
    except UserError as error:
        return Verdict(with_remedy(error), is_lasting=False)
    try:
        if card.kind != "cpu":
            check(backend)
        return Verdict(step_seconds=0.0 if card.is_software else step_seconds(backend))
    except UserError as error:
        return Verdict(str(error), is_lasting=not isinstance(error, OutOfMemory))


def with_remedy(error: UserError) -> str:
    """Returns the error's message.

    If the GPU failed even in a fresh process, it advises restarting the computer.
    """
    return f"{error} {RESTART}" if isinstance(error, DeviceFailure) else str(error)


def main() -> None:
    request = json.loads(sys.argv[1])
    answer = _listed(request["list"]) if "list" in request else _tested(Card(*request["test"]))._asdict()
    print(f"\n{json.dumps(answer)}", flush=True)

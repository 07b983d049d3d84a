"""Choosing a back end. A card is used only once it has passed its self-test."""

import math
import os
import re
import time
from contextlib import suppress

from ..core.errors import UserError
from ..cuda.backend import has_nvidia_driver
from ..kernels.backend import Backend
from .cards import survey
from .cards.card import CARD_KINDS, Card, CardChanged, cpu_card, open_card
from .cards.examiner import with_remedy

__all__ = ["DEVICES", "Backend", "checked_device", "open_backend", "shared_backend", "try_cards"]

DEVICES = ("auto", "cpu", *CARD_KINDS)
TEST_AGAIN = "`blender-gs doctor`, or Copy Diagnostics in Blender, tests it again."
REFUSAL_SECONDS = 60  # for which a device is not tried again: Blender asks at every redraw, and a try is slow
_shared: dict[str, Backend] = {}
_refusals: dict[str, tuple[float, str]] = {}  # by device: when, and why


def checked_device(text: str) -> str:
    device = text.strip().lower()
    if device not in DEVICES and not re.fullmatch(r"(cuda|gpu):(0|[1-9][0-9]*)", device):
        raise UserError(
            f"Unknown device {text!r}: choose from {', '.join(DEVICES)}, or a card such as gpu:1."
        )
    return device


def shared_backend(device: str) -> Backend:
    """The process's one back end for a device. While a GPU stays failed, `auto` gives the next best."""
    if device not in _shared or _shared[device].has_failed():
        when, why = _refusals.get(device, (-math.inf, ""))
        if time.monotonic() - when < REFUSAL_SECONDS:
            raise UserError(why)
        try:
            _shared[device] = open_backend(device)
        except UserError as error:
            _refusals[device] = time.monotonic(), str(error)
            raise
    return _shared[device]


def release_backends() -> None:
    """Their threads and memory go with the last renderer that uses them."""
    _shared.clear()
    _refusals.clear()


def open_backend(device: str = "auto") -> Backend:
    """Opens a device. `cuda` and `gpu` mean the fastest card of that kind, and `cuda:1` one particular card.

    `auto` is the fastest of all, and its `reason` says why. A named device that cannot be used raises.
    """
    device = checked_device(device)
    if device == "cpu":
        return open_card(cpu_card())
    with suppress(CardChanged if device == "auto" else UserError):  # the kept list may be out of date
        return _fastest(anew=False) if device == "auto" else _named(device, anew=False)
    return _fastest(anew=True) if device == "auto" else _named(device, anew=True)


def try_cards(device: str) -> None:
    """Runs the self-tests ahead of `open_backend`, which is slow on a new machine.

    It loads no driver, so any thread may call it.
    """
    with suppress(UserError):  # which opening the device will report
        if device == "auto" and _ranked_for_auto([], anew=False):
            survey.verdict(cpu_card())
        elif device not in ("auto", "cpu"):
            _ranked(_named_cards(device, anew=False), [])


def _named_cards(device: str, anew: bool) -> list[Card]:
    kind = next(kind for kind in CARD_KINDS if device.startswith(kind))
    listing = survey.listing(kind, anew=anew)
    cards = [card for card in listing.cards if device in (kind, card.device)]
    if not cards:
        known = ", ".join(f"{card.device} ({card.name})" for card in listing.cards)
        raise UserError(listing.problem or f"There is no card {device}. There is {known}.")
    return [card for card in cards if not card.is_software] or cards


def _named(device: str, anew: bool) -> Backend:
    problems: list[str] = []
    for _, card in _ranked(_named_cards(device, anew), problems):
        try:
            backend = open_card(card)
        except UserError as error:
            if isinstance(error, CardChanged) and not anew:
                raise
            problems.append(with_remedy(error))
            continue
        backend.notes += problems
        if card.is_software:
            backend.notes.append(f"{card.name} is a software driver. The device `cpu` is much faster.")
        return backend
    raise UserError(" ".join(problems))


def _fastest(anew: bool) -> Backend:
    problems: list[str] = []
    reason = ""
    for seconds, card in _ranked_for_auto(problems, anew):
        on_cpu = survey.verdict(cpu_card()).step_seconds
        timing = f"a test step took {1000 * seconds:.1f} ms on it, and {1000 * on_cpu:.1f} ms on the CPU."
        if 0 < on_cpu < seconds:
            reason = f"The {card.name} is slower: {timing}"
            break
        try:
            backend = open_card(card)
        except UserError as error:
            if isinstance(error, CardChanged) and not anew:
                raise
            problems.append(with_remedy(error))
            continue
        backend.reason = f"It is the fastest device that passed its self-test: {timing}"
        backend.notes += problems
        return backend
    backend = open_backend("cpu")
    backend.reason = " ".join(filter(None, [*problems, reason])) or "No graphics card was found."
    if problems:
        backend.notes.append(f"The CPU is used in place of the graphics card. {backend.reason}")
    return backend


def _ranked_for_auto(problems: list[str], anew: bool) -> list[tuple[float, Card]]:
    cuda, portable = (survey.listing(kind, anew=anew) for kind in CARD_KINDS)
    # Whoever has NVIDIA's driver expects it to be used, unless they have hidden its cards.
    hides_cards = "CUDA_VISIBLE_DEVICES" in os.environ
    if cuda.problem and has_nvidia_driver() and not hides_cards:
        problems.append(cuda.problem)
    if portable.is_broken:
        problems.append(portable.problem)
    ranked = _ranked(cuda.cards, problems)
    # A card that works under CUDA is not tried a second time. Nor may Vulkan lead to one that is hidden,
    # which on a shared machine is somebody else's.
    taken = {card.name for _, card in ranked}
    others = [
        card
        for card in portable.cards
        if not (card.is_software or card.name in taken or (card.is_nvidia and hides_cards))
    ]
    return sorted(ranked + _ranked(others, problems))


def _ranked(cards: list[Card], problems: list[str]) -> list[tuple[float, Card]]:
    """Returns the GPUs that pass the self-test, fastest first.

    Why the others failed is added to `problems`.
    """
    passed = []
    for card in cards:
        verdict = survey.verdict(card)
        if not verdict.problem:
            passed.append((verdict.step_seconds, card))
        elif verdict.is_lasting:
            problems.append(
                f"The {card.name} ({card.driver}) failed its self-test. {verdict.problem} {TEST_AGAIN}"
            )
        else:
            problems.append(verdict.problem)
    return sorted(passed)

"""Test the CPU and every graphics card anew, and say what to do about one that is missing."""

import argparse
from collections.abc import Iterator
from typing import Any

from ..core.errors import UserError
from ..core.explain import INSTALL
from ..core.progress import Observer
from ..raster.backends import open_backend
from ..raster.cards import survey
from ..raster.cards.card import CARD_KINDS, cpu_card
from ..raster.cards.examiner import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def run(_options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    cards = list(_test_cards(observer))
    backends = [*cards, _test_cpu(has_rival=any(card["ok"] for card in cards))]
    ok = any(backend["ok"] for backend in backends)
    return {"ok": ok, "backends": backends, **_test_training()}


def describe(result: dict[str, Any]) -> str:
    rows = [(backend["device"], backend["ok"], backend["detail"]) for backend in result["backends"]]
    rows.append(("training", result["can_train"], result["training"]))
    return "\n".join(f"{name:9}{'works' if ok else 'missing':9}{detail}" for name, ok, detail in rows)


def _test_cards(observer: Observer) -> Iterator[dict[str, Any]]:
    for kind in CARD_KINDS:
        listing = survey.listing(kind, anew=True)
        if not listing.cards:
            yield {"name": kind, "device": kind, "ok": False, "detail": listing.problem}
        for card in listing.cards:
            verdict = Verdict("It is a software driver, and slower than the device `cpu`.")
            if not card.is_software:
                observer.status(f"Testing the {card.name}")
                verdict = survey.verdict(card, anew=True)
            detail = f"{card.name}, {card.driver}. {_remark(verdict)}"
            yield {"name": kind, "device": card.device, "ok": not verdict.problem, "detail": detail}


def _remark(verdict: Verdict) -> str:
    return verdict.problem or f"A test step takes {1000 * verdict.step_seconds:.1f} ms."


def _test_cpu(has_rival: bool) -> dict[str, Any]:
    """Checks the CPU on one round splat, whose image has a closed form. The GPUs are checked against the CPU.

    With `has_rival`, a GPU works too, so the CPU is also timed for comparison.
    """
    import numpy as np

    from ..core.camera import Camera
    from ..core.splats import Splats
    from ..raster.renderer import Instance, Renderer

    # Half opaque, mid grey and of unit size, at the depth where a unit spans 5 pixels.
    values = ([0, 0, 10], [0, 0, 0], [1, 0, 0, 0], 0, [[0, 0, 0]])
    positions, log_scales, rotations, opacity_logits, sh = (np.array([value], np.float32) for value in values)
    splats, row = (
        Splats(positions, log_scales, rotations, opacity_logits, sh),
        {"name": "cpu", "device": "cpu"},
    )
    try:
        backend = open_backend("cpu")
        renderer = Renderer(backend)
        image = renderer.render(
            [Instance(renderer.upload(splats))], Camera(40, 40, 50, 50, 20, 20, np.eye(4))
        )
    except UserError as error:
        return row | {"ok": False, "detail": str(error)}
    profile = np.exp(-0.5 * (np.arange(40) - 19.5) ** 2 / (5**2 + 0.3))
    if not np.allclose(image, 0.5 * np.outer(profile, profile)[..., None] * (0.5, 0.5, 0.5, 1), atol=0.005):
        return row | {"ok": False, "detail": f"{backend.description} renders a wrong image."}
    timing = f". {_remark(survey.verdict(cpu_card(), anew=True))}" if has_rival else ""
    return row | {"ok": True, "detail": backend.description + timing}


def _test_training() -> dict[str, Any]:
    try:
        from ..training.runs.run import train_capture  # noqa: F401  (loads every package that training needs)

        backend = open_backend("auto")
    except ImportError as error:
        return {"can_train": False, "training": f"{error}. {INSTALL}"}
    except UserError as error:
        return {"can_train": False, "training": str(error)}
    training = f"on {'cpu' if backend.name == 'cpu' else backend.description}. {backend.reason}"
    return {"can_train": True, "training": training, "device": backend.name, "device_reason": backend.reason}

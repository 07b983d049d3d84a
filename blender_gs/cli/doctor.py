"""Test each back end, and say what to do about one that is missing."""

import argparse
from typing import Any

from ..core.errors import UserError
from ..core.explain import INSTALL
from ..core.progress import Observer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(_options: argparse.Namespace, _observer: Observer) -> dict[str, Any]:
    backends = [_test_backend(name) for name in ("cuda", "cpu")]
    ok = any(backend["ok"] for backend in backends)
    return {"ok": ok, "backends": backends, **_test_training()}


def describe(result: dict[str, Any]) -> str:
    rows = [(backend["name"], backend["ok"], backend["detail"]) for backend in result["backends"]]
    rows.append(("training", result["can_train"], result["training"]))
    return "\n".join(f"{name:9}{'works' if ok else 'missing':9}{detail}" for name, ok, detail in rows)


def _test_backend(name: str) -> dict[str, Any]:
    """Renders one round splat, whose image is known in closed form."""
    import numpy as np

    from ..core.camera import Camera
    from ..core.splats import Splats
    from ..raster.backends import open_backend
    from ..raster.renderer import Instance, Renderer

    # Half opaque, mid grey and of unit size, at the depth where a unit spans 5 pixels.
    values = ([0, 0, 10], [0, 0, 0], [1, 0, 0, 0], 0, [[0, 0, 0]])
    positions, log_scales, rotations, opacity_logits, sh = (np.array([value], np.float32) for value in values)
    splats = Splats(positions, log_scales, rotations, opacity_logits, sh)
    try:
        backend = open_backend(name)
        renderer = Renderer(backend)
        image = renderer.render(
            [Instance(renderer.upload(splats))], Camera(40, 40, 50, 50, 20, 20, np.eye(4))
        )
    except UserError as error:
        return {"name": name, "ok": False, "detail": str(error)}
    profile = np.exp(-0.5 * (np.arange(40) - 19.5) ** 2 / (5**2 + 0.3))
    ok = np.allclose(image, 0.5 * np.outer(profile, profile)[..., None] * (0.5, 0.5, 0.5, 1), atol=0.005)
    return {"name": name, "ok": ok, "detail": backend.description + ("" if ok else " renders a wrong image.")}


def _test_training() -> dict[str, Any]:
    try:
        from ..training.device import open_device
        from ..training.runs.run import train_capture  # noqa: F401  (loads every package that training needs)

        backend, reason = open_device("auto")
    except ImportError as error:
        return {"can_train": False, "training": f"{error}. {INSTALL}"}
    except UserError as error:
        return {"can_train": False, "training": str(error)}
    training = f"on {backend.name}. {reason}".strip()
    return {"can_train": True, "training": training, "device": backend.name, "device_reason": reason}

"""Checks a back end against the CPU, and times it."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.camera import Camera
from ...core.errors import UserError
from ...core.splats import Splats
from ...cpu.backend import CpuBackend
from ...kernels.backend import Backend
from ...kernels.constants import BLOCK_SPLATS, STATISTIC_WORDS
from ...kernels.elements.probe import PROBE_COUNTERS, PROBE_RESULTS, Probe
from ..gradients import splat_gradients
from ..layout import pack, unpack
from ..optimizer import Optimizer, Rates, Step
from ..pipeline import LONG_BIN
from ..renderer import Instance, Model, Renderer

TOLERANCE = 0.01  # of a result's norm. Rounding gives under a tenth of that, and a fault far more
SMALL = Camera(150, 70, 120.0, 120.0, 75.0, 35.0, np.eye(4))
# About the middle of a default training.
REALISTIC, REALISTIC_SPLATS = Camera(1280, 832, 1000.0, 1000.0, 640.0, 416.0, np.eye(4)), 250_000
TIMED_STEPS, TIMED_ROUNDS, MOST_TIMED_SECONDS = 8, 3, 2.0
CROWD = 2 * LONG_BIN  # splats in one bin, as in a view from afar


def check(backend: Backend, crowd: int = CROWD) -> None:
    """Raises UserError, naming what is wrong."""
    for (name, found), (_, expected) in zip(
        _results(backend, crowd), _results(CpuBackend(), crowd), strict=True
    ):
        error = np.linalg.norm(found.astype(np.float64) - expected)
        if not error <= TOLERANCE * np.linalg.norm(expected):
            raise UserError(f"It gets {name} wrong.")


def step_seconds(backend: Backend) -> float:
    """Times a training step at a realistic size.

    The first steps, which compile the shaders, are not counted.
    """
    optimizer, training = (
        Optimizer(backend),
        _Training(backend, _scene(REALISTIC, REALISTIC_SPLATS), REALISTIC),
    )

    def timed(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            optimizer.step(training.next_step())
        optimizer.flush()
        return (time.perf_counter() - started) / count

    timed(2)
    best = timed(1)
    if best * TIMED_STEPS * TIMED_ROUNDS < MOST_TIMED_SECONDS:  # a card needs some work to raise its clock
        best = min(timed(TIMED_STEPS) for _ in range(TIMED_ROUNDS))
    return best


def _results(backend: Backend, crowd: int) -> Iterator[tuple[str, NDArray[Any]]]:
    random, shape = np.random.default_rng(1), (SMALL.height, SMALL.width)
    yield from (("an element kernel", result) for result in _probed(backend))

    splats, renderer = _scene(SMALL, 1500), Renderer(backend)
    broken = replace(splats, log_scales=splats.log_scales.copy())
    broken.log_scales[::100] = np.nan
    scene = [Instance(renderer.upload(broken))]
    yield "a frame", renderer.render(scene, SMALL, (0.2, 0.4, 0.6))
    limit = random.uniform(2, 8, shape)
    for per_pixel_order in (False, True):
        frame = renderer.render_deep(scene, SMALL, depth_limit=limit, per_pixel_order=per_pixel_order)
        yield "a frame with depth", frame.pixels
        yield "the depth", np.median(1 / frame.depth, axis=0)  # rounding can move one pixel's depth far
    one_bin = Camera(48, 24, 40.0, 40.0, 24.0, 12.0, np.eye(4))
    yield (
        "a view from afar",
        renderer.render([Instance(renderer.upload(_scene(one_bin, crowd)))], one_bin),
    )

    gradients = splat_gradients(
        backend, Instance(renderer.upload(splats)), SMALL, random.normal(size=(*shape, 4))
    )
    for gradient in (gradients.positions, gradients.log_scales, gradients.rotations, gradients.sh):
        yield "the gradients", gradient

    optimizer, training = Optimizer(backend), _Training(backend, splats, SMALL)
    mask = backend.array(random.random(shape) < 0.9, np.uint8)
    optimizer.step(training.next_step())
    optimizer.step(
        replace(training.next_step(), detailed=True, mask=mask, correction=(1.1, 1, 0.9, 0, 0, 0.1))
    )
    yield "the loss", np.array(optimizer.flush().loss)
    yield from (("the growth statistics", row) for row in np.hstack(list(training.statistics.read())))
    moved = unpack(training.parameters.read(), len(splats), splats.sh_degree)
    yield "a training step", moved.opacity_logits - splats.opacity_logits


def _probed(backend: Backend) -> list[NDArray[Any]]:
    random, shape = np.random.default_rng(2), (2, 5, 37)
    size = math.prod(shape)
    values = backend.array(random.normal(size=2 * size), np.float32)
    places = backend.array(random.permutation(size), np.uint32)
    levels = backend.array(random.integers(256, size=size), np.uint8)
    results, scattered = backend.zeros(PROBE_RESULTS * size), backend.zeros(size, np.uint32)
    inverted, histogram = backend.zeros(size, np.uint8), backend.zeros(PROBE_COUNTERS, np.uint32)
    backend.launch(
        Probe(values, places, levels, results, scattered, inverted, histogram, (1, 2, 3), -2, 0), shape
    )
    return [*results.read().reshape(PROBE_RESULTS, -1), scattered.read(), inverted.read(), histogram.read()]


def _scene(camera: Camera, count: int) -> Splats:
    """Random splats of a few pixels. Neighbours in memory are neighbours on the screen, as in a training."""
    random = np.random.default_rng(0)
    pixels = random.random((count, 2)) * (camera.width, camera.height)
    pixels = pixels[np.lexsort((pixels[:, 0], pixels[:, 1] // 16))]
    depths = random.uniform(2, 6, (count, 1))
    values = (
        np.hstack([(pixels - (camera.cx, camera.cy)) / camera.fx * depths, depths]),
        np.log(random.uniform(0.7, 4, (count, 3)) * depths / camera.fx),
        random.normal(size=(count, 4)),
        random.uniform(-3, 2, count),
        random.random((count, 16, 3), np.float32) - 0.5,
    )
    positions, log_scales, rotations, opacity_logits, sh = (each.astype(np.float32) for each in values)
    return Splats(positions, log_scales, rotations, opacity_logits, sh)


class _Training:
    def __init__(self, backend: Backend, splats: Splats, camera: Camera) -> None:
        self.parameters = backend.array(pack(splats))
        self.statistics = backend.zeros((len(self.parameters), STATISTIC_WORDS, BLOCK_SPLATS))
        model, moments = (
            Model(self.parameters, len(splats), splats.sh_degree),
            backend.zeros(self.parameters.shape),
        )
        photo = backend.array(
            np.random.default_rng(3).integers(256, size=(3, camera.height, camera.width)), np.uint8
        )
        rates = Rates(position=1e-4, log_scale=1e-3, rotation=1e-3, opacity=0.01, sh_dc=1e-3, sh_rest=1e-4)
        # So large an epsilon keeps Adam from making a whole step of a gradient that is only rounding.
        self._step = Step(0, model, moments, self.statistics, camera, photo, rates, epsilon=1e-6)

    def next_step(self) -> Step:
        self._step = replace(self._step, number=self._step.number + 1)
        return self._step

"""What is timed: a round of steps or of frames, one for each test camera."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median

import numpy as np

from blender_gs.core.camera import Camera
from blender_gs.core.pixels import to_8_bit
from blender_gs.kernels.constants import BLOCK_SPLATS, STATISTIC_WORDS
from blender_gs.kernels.job import Output
from blender_gs.raster.backends import Backend
from blender_gs.raster.optimizer import Optimizer, Rates, Step
from blender_gs.raster.pipeline import BLACK, Pipeline
from blender_gs.raster.renderer import Instance, Model, Renderer
from blender_gs.training.scoring.metrics import psnr

from .bench import Bench, Row, Shot
from .models import Stored, frame_counts, label, load

# Adam does all its work, yet the model stays the same for whoever is timed next.
RATE = 1e-9

type Round = Callable[[], object]


def time_rounds(run: Round, rounds: int, items: int) -> Row:
    """Milliseconds for each of a round's items: the median of the rounds, after one to warm up."""
    run()
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - started) / items)
    return {"ms": median(times), "range": [min(times), max(times)]}


def mean_psnr(backend: Backend, model: Model, shots: Sequence[Shot]) -> float:
    renderer = Renderer(backend)
    renders = (
        (to_8_bit(renderer.render([Instance(model)], camera)[..., :3]), photo) for camera, photo in shots
    )
    return fmean(psnr(render / np.float32(255), photo / np.float32(255)) for render, photo in renders)


class Workload(ABC):
    kind: str

    def __init__(self, backend: Backend, stored: Stored, cameras: Sequence[Camera]) -> None:
        self.name = f"{self.kind} {label(stored.count)}"
        self.stored, self.model, self.cameras = stored, stored.upload(backend), cameras

    @abstractmethod
    def round_on(self, backend: Backend) -> Round:
        """Any back end on the same device will do. The round returns when its work is done."""

    def time(self, backend: Backend, rounds: int) -> Row:
        return time_rounds(self.round_on(backend), rounds, len(self.cameras))

    def counts(self, backend: Backend) -> dict[str, int]:
        """The mean numbers of visible splats, and of pairs of a splat and a bin."""
        pipeline, scene = Pipeline(backend), [Instance(self.model)]
        statuses = [pipeline.draw(scene, camera, BLACK, Output.PIXELS)[1] for camera in self.cameras]
        return {name: round(fmean(getattr(s, name) for s in statuses)) for name in ("visible", "pairs")}


class Frames(Workload):
    """From a camera to a finished frame in device memory, waiting for each."""

    kind = "frame"

    def round_on(self, backend: Backend) -> Round:
        pipeline, scene = Pipeline(backend), [Instance(self.model)]
        return lambda: [pipeline.draw(scene, camera, BLACK, Output.PIXELS) for camera in self.cameras]


class Steps(Workload):
    """Forward, loss, backward and Adam, queued as the trainer queues them."""

    kind = "step"

    def __init__(self, backend: Backend, stored: Stored, shots: Sequence[Shot]) -> None:
        super().__init__(backend, stored, [camera for camera, _ in shots])
        self.photos = [backend.upload(np.ascontiguousarray(photo.transpose(2, 0, 1))) for _, photo in shots]
        self.moments = backend.allocate(stored.blocks.nbytes)
        self.statistics = backend.allocate(4 * STATISTIC_WORDS * BLOCK_SPLATS * len(stored.blocks))
        self.loss = self.host_ms = 0.0  # of the last round: its mean, and the time taken to queue a step
        self._numbers = itertools.count(1)

    def round_on(self, backend: Backend) -> Round:
        optimizer, rates = Optimizer(backend), Rates(*[RATE] * 6)

        def run() -> None:
            started = time.perf_counter()
            for camera, photo in zip(self.cameras, self.photos, strict=True):
                memory = (self.model, self.moments, self.statistics)
                optimizer.step(Step(next(self._numbers), *memory, camera, photo, rates))
            self.host_ms = 1e3 * (time.perf_counter() - started) / len(self.cameras)
            self.loss = optimizer.flush().loss

        return run


def standard_workloads(bench: Bench) -> Iterator[Workload]:
    for count in bench.options.counts:
        yield Steps(bench.backend, load(bench, count), bench.shots)
    for count in frame_counts(bench):
        yield Frames(bench.backend, load(bench, count), bench.frame_cameras)

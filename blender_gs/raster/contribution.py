"""What each splat adds to a picture. Both measures are sums that the backward pass makes anyway."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.splats import SH_DC
from ..kernels.backend import Backend, Buffer
from ..kernels.constants import (
    BLOCK_SPLATS,
    GRADIENT_WORDS,
    SENSITIVITY_SUM_WORD,
    SH_DC_WORD,
    SPLAT_WORDS,
    STATISTIC_WORDS,
)
from ..kernels.job import Output, Stage
from .optimizer import Rates, Step, _adam
from .pipeline import Instance, Model, Pipeline, slot_count

GREY = (0.5, 0.5, 0.5)


def blend_weights(
    backend: Backend, model: Model, camera: Camera, pixel_weights: NDArray[np.floating]
) -> NDArray[np.float32]:
    """Each splat's share of each pixel, times that pixel's weight, summed. Its red must be above zero."""
    pipeline = Pipeline(backend)
    planes = np.zeros((3, camera.height, camera.width), np.float32)
    planes[0] = pixel_weights
    gradient, sums = backend.upload(planes), backend.allocate(4 * GRADIENT_WORDS * slot_count(model))
    pipeline.job.image_gradient, pipeline.job.gradients = gradient.data_ptr(), sums.data_ptr()
    with backend.lock:
        pipeline.draw([Instance(model)], camera, GREY, Output.PLANES)
        backend.run(pipeline.job, (Stage.BLEND_BACKWARD, Stage.WRITE_GRADIENTS))
    return _word(sums, SH_DC_WORD, GRADIENT_WORDS, model) / np.float32(SH_DC)


def removal_errors(backend: Backend, model: Model, cameras: Iterable[Camera]) -> NDArray[np.float32]:
    """The mean squared error that each splat's absence alone would leave in a frame, summed over cameras.

    A pixel is linear in a splat's alpha, so the change is its derivative by ln alpha. Random signs add the
    channels' squares up, and a fourth on the coverage stands for the unknown background.
    """
    pipeline, random = Pipeline(backend), np.random.default_rng(0)
    job, slots = pipeline.job, slot_count(model)
    sums, moments = backend.allocate(4 * STATISTIC_WORDS * slots), backend.allocate(4 * SPLAT_WORDS * slots)
    job.statistics, job.moments, job.detailed = sums.data_ptr(), moments.data_ptr(), True
    job.adam = _adam(Step(1, model, moments, sums, None, sums, Rates(0, 0, 0, 0, 0, 0)))  # type: ignore[arg-type]
    for camera in cameras:
        values = 3 * camera.width * camera.height
        signs = random.integers(2, size=(4, values // 3), dtype=np.uint8) * np.float32(2) - 1
        signs *= np.float32(values**-1.5)
        colour, coverage = backend.upload(signs[:3]), backend.upload(signs[3] / 2)
        job.image_gradient, job.coverage_gradient = colour.data_ptr(), coverage.data_ptr()
        with backend.lock:
            pipeline.draw([Instance(model)], camera, GREY, Output.PLANES)
            backend.run(job, (Stage.BLEND_BACKWARD, Stage.UPDATE))
            pipeline.take_status()
    return _word(sums, SENSITIVITY_SUM_WORD, STATISTIC_WORDS, model)


def _word(blocks: Buffer, word: int, words: int, model: Model) -> NDArray[np.float32]:
    values = blocks.read(blocks.nbytes).view(np.float32).reshape(-1, words, BLOCK_SPLATS)
    return values[:, word].flatten()[: model.count]


def contributions(
    backend: Backend, model: Model, cameras: Iterable[Camera]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each splat's share of a frame and its removal error, both summed over cameras."""
    shares = np.zeros(model.count, np.float32)

    def weighed() -> Iterable[Camera]:
        for camera in cameras:
            pixels = np.full((camera.height, camera.width), 1 / (camera.height * camera.width))
            shares[:] += blend_weights(backend, model, camera, pixels)
            yield camera

    errors = removal_errors(backend, model, weighed())
    return shares, errors

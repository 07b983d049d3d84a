"""What each splat adds to a picture. Both measures are sums that the backward pass makes anyway.

A splat's share of a pixel is the derivative of the pixel's red by its own, so its red must be above zero.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..kernels.backend import Backend
from ..kernels.constants import BLOCK_SPLATS, STATISTIC_WORDS
from ..kernels.job import Output, Stage
from .pipeline import Instance, Model, Pipeline, slot_count

type Floats = NDArray[np.float32]

GREY = (0.5, 0.5, 0.5)
RED_WORD, SQUARE_WORD = 0, 4  # of Stage.TALLY


def blend_weights(
    backend: Backend, model: Model, camera: Camera, pixel_weights: NDArray[np.generic]
) -> Floats:
    """Returns each splat's blending weight, summed over the pixels with `pixel_weights`."""
    gradient = np.zeros((4, camera.height, camera.width), np.float32)
    gradient[0] = pixel_weights
    return _tally(backend, model, [(camera, gradient)], detailed=False)[0]


def contributions(backend: Backend, model: Model, cameras: Iterable[Camera]) -> tuple[Floats, Floats]:
    """Each splat's share of the pixels, and the squared error that its absence alone would leave in them.

    A pixel is linear in a splat's alpha, so that change is its derivative by ln alpha. Random signs add the
    channels' squares up, and one on the coverage stands for a background that is as likely black as white.
    """
    random = np.random.default_rng(0)

    def views() -> Iterator[tuple[Camera, Floats]]:
        for camera in cameras:
            signs = (
                random.integers(2, size=(4, camera.height, camera.width), dtype=np.uint8) * np.float32(2) - 1
            )
            signs[0], signs[3] = 1, signs[3] * np.sqrt(3 / 4)
            yield camera, signs

    return _tally(backend, model, views(), detailed=True)


def _tally(
    backend: Backend, model: Model, views: Iterable[tuple[Camera, Floats]], *, detailed: bool
) -> tuple[Floats, Floats]:
    """Runs the backward pass for each view, and returns two of TALLY's sums for each splat.

    A view's gradient has planes for red, green, blue and coverage.
    """
    pipeline, sums = Pipeline(backend), backend.allocate(4 * STATISTIC_WORDS * slot_count(model))
    job = pipeline.job
    job.statistics, job.detailed = sums.data_ptr(), detailed
    for camera, gradient in views:
        with backend.lock:
            planes = pipeline.buffer("image_gradient", gradient.nbytes)
            planes.write(gradient)
            job.image_gradient, job.coverage_gradient = (
                planes.data_ptr(),
                planes.data_ptr() + gradient[:3].nbytes,
            )
            pipeline.draw([Instance(model)], camera, GREY, Output.PLANES)
            backend.run(job, (Stage.BLEND_BACKWARD, Stage.TALLY))
            pipeline.take_status()  # waits, so that the next view can have the buffer
    words = sums.read(sums.nbytes).view(np.float32).reshape(-1, STATISTIC_WORDS, BLOCK_SPLATS)
    return words[:, RED_WORD].flatten()[: model.count], words[:, SQUARE_WORD].flatten()[: model.count]

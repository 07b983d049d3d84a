"""The parts of a training step on their own, with gradients written out in place of Adam."""

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.splats import Splats
from ..kernels.array import Array
from ..kernels.backend import Backend, Memory
from ..kernels.constants import BLOCK_SPLATS, GRADIENT_WORDS, SPLAT_WORDS
from ..kernels.elements.radii import ScreenRadii
from ..kernels.job import Output, Stage
from .layout import block_count, unpack_gradients
from .pipeline import BLACK, Colour, Instance, Model, Pipeline


def splat_gradients(
    backend: Backend,
    instance: Instance,
    camera: Camera,
    frame_gradient: NDArray[np.floating],
    background: Colour = BLACK,
) -> Splats:
    """The gradient of each parameter, given that of `Renderer.render`'s (height, width, 4) frame."""
    if camera.orthographic or frame_gradient.shape != (camera.height, camera.width, 4):
        raise ValueError("Gradients need a pinhole camera, and a frame gradient of its size")
    pipeline, model = Pipeline(backend), instance.model
    planes = np.ascontiguousarray(frame_gradient.transpose(2, 0, 1), np.float32)
    colour, coverage = backend.upload(planes[:3]), backend.upload(planes[3])
    gradients = backend.zeros((block_count(model.count), GRADIENT_WORDS, BLOCK_SPLATS))
    job = pipeline.job
    job.image_gradient, job.coverage_gradient = colour.data_ptr(), coverage.data_ptr()
    job.gradients = gradients.data_ptr()
    with backend.lock:
        pipeline.draw([instance], camera, background, Output.PLANES)
        backend.run(job, (Stage.BLEND_BACKWARD, Stage.WRITE_GRADIENTS))
    return unpack_gradients(gradients.read(), model.count, model.sh_degree)


def screen_radii(backend: Backend, model: Model, camera: Camera, radii: Array) -> None:
    """Queue each splat's radius in a pinhole camera, in pixels. It is zero for those that are not drawn."""
    parameters = Array.borrow(
        model.parameters, (block_count(model.count), SPLAT_WORDS, BLOCK_SPLATS), np.uint32
    )
    view = (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, camera.near, camera.far)
    backend.launch(
        ScreenRadii(parameters, radii, camera.world_to_camera[:3], model.antialiased, *view), model.count
    )


class PhotoLoss:
    """(1 - w) L1 + w (1 - SSIM) + l2_weight L2 of any image in device memory, and its gradient."""

    def __init__(self, backend: Backend, ssim_weight: float = 0.2, l2_weight: float = 0.0) -> None:
        self._pipeline = Pipeline(backend)
        self._pipeline.job.ssim_weight, self._pipeline.job.l2_weight = ssim_weight, l2_weight

    def queue(self, image: Memory, photo: Memory, gradient: Memory, width: int, height: int) -> None:
        """All are (3, height, width): the photo uint8, the others float32. Does not wait."""
        job, backend = self._pipeline.job, self._pipeline.backend
        job.view.width, job.view.height = width, height
        job.image, job.photo, job.image_gradient = image.data_ptr(), photo.data_ptr(), gradient.data_ptr()
        with backend.lock:
            backend.run(job, (Stage.LOSS,))

    def take_sum(self) -> float:
        """Wait, and return the sum of the losses queued since the last call."""
        return float(self._pipeline.take_status().loss_sum)

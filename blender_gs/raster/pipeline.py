"""The job and the buffers that drawing, differentiating and training have in common."""

import ctypes
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.checks import MAX_IMAGE_SIDE
from ..core.errors import UserError
from ..kernels.backend import Backend, Buffer, Memory
from ..kernels.constants import BIN_HEIGHT, BIN_WIDTH, BLOCK_SPLATS, LOSS_UNIT_BITS
from ..kernels.job import Deep, Job, Order, Output, Stage, Status, View
from .layout import block_count

type Colour = tuple[float, float, float]
BLACK = (0.0, 0.0, 0.0)

# The kernels count splats and pairs in 32 bits.
MAX_SPLATS = 2**29
MAX_PAIRS = 2**31
LONG_BIN = 32768  # pairs; at least twice a bin's pixels (kernels/occlusion.h)


@dataclass(frozen=True, eq=False)
class Model:
    """Splats on a back end's device, in the blocks of layout.py."""

    parameters: Memory
    count: int
    sh_degree: int  # higher bands are neither drawn nor trained
    antialiased: bool = False


@dataclass(frozen=True, eq=False)
class Instance:
    model: Model
    object_to_world: NDArray[np.float64] = field(default_factory=lambda: np.eye(4))
    # Only for a model that holds several levels of detail: the size of the largest cell whose splats may be
    # drawn as one, in the model's units, for each unit of depth (or at any depth, in an orthographic view).
    cell_by_depth: float = 0.0


class Pipeline:
    def __init__(self, backend: Backend, pair_capacity: int | None = None) -> None:
        """`pair_capacity` overrides the first guess at how many (splat, bin) pairs a frame has.

        The buffer grows as needed either way.
        """
        self.backend = backend
        self._status = backend.allocate(ctypes.sizeof(Status))
        self._buffers: dict[str, Buffer] = {}
        self._given_capacity = pair_capacity
        # This is copied into the job only when a frame begins, since all its stages must see the same value.
        self._pair_capacity = pair_capacity or 0
        self.job = Job(status=self._status.data_ptr(), long_bin=LONG_BIN)

    def buffer(self, name: str, nbytes: int) -> Buffer:
        """A buffer of at least this size, kept from frame to frame."""
        if name not in self._buffers or self._buffers[name].nbytes < nbytes:
            self._buffers[name] = self.backend.allocate(nbytes)
        return self._buffers[name]

    def set_frame(self, camera: Camera, splat_slots: int, background: Colour, output: Output) -> Buffer:
        """Describe the frame to the kernels, and return the buffer that they will draw it in."""
        check_frame_size(camera)
        if splat_slots > MAX_SPLATS:
            raise UserError(f"Cannot draw {splat_slots:,} splats at once: the limit is {MAX_SPLATS:,}.")
        job = self.job
        bins_x, bins_y = -(-camera.width // BIN_WIDTH), -(-camera.height // BIN_HEIGHT)
        job.view = View(
            *(camera.width, camera.height, bins_x, bins_y),
            *(camera.fx, camera.fy, camera.cx, camera.cy),
            *(camera.near, camera.far, camera.orthographic, tuple(background)),
        )
        job.slot_count = splat_slots
        job.output = output
        if self._given_capacity is None:
            self._pair_capacity = max(self._pair_capacity, splat_slots + 256 * bins_x * bins_y)
        job.pair_capacity = self._pair_capacity
        image = self.buffer("image", 4 * plane_bytes(camera))
        job.image = image.data_ptr()
        return image

    def set_model(self, model: Model, to_camera: NDArray[np.float64], first_slot: int = 0) -> None:
        """Describe the splats that the next PROJECT stage reads. Call it after set_frame."""
        self._place(model, self._poses(to_camera[None])[0], first_slot)

    def _poses(self, to_camera: NDArray[np.float64]) -> list[list[float]]:
        """The job's `to_camera` and `eye`, for all instances at once: there may be thousands."""
        try:
            from_camera = np.linalg.inv(to_camera)
        except np.linalg.LinAlgError:  # an object is scaled flat
            from_camera = np.linalg.pinv(to_camera)
        eyes = from_camera[:, :3, 2 if self.job.view.orthographic else 3]
        poses: list[list[float]] = np.concatenate([to_camera[:, :3].reshape(-1, 12), eyes], axis=1).tolist()
        return poses

    def _place(self, model: Model, pose: list[float], first_slot: int) -> None:
        target = self.job.model
        target.parameters = model.parameters.data_ptr()
        target.count, target.first_slot = model.count, first_slot
        target.sh_degree, target.antialiased = model.sh_degree, model.antialiased
        target.to_camera[:], target.eye[:] = pose[:12], pose[12:]

    def draw(
        self,
        instances: Sequence[Instance],
        camera: Camera,
        background: Colour,
        output: Output,
        deep: Deep | None = None,
    ) -> tuple[Buffer, Status]:
        """Draws a whole frame.

        If its (splat, bin) pairs overflow their buffer, it grows that and draws again.
        """
        self.job.deep = deep or Deep()
        try:
            return self._draw(instances, camera, background, output)
        except UserError:
            # Or every later frame, however simple, would ask for the memory that this one could not have.
            self._pair_capacity = self._given_capacity or 0
            self._clear_status()
            raise

    def _draw(
        self, instances: Sequence[Instance], camera: Camera, background: Colour, output: Output
    ) -> tuple[Buffer, Status]:
        project, blend = Stage.PROJECT, Stage.BLEND
        if self.job.deep.depth:
            project = Stage.PROJECT_DEEP
            blend = Stage.BLEND_ORDERED if self.job.deep.order == Order.PIXEL else Stage.BLEND_DEEP
        placed = np.array([instance.object_to_world for instance in instances], np.float64).reshape(-1, 4, 4)
        stretches, are_even = _stretches(placed.tobytes())
        if not are_even:  # only the deep projection turns SH for these
            if output == Output.PLANES and any(instance.model.sh_degree for instance in instances):
                raise ValueError("Gradients of view-dependent colour need an evenly scaled instance")
            project = Stage.PROJECT_DEEP
        if any(instance.cell_by_depth for instance in instances):
            project = Stage.PROJECT_DEEP
        while True:
            image = self.set_frame(camera, sum(slot_count(i.model) for i in instances), background, output)
            first_slot = 0
            # So that the last instance's projection shares a launch with the later stages.
            waiting: tuple[Stage, ...] = ()
            poses = self._poses(camera.world_to_camera @ placed)
            for instance, pose, stretch in zip(instances, poses, stretches, strict=True):
                if waiting:
                    self.backend.run(self.job, waiting)
                self._place(instance.model, pose, first_slot)
                self.job.deep.stretch[:], self.job.deep.cell_by_depth = stretch, instance.cell_by_depth
                first_slot += slot_count(instance.model)
                waiting = (project,)
            self.backend.run(self.job, (*waiting, Stage.BIN, blend))
            status = self.take_status()
            if not status.overflowed:
                return image, status

    def take_status(self) -> Status:
        """Wait for queued work, read and clear its status, and make room for the pairs that it needed."""
        status = Status.from_buffer_copy(self._status.read(self._status.nbytes).tobytes())
        status.loss_sum += int.from_bytes(status.loss_units, "little") / 2**LOSS_UNIT_BITS
        if status.overflowed or status.steps_done or status.loss_sum:  # a plain frame leaves nothing to clear
            self._clear_status()
        if status.most_pairs > MAX_PAIRS:
            raise UserError("Too many splats cover too much of this frame. Draw fewer, or a smaller frame.")
        self.job.has_long_bins |= status.met_long_bin
        # Growing before it is needed saves redoing steps.
        if status.most_pairs > 0.9 * self._pair_capacity:
            self._pair_capacity = min(MAX_PAIRS, status.most_pairs * 3 // 2)
        return status

    def _clear_status(self) -> None:
        self._status.write(np.zeros(self._status.nbytes, np.uint8))


@lru_cache(maxsize=1)  # objects mostly stand still, and this would be a good part of a GPU's frame
def _stretches(transforms: bytes) -> tuple[list[list[float]], bool]:
    """Returns each 4x4 matrix's stretch, and whether all of them scale uniformly.

    The stretch is the symmetric factor of the polar decomposition, scaled to a largest eigenvalue of one.
    """
    linear = np.frombuffer(transforms).reshape(-1, 4, 4)[:, :3, :3]
    _, scales, axes = np.linalg.svd(np.nan_to_num(linear))
    largest = scales[:, :1].clip(sys.float_info.min)
    scales /= largest
    stretches = axes.mT * scales[:, None] @ axes
    return stretches.reshape(-1, 9).tolist(), bool(np.allclose(stretches, np.eye(3), atol=1e-5))


def check_frame_size(camera: Camera) -> None:
    if not (0 < camera.width <= MAX_IMAGE_SIDE and 0 < camera.height <= MAX_IMAGE_SIDE):
        raise UserError(
            f"Cannot draw {camera.width}x{camera.height} pixels: a side is 1 to {MAX_IMAGE_SIDE:,}."
        )


def slot_count(model: Model) -> int:
    return block_count(model.count) * BLOCK_SPLATS


def plane_bytes(camera: Camera) -> int:
    return 4 * camera.width * camera.height

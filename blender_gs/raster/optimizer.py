"""The fused training step: draw, loss, backward and Adam, with no read-back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core.camera import Camera
from ..kernels.backend import Backend, Memory
from ..kernels.job import Adam, Correction, Deep, Output, Stage, Style
from .pipeline import BLACK, Colour, Model, Pipeline, plane_bytes, slot_count

CLIPPED_WHITE = 0.982  # from 251 of 255: JPEG does not keep a clipped highlight at the very top
_DEPTH_STAGES = (
    *(Stage.PROJECT_DEEP, Stage.BIN, Stage.BLEND),
    *(Stage.DEPTH_LOSS, Stage.BLEND_BACKWARD, Stage.DEPTH_BACKWARD),
)


@dataclass(frozen=True)
class Rates:
    position: float
    log_scale: float
    rotation: float
    opacity: float
    sh_dc: float
    sh_rest: float


@dataclass(frozen=True, eq=False)
class Step:
    """One step's inputs. Its memory must be left alone until the next flush.

    A block of splats that the camera does not see is skipped, and makes up Adam's missed steps when it is
    next seen. A splat's words in `model.parameters` and `moments` may be moved to any other place together;
    a zero word of `moments` starts Adam afresh for that parameter.
    """

    number: int  # counts up from 1
    model: Model
    moments: Memory  # int32, shaped as the parameters
    statistics: Memory  # float32, (blocks, STATISTIC_WORDS, BLOCK_SPLATS)
    camera: Camera  # pinhole
    photo: Memory  # uint8, (3, height, width)
    rates: Rates
    ssim_weight: float = 0.2
    epsilon: float = 1e-15
    background: Colour = BLACK
    l2_weight: float = 0.0  # of the mean squared error, added to the loss
    beta1: float = 0.9  # above zero, and below the square root of beta2
    beta2: float = 0.999
    size_power: float = 0.0  # a splat's position rate is multiplied by its size to this power
    detailed: bool = False  # also gathers the absolute gradient and the sensitivity, at some cost
    surroundings: Model | None = None  # frozen splats, which are drawn with the model but not trained
    mask: Memory | None = None  # uint8, (height, width); zero where the photo teaches nothing
    # Three gains and three offsets, from the render's values to the photo's. With them, a render may be
    # brighter than a clipped highlight at no loss.
    correction: Sequence[float] | None = None
    # A depth prior: float32, (height, width), and unknown unless positive. Its mean absolute difference from
    # the rendered inverse depth, times `depth_weight`, moves the splats in later steps. It about doubles the
    # step's cost, and is not in the Report's loss.
    inverse_depth: Memory | None = None
    depth_weight: float = 0.0
    # float32, (height, width): the gradient of a further loss by each pixel's coverage. Not in the Report.
    coverage_gradient: Memory | None = None


@dataclass(frozen=True)
class Report:
    """The steps since the previous flush."""

    steps: int
    loss: float  # their mean; NaN if there were none
    visible: int  # the splats that the last step drew
    pairs: int
    redone: int  # steps that were queued again because the pair buffer had to grow


class Optimizer:
    def __init__(self, backend: Backend, pair_capacity: int | None = None) -> None:
        self.backend = backend
        self.pipeline = Pipeline(backend, pair_capacity)
        self._unconfirmed: list[Step] = []

    def step(self, step: Step) -> None:
        """Queue a step. Only `flush` guarantees that it has happened."""
        if step.camera.orthographic:
            raise ValueError("Training needs a pinhole camera")
        if not 0 < step.beta1**2 < step.beta2 < 1:
            raise ValueError("Adam needs 0 < beta1 < sqrt(beta2) < 1")
        if step.correction is not None and not (len(step.correction) == 6 and min(step.correction[:3]) > 0):
            raise ValueError("A correction is three positive gains and three offsets")
        self._queue(step)
        self._unconfirmed.append(step)

    def flush(self) -> Report:
        """Finish all queued steps. One that overflowed, and all after it, changed nothing and are redone."""
        steps, loss_sum, redone = len(self._unconfirmed), 0.0, 0
        while True:
            status = self.pipeline.take_status()
            loss_sum += status.loss_sum
            del self._unconfirmed[: status.steps_done]
            if not status.overflowed:
                loss = loss_sum / steps if steps else math.nan
                return Report(steps, loss, status.visible, status.pairs, redone)
            redone += len(self._unconfirmed)
            for step in self._unconfirmed:
                self._queue(step)

    def _queue(self, step: Step) -> None:
        pipeline, job = self.pipeline, self.pipeline.job
        slots = slot_count(step.model) + (slot_count(step.surroundings) if step.surroundings else 0)
        pipeline.set_frame(step.camera, slots, step.background, Output.PLANES)
        job.image_gradient = pipeline.buffer("image_gradient", 3 * plane_bytes(step.camera)).data_ptr()
        job.photo = step.photo.data_ptr()
        job.coverage_gradient = 0 if step.coverage_gradient is None else step.coverage_gradient.data_ptr()
        job.moments = step.moments.data_ptr()
        job.statistics = step.statistics.data_ptr()
        job.ssim_weight, job.l2_weight, job.detailed = step.ssim_weight, step.l2_weight, step.detailed
        job.adam, job.correction = _adam(step), _correction(step)
        with self.backend.lock:
            self._run(step, _stages(step), step.model)
            if step.inverse_depth is not None and step.depth_weight:
                job.inverse_depth, job.depth_weight = step.inverse_depth.data_ptr(), step.depth_weight
                job.deep, job.detailed, job.view.background = Deep(style=Style.INVERSE_DEPTH), False, BLACK
                job.coverage_gradient = 0
                self._run(step, _DEPTH_STAGES, replace(step.model, sh_degree=0))

    def _run(self, step: Step, stages: tuple[Stage, ...], model: Model) -> None:
        """Runs the stages, of which the first must be the projection.

        The surroundings are projected first, because only the last model gets gradients.
        """
        pipeline, first_slot = self.pipeline, 0
        if step.surroundings:
            pipeline.set_model(step.surroundings, step.camera.world_to_camera)
            self.backend.run(pipeline.job, stages[:1])
            first_slot = slot_count(step.surroundings)
        pipeline.set_model(model, step.camera.world_to_camera, first_slot)
        self.backend.run(pipeline.job, stages)


def _stages(step: Step) -> tuple[Stage, ...]:
    loss: tuple[Stage, ...] = (Stage.LOSS,)
    if step.mask is not None or step.correction is not None:
        loss = (Stage.CORRECT, *loss, Stage.CORRECT_BACKWARD)
    return Stage.PROJECT, Stage.BIN, Stage.BLEND, *loss, Stage.BLEND_BACKWARD, Stage.UPDATE


def _correction(step: Step) -> Correction:
    mask = 0 if step.mask is None else step.mask.data_ptr()
    if step.correction is None:
        return Correction(mask, (1, 1, 1), (0, 0, 0), math.inf)
    return Correction(mask, tuple(step.correction[:3]), tuple(step.correction[3:]), CLIPPED_WHITE)


def _adam(step: Step) -> Adam:
    second_correction = math.sqrt(1 - step.beta2**step.number)
    gain = second_correction / (1 - step.beta1**step.number)
    rates = step.rates
    return Adam(
        step=step.number,
        noise_seed=step.number * 0x9E3779B9 % 2**32,
        epsilon=step.epsilon * second_correction,
        first_gain=1 - step.beta1,
        second_gain=1 - step.beta2,
        log2_beta1=math.log2(step.beta1),
        log2_beta2=math.log2(step.beta2),
        coasting_limit=step.beta1 / (math.sqrt(step.beta2) - step.beta1),
        size_power=step.size_power,
        position_rate=gain * rates.position,
        log_scale_rate=gain * rates.log_scale,
        rotation_rate=gain * rates.rotation,
        opacity_rate=gain * rates.opacity,
        sh_dc_rate=gain * rates.sh_dc,
        sh_rest_rate=gain * rates.sh_rest,
    )

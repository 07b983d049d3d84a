"""A drop-in for `diff_gaussian_rasterization`, the rasterizer of Kerbl et al. 2023, on our kernels.

Tensors stay on their device, where they are rearranged into the kernels' blocks.
docs/reference/torch.md describes the rest.
"""

from functools import cache
from typing import Any, NamedTuple

import torch

from .core.camera import Camera
from .core.constants import DEFAULT_NEAR, MAX_SH_DEGREE
from .core.splats import SH_DC, sh_coefficient_count
from .kernels.array import Array
from .kernels.constants import BLOCK_SPLATS, CENTRE_GRADIENT_WORD, GRADIENT_WORDS, SH_REST_WORD, SPLAT_WORDS
from .kernels.elements.copying import CopyWords
from .kernels.job import Output, Stage
from .raster.backends import open_backend
from .raster.gradients import screen_radii
from .raster.layout import block_count
from .raster.pipeline import BLACK, Instance, Model, Pipeline

__all__ = ["GaussianRasterizationSettings", "GaussianRasterizer"]

OPACITY_MARGIN = 1e-6  # keeps the logit of an opacity of 0 or 1 finite
COLOR_LIFT = 2.0**-10  # keeps a given colour off zero, where the kernels would stop its gradient
VARIANCE_GAP = 1e-3


class GaussianRasterizationSettings(NamedTuple):
    image_height: int
    image_width: int
    tanfovx: float
    tanfovy: float
    bg: torch.Tensor
    scale_modifier: float
    viewmatrix: torch.Tensor  # world to camera, transposed
    projmatrix: torch.Tensor  # world to clip space, transposed
    sh_degree: int
    campos: torch.Tensor
    prefiltered: bool = False
    debug: bool = False
    antialiasing: bool | None = None  # The reference gained this and its third result in the same release.


class GaussianRasterizer(torch.nn.Module):
    def __init__(self, raster_settings: GaussianRasterizationSettings) -> None:
        super().__init__()
        self.raster_settings = raster_settings

    def markVisible(self, positions: torch.Tensor) -> torch.Tensor:
        return self._depths(positions) > DEFAULT_NEAR

    def forward(
        self,
        means3D: torch.Tensor,
        means2D: torch.Tensor | None,
        opacities: torch.Tensor,
        shs: torch.Tensor | None = None,
        colors_precomp: torch.Tensor | None = None,
        scales: torch.Tensor | None = None,
        rotations: torch.Tensor | None = None,
        cov3D_precomp: torch.Tensor | None = None,
        dc: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, ...]:
        """Returns the image, each splat's radius and, if the settings have
        `antialiasing`, the inverse depth.
        """
        settings = self.raster_settings
        if (shs is None) == (colors_precomp is None):
            raise ValueError("Give either shs or colors_precomp.")
        if scales is not None and rotations is not None and cov3D_precomp is None:
            scales = scales * settings.scale_modifier
        elif scales is None and rotations is None and cov3D_precomp is not None:
            scales, rotations = _principal_axes(cov3D_precomp)
        else:
            raise ValueError("Give either scales and rotations, or cov3D_precomp.")
        opacities = opacities.reshape(-1, 1)
        opacities = opacities + (opacities.clamp(OPACITY_MARGIN, 1 - OPACITY_MARGIN) - opacities).detach()
        shape = torch.cat([means3D, scales.abs().clamp_min(1e-30).log(), rotations, opacities.logit()], 1)
        camera, antialiased = _camera(settings), bool(settings.antialiasing)

        def draw(sh: torch.Tensor) -> Any:
            return _Rasterize.apply(shape.float(), sh.float(), means2D, camera, antialiased)

        def draw_values(values: torch.Tensor) -> Any:
            # The kernels blend float16 colours from 0 up. Blending is linear, so any range maps onto that.
            low, high = torch.cat([values.detach().flatten(), values.new_zeros(1)]).aminmax()
            span = (high - low).clamp_min(1e-30)
            planes, radii = draw((((values - low) / span + COLOR_LIFT - 0.5) / SH_DC)[:, None])
            return torch.cat([span * planes[:3] + (low - span * COLOR_LIFT) * planes[3:], planes[3:]]), radii

        # The colour is drawn last, since its backward pass can then reuse the frame.
        inverse_depths = []
        if settings.antialiasing is not None:
            depths = self._depths(means3D)[:, None]
            inverses = (depths > DEFAULT_NEAR) / depths.clamp_min(DEFAULT_NEAR)
            inverse_depths = [draw_values(inverses.expand(-1, 3))[0][:1]]
        if shs is None:
            planes, radii = draw_values(colors_precomp)
        else:
            shs, wanted = (
                shs if dc is None else torch.cat([dc, shs], 1),
                sh_coefficient_count(settings.sh_degree),
            )
            if not 0 <= settings.sh_degree <= MAX_SH_DEGREE or shs.shape[1] < wanted:
                raise ValueError(
                    f"{shs.shape[1]} SH coefficients cannot be drawn at degree {settings.sh_degree}."
                )
            planes, radii = draw(shs[:, :wanted])
        return planes[:3] + (1 - planes[3:]) * settings.bg.to(planes)[:, None, None], radii, *inverse_depths

    def _depths(self, positions: torch.Tensor) -> torch.Tensor:
        column = self.raster_settings.viewmatrix[:, 2].to(positions)
        return positions @ column[:3] + column[3]


def _camera(settings: GaussianRasterizationSettings) -> Camera:
    view, full = (matrix.detach().cpu().double() for matrix in (settings.viewmatrix, settings.projmatrix))
    shift_x, shift_y = torch.linalg.solve(view, full)[2, :2].tolist()  # of the principal point
    width, height = int(settings.image_width), int(settings.image_height)
    focals = width / (2 * float(settings.tanfovx)), height / (2 * float(settings.tanfovy))
    return Camera(
        width, height, *focals, width * (1 + shift_x) / 2, height * (1 + shift_y) / 2, view.numpy().T
    )


def _principal_axes(upper_triangles: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The scales and rotations of covariances, with gradients that are right for round splats too.

    The gradient of an eigenvector divides by the gap between two variances, so those are held slightly apart.
    """
    covariances = upper_triangles.double()[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].reshape(-1, 3, 3)
    variances, axes = torch.linalg.eigh(covariances.detach())
    variances = variances.clamp_min(1e-12 * variances[:, 2:] + 1e-60)
    for axis in (1, 2):
        variances[:, axis] = torch.maximum(variances[:, axis], (1 + VARIANCE_GAP) * variances[:, axis - 1])
    axes = axes * torch.linalg.det(axes)[:, None, None]
    # This is zero, but carries the gradient: a change of the covariance, seen along its own axes.
    change = axes.mT @ (covariances - covariances.detach()) @ axes
    first, second = [1, 2, 0], [2, 0, 1]
    half_turn = change[:, first, second] / (variances[:, first] - variances[:, second]) / 2

    # The rows of this matrix are all multiples of the quaternion, and the longest is the most exact.
    trace, skew = axes.diagonal(dim1=1, dim2=2).sum(1, keepdim=True), (axes - axes.mT)[:, second, first]
    lower = axes + axes.mT + (1 - trace)[:, None] * torch.eye(3).to(axes)
    rows = torch.cat([torch.cat([1 + trace, skew], 1)[:, None], torch.cat([skew[..., None], lower], 2)], 1)
    longest = rows[torch.arange(len(rows)), rows.norm(dim=2).argmax(1)]
    w, vector = torch.nn.functional.normalize(longest).split([1, 3], 1)
    turned_w = w - (vector * half_turn).sum(1, keepdim=True)
    rotations = torch.cat([turned_w, vector + w * half_turn + torch.linalg.cross(vector, half_turn)], 1)
    scales = (variances + change.diagonal(dim1=1, dim2=2)).sqrt()
    return scales.to(upper_triangles), rotations.to(upper_triangles)


class _Canvas:
    """A device's pipeline, and the splats whose frame it still holds."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.model: Model | None = None

    def draw(self, model: Model, camera: Camera) -> Any:
        self.model = None
        image, _ = self.pipeline.draw([Instance(model)], camera, BLACK, Output.PLANES)
        self.model = model
        return image


@cache
def _canvas_of(device: str) -> _Canvas:
    return _Canvas(Pipeline(open_backend(device)))


def _canvas(device: torch.device) -> _Canvas:
    is_first_card = device.type == "cuda" and not device.index
    if device.type != "cpu" and not (
        is_first_card and torch.cuda.current_stream() == torch.cuda.default_stream()
    ):
        raise ValueError("The tensors must be on the CPU, or on the first CUDA card and its default stream.")
    return _canvas_of("cuda:0" if is_first_card else "cpu")


def _packed(shape: torch.Tensor, sh: torch.Tensor) -> torch.Tensor:
    """Packs tensors into the kernels' blocks, as `raster.layout.pack` does for arrays."""
    rows = shape.new_zeros(block_count(max(len(shape), 1)) * BLOCK_SPLATS, SPLAT_WORDS)
    rows[: len(shape), :SH_REST_WORD] = torch.cat([shape, sh[:, 0]], 1)
    higher = sh[:, 1:].flatten(1)
    rows.view(torch.float16)[: len(shape), 2 * SH_REST_WORD + 1 :][:, : higher.shape[1]] = higher
    return rows.view(torch.int32).reshape(-1, BLOCK_SPLATS, SPLAT_WORDS).mT.contiguous()


class _Rasterize(torch.autograd.Function):
    """The differentiable rasterizer.

    `shape` has each splat's position, log scale, rotation and opacity logit. The result has planes of RGB
    over black, and of alpha.
    """

    @staticmethod
    def forward(
        context: Any, shape: torch.Tensor, sh: torch.Tensor, _means2D: Any, camera: Camera, antialiased: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        canvas, count = _canvas(shape.device), len(shape)
        model = Model(_packed(shape, sh), count, round(sh.shape[1] ** 0.5) - 1, antialiased)
        planes, radii = shape.new_empty(4, camera.height, camera.width), shape.new_empty(count)
        backend, words = canvas.pipeline.backend, (planes.numel(),)
        with backend.lock:
            image = Array.borrow(canvas.draw(model, camera), words, "u4")
            backend.launch(CopyWords(image, Array.borrow(planes, words, "u4")), words)
            screen_radii(backend, model, camera, Array.borrow(radii, (count,), "f4"))
        context.frame = model, camera, None if _means2D is None else _means2D.shape[1]
        context.mark_non_differentiable(radii := radii.ceil().clamp_max(2**30).int())
        return planes, radii

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, planes: torch.Tensor, _radii: Any) -> tuple[torch.Tensor | None, ...]:
        model, camera, screen_columns = context.frame
        canvas, planes = _canvas(planes.device), planes.contiguous()
        blocks = planes.new_zeros(block_count(model.count), GRADIENT_WORDS, BLOCK_SPLATS)
        job, backend = canvas.pipeline.job, canvas.pipeline.backend
        with backend.lock:
            if canvas.model is not model:
                canvas.draw(model, camera)
            canvas.model = None  # The backward pass uses the frame up.
            job.image_gradient, job.coverage_gradient = planes.data_ptr(), planes[3].data_ptr()
            job.gradients = blocks.data_ptr()
            backend.run(job, (Stage.BLEND_BACKWARD, Stage.WRITE_GRADIENTS))
        rows, coefficients = (
            blocks.mT.reshape(-1, GRADIENT_WORDS)[: model.count],
            sh_coefficient_count(model.sh_degree),
        )
        shape, sh = rows[:, : SH_REST_WORD - 3], rows[:, SH_REST_WORD - 3 :][:, : 3 * coefficients]
        screen = None
        if screen_columns:  # The reference gives these by normalised device coordinates.
            screen = rows.new_zeros(model.count, screen_columns)
            screen[:, :2] = (
                rows[:, CENTRE_GRADIENT_WORD:] * rows.new_tensor([camera.width, camera.height]) / 2
            )
        return shape, sh.reshape(model.count, coefficients, 3), screen, None, None

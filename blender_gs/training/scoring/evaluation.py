"""Scoring splats against photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import View
from ...capture.photos import WHOLE, load_layers, refined_camera
from ...core.camera import Camera
from ...core.errors import UserError
from ...core.pixels import to_8_bit
from ...core.splats import Splats
from ...core.threads import map_ahead
from ...core.vignette import falloff, shade, vignetted
from ...raster.backends import Backend
from ...raster.pipeline import BLACK, Colour
from ...raster.renderer import Instance, Model, Renderer
from .metrics import Kept, Pixels, matched, psnr, ssim

# Whether a photo's alpha, and whether its mask, marks empty space. If not, it marks pixels to ignore.
USUAL_EMPTY = (True, False)
MEANS = ("psnr", "ssim", "psnr_without_vignette", "psnr_matched")
SAMPLE_PHOTOS, SAMPLE_SIDE = 3, 400


@dataclass(frozen=True)
class Scores:
    psnr: float
    ssim: float
    psnr_without_vignette: float
    psnr_matched: float
    per_view: dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False)
class Comparison:
    name: str
    photo: Pixels
    render: Pixels  # where pixels are ignored, both are black
    scores: dict[str, float]  # what is added here joins the view's scores


def evaluate(
    splats: Splats,
    views: Sequence[View],
    backend: Backend,
    width: int | None = None,
    background: Colour = BLACK,
    empty: Sequence[bool] = USUAL_EMPTY,
    compared: Callable[[Comparison], None] = lambda _: None,
) -> Scores:
    """The mean scores of 8-bit renders, through the splats' vignette. Splats and views share one origin."""
    renderer = Renderer(backend)
    draw = partial(renderer.render, [Instance(renderer.upload(splats))], background=background)
    return score_frames(draw, splats.vignette, views, width, background, empty, compared)


def score_frames(
    draw: Callable[[Camera], NDArray[np.float32]],
    vignette: float,
    views: Sequence[View],
    width: int | None,
    background: Colour,
    empty: Sequence[bool],
    compared: Callable[[Comparison], None] = lambda _: None,
) -> Scores:
    """As `evaluate`, for whatever `draw` shows over the background."""

    def compare(view: View, render: NDArray[np.float32]) -> Comparison | None:
        photo, kept = _reference(view, width, background, empty)
        if kept is not None and not kept.any():
            return None
        image, plain = (_rounded(each, kept) for each in (vignetted(render, vignette), render))
        scores = {
            "psnr": psnr(image, photo, kept),
            "ssim": ssim(image, photo, kept),
            "psnr_without_vignette": psnr(plain, photo, kept),
            "psnr_matched": psnr(matched(image, photo, kept), photo, kept),
        }
        return Comparison(view.name, photo, image, scores)

    renders = (draw(refined_camera(view, width))[..., :3] for view in views)
    per_view = {}
    for each in filter(None, map_ahead(lambda pair: compare(*pair), zip(views, renders, strict=True))):
        compared(each)
        per_view[each.name] = each.scores
    if not per_view:
        raise UserError("None of the capture's test photos was found, or all of them are masked out.")
    return Scores(**{name: mean(per_view, name) for name in MEANS}, per_view=per_view)


def mean(per_view: dict[str, dict[str, float]], name: str) -> float:
    return fmean(scores[name] for scores in per_view.values())


class Sample:
    """Some pixels of a few photos, for a PSNR that costs a training next to nothing."""

    def __init__(
        self,
        views: Sequence[View],
        backend: Backend,
        width: int | None,
        background: Colour,
        empty: Sequence[bool],
    ) -> None:
        self._renderer, self._width, self._background = Renderer(backend), width, background
        chosen = views[len(views) // (2 * SAMPLE_PHOTOS) :: -(-len(views) // SAMPLE_PHOTOS)]
        references = map_ahead(lambda view: _reference(view, width, background, empty), chosen)
        self._photos = [
            (view, _thinned(photo), None if kept is None else _thinned(kept))
            for view, (photo, kept) in zip(chosen, references, strict=True)
            if kept is None or _thinned(kept).any()
        ]

    def psnr(self, model: Model, vignette: float, refined: Callable[[View], View]) -> float | None:
        """Returns the splats' PSNR on the sample.

        `refined` gives a view the camera that the training now has for it.
        """
        scores = []
        for view, photo, kept in self._photos:
            camera = refined_camera(refined(view), self._width)
            image = _thinned(self._renderer.render([Instance(model)], camera, self._background))[..., :3]
            factors = falloff(vignette, image.shape[1], image.shape[0])[..., None]
            scores.append(psnr(shade(image.clip(0, 1), factors), photo, kept))
        return fmean(scores) if scores else None


def _reference(
    view: View, width: int | None, background: Colour, empty: Sequence[bool]
) -> tuple[Pixels, Kept]:
    """The photo over the background, and which of its pixels count."""
    layers = load_layers(view, width)
    pixels, behind, kept = (
        layers.colors.transpose(1, 2, 0) / np.float32(255),
        np.array(background, "f4"),
        None,
    )
    if layers.alpha is not None:
        pixels += (1 - layers.alpha[..., None] / np.float32(255)) * behind
    if layers.mask is not None and empty[1]:
        pixels += (1 - layers.mask[..., None] / np.float32(255)) * (behind - pixels)
    for layer, is_empty in zip((layers.alpha, layers.mask), empty, strict=True):
        if layer is not None and not is_empty:
            kept = (layer >= WHOLE) & (True if kept is None else kept)
    return _rounded(pixels, kept), kept


def _rounded(pixels: Pixels, kept: Kept) -> Pixels:
    levels = np.ascontiguousarray(to_8_bit(pixels))
    return (levels if kept is None else levels * kept[..., None]) / np.float32(255)


def _thinned[Value: np.generic](pixels: NDArray[Value]) -> NDArray[Value]:
    stride = -(-max(pixels.shape[:2]) // SAMPLE_SIDE)
    return pixels[::stride, ::stride].copy()

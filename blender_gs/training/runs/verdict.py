"""Judging a finished run: whether the splats show what their photos do, and which photos they miss."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import View, listed
from ...capture.photos import WHOLE, load_layers, refined_camera
from ...core.camera import Camera
from ...core.errors import UserError
from ...core.splats import Splats
from ...core.threads import map_ahead
from ...film.stills import SplatRenderer
from ...raster.pipeline import BLACK
from .context import RunContext
from .results import Verdict

WIDTH = 400  # in pixels, at which photos are compared
MOST_GAIN = 3  # by which a photo's exposure may differ from the splats'
CLOSE_PSNR = 26  # A photo above this PSNR fits, however plain it is and however well the others do.
# A photo's error is measured as a share of its variance. Good scenes have a median of 0.005 to 0.04.
MOST_UNEXPLAINED = 0.15
OUTLIER_DB, OUTLIER_UNEXPLAINED = 5, 0.06  # a photo that far under the median fits badly at a smaller share
NAMED_PHOTOS = 10  # in the text


class PhotoFit(NamedTuple):
    psnr: float
    unexplained: float  # the squared error over the photo's variance


def judge_splats(run: RunContext, splats: Splats, device: str) -> Verdict | None:
    settings, renderer = run.record.settings, SplatRenderer(splats, device=device)
    draw = partial(
        renderer.render,
        background=settings.color or BLACK,
        supersampling=1 if splats.antialiased else None,  # Other splats swell when they are drawn small.
        vignette=True,
    )
    return judge(run, run.views, draw, min(WIDTH, settings.photo_width or WIDTH))


def judge(
    run: RunContext, views: Sequence[View], draw: Callable[[Camera], NDArray[np.float32]], width: int | None
) -> Verdict | None:
    """Returns the verdict, or None if the user asks for a stop meanwhile or no photo can be compared."""
    settings = run.record.settings
    renders = ((view, draw(refined_camera(view, width))) for view in views)
    is_cropped = bool(settings.start) and settings.keep_edits
    compared = map_ahead(lambda each: _fit(*each, is_cropped=is_cropped), renders)
    fits: dict[str, PhotoFit] = {}
    for done, (view, fit) in enumerate(zip(views, compared, strict=True), start=1):
        if run.observer.should_stop():
            return None
        run.observer.count("Comparing the splats with the photos", done, len(views))
        if fit:
            fits[view.name] = fit
    return verdict_of(fits) if fits else None


def verdict_of(fits: dict[str, PhotoFit]) -> Verdict:
    typical = median(fit.psnr for fit in fits.values())
    bad = [
        name
        for name, fit in sorted(fits.items(), key=lambda item: item[1].psnr)
        if fit.psnr < CLOSE_PSNR
        and fit.unexplained > (OUTLIER_UNEXPLAINED if fit.psnr < typical - OUTLIER_DB else MOST_UNEXPLAINED)
    ]
    if not bad:
        text = f"The splats match all {len(fits)} photos."
        return Verdict(fit="good", psnr=typical, bad_photos=bad, text=text)
    if 2 * len(bad) < len(fits):
        text = (
            f"The splats match most photos, but {len(bad)} of {len(fits)} fit badly: {_named(bad)}. "
            "Look for blur, things that moved or wrong poses in those, and train without them."
        )
        return Verdict(fit="partial", psnr=typical, bad_photos=bad, text=text)
    text = (
        f"The result is poor: {len(bad)} of {len(fits)} photos fit badly, worst of all {_named(bad)}. "
        "Their poses may be wrong, the scene may have moved, or the training had too few steps."
    )
    return Verdict(fit="poor", psnr=typical, bad_photos=bad, text=text)


def _named(names: Sequence[str]) -> str:
    return listed(names, NAMED_PHOTOS)


def _fit(view: View, render: NDArray[np.float32], *, is_cropped: bool) -> PhotoFit | None:
    """Compares a render with its photo, leaving out pixels that are masked or transparent, or that the user
    has cropped away.
    """
    try:
        photo = load_layers(view, render.shape[1])
    except UserError:  # The training has already said that it cannot read this photo.
        return None
    is_kept = render[..., 3] > 0.5 if is_cropped else np.ones(render.shape[:2], bool)
    for layer in (photo.alpha, photo.mask):
        if layer is not None:
            is_kept &= layer >= WHOLE
    if not is_kept.any():
        return None
    wanted = photo.colors[:, is_kept] / np.float32(255)
    drawn = render[is_kept, :3].T
    # Training evens out exposure and white balance, so a photo may differ by those.
    gains = np.vecdot(wanted, drawn) / np.vecdot(drawn, drawn).clip(min=1e-9)
    error = float(np.square(gains.clip(1 / MOST_GAIN, MOST_GAIN)[:, None] * drawn - wanted).mean()) + 1e-10
    return PhotoFit(-10 * math.log10(error), error / (float(wanted.var(axis=1).mean()) + 1e-10))

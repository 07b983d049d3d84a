"""What a model carries besides its splats, as lines of text. Each format but .splat has a place for some."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..core.splats import Splats

# Brush's and Postshot's marks. All are written, so that each program sees its own.
ANTIALIASED = ("SplatRenderMode: mip", "antialiased 1", "postshot.anti_aliasing=1")
ORIGIN, VIGNETTE, PHOTO_SIZE = "blender_gs_origin", "blender_gs_vignette", "blender_gs_photo_size"


def comments_of(splats: Splats) -> list[str]:
    comments = list(ANTIALIASED) if splats.antialiased else []
    numbers = {ORIGIN: splats.origin.tolist(), VIGNETTE: [splats.vignette], PHOTO_SIZE: [splats.photo_size]}
    return comments + [" ".join([name, *map(str, values)]) for name, values in numbers.items() if any(values)]


def marked(splats: Splats, comments: Iterable[str], antialiased: bool = False) -> Splats:
    """`antialiased` is the format's own flag, if it has one."""
    lines = [comment.casefold().split() for comment in comments]
    return replace(
        splats,
        antialiased=antialiased or any(mark.casefold().split() in lines for mark in ANTIALIASED),
        origin=splats.origin + _numbers(lines, ORIGIN, 3),
        vignette=_numbers(lines, VIGNETTE, 1)[0],
        photo_size=int(np.clip(_numbers(lines, PHOTO_SIZE, 1)[0], 0, 2**20)),
    )


def _numbers(lines: list[list[str]], name: str, count: int) -> list[float]:
    """Those of the comment of that name, or zeros if there is none."""
    words = next((line[1:] for line in lines if line[:1] == [name]), ["0"] * count)
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) != count or not math.isfinite(sum(numbers)):
        raise ValueError(f"{count} finite number(s) should follow its comment {name}")
    return numbers

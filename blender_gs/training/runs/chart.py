"""A small line chart, drawn by Pillow since the panel needs it too and Blender has no matplotlib."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ...core.progress import Measurement

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage

OVERSAMPLING = 2  # Pillow's lines have hard edges
MOST_TICKS = 5
GRID_ALPHA = 45

type Ink = tuple[int, int, int]


@dataclass(frozen=True)
class Line:
    label: str
    color: str
    points: Sequence[tuple[float, float]]
    is_marked: bool = False

    @classmethod
    def of(
        cls, points: Sequence[Measurement], name: str, label: str, color: str, *, is_marked: bool = False
    ) -> Self:
        values = [(point.step, value) for point in points if (value := getattr(point, name)) is not None]
        return cls(label, color, values, is_marked)


def chart(
    lines: Sequence[Line], size: tuple[int, int], text_size: int, ink: Ink, *, logarithmic: bool = False
) -> "PillowImage":
    """Draws the chart as RGBA, with a clear background. The x axis starts at zero."""
    from PIL import Image, ImageDraw, ImageFont

    width, height, unit = (OVERSAMPLING * length for length in (*size, text_size))
    image = Image.new("RGBA", (width, height))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(unit)
    floor, warp = (0, np.log) if logarithmic else (-math.inf, np.positive)
    shown = [(line, [point for point in line.points if floor < point[1] < math.inf]) for line in lines]
    shown = [(line, points) for line, points in shown if points]
    xs, ys = zip(*[point for _, points in shown for point in points] or [(1, 1)], strict=True)
    ticks = (_logarithmic_ticks if logarithmic else _ticks)(min(ys), max(ys))
    left = 0.6 * unit + max(width / 13, *(font.getlength(_label(tick)) for tick in ticks))
    right, top, bottom = width - 1.5 * unit, 2 * unit, height - 1.6 * unit

    def place(x: float, y: float) -> tuple[float, float]:
        level = np.interp(warp(y), warp([ticks[0], ticks[-1]]), (bottom, top))
        return float(np.interp(x, (0, max(xs)), (left, right))), float(level)

    for tick in ticks:
        level = place(0, tick)[1]
        pen.line([(left, level), (right, level)], (*ink, GRID_ALPHA), OVERSAMPLING)
        pen.text((left - 0.4 * unit, level), _label(tick), ink, font, "rm")
    for tick in _ticks(0, max(xs), most=min(10, (right - left) / (3 * unit))):
        if tick <= max(xs) and tick.is_integer():
            pen.text((place(tick, ticks[0])[0], bottom + 0.4 * unit), _label(tick), ink, font, "mt")
    for line, points in shown:
        places = [place(*point) for point in points]
        pen.line(places, line.color, max(unit // 7, 1), "curve")
        for centre in places if line.is_marked or len(places) == 1 else ():
            pen.circle(centre, unit / 4, line.color)
    for line, _ in shown:
        pen.text((left, 0.2 * unit), line.label, line.color, font)
        left += font.getlength(line.label) + 1.5 * unit
    return image.reduce(OVERSAMPLING)


def _logarithmic_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ticks = [factor * 10.0**power for power in powers for factor in ((1, 2, 5) if high < 200 * low else (1,))]
    return ticks[bisect(ticks, low) - 1 : bisect(ticks, high) + 1]


def _ticks(low: float, high: float, most: float = MOST_TICKS) -> list[float]:
    """Returns round numbers for an axis, from under `low` to over `high`."""
    least_gap = (high - low or abs(high) or 1) / max(most, 1)
    power = 10.0 ** math.floor(math.log10(least_gap))
    gap = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_gap)
    first = math.floor(low / gap)
    return [index * gap for index in range(first, max(math.ceil(high / gap), first + 1) + 1)]


def _label(value: float) -> str:
    return f"{value:,.8g}"

"""A small line chart, drawn by Pillow since the panel needs it too and Blender has no matplotlib."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

OVERSAMPLING = 2  # Pillow's lines have hard edges
MOST_TICKS = 5
INK, GRID = (128, 128, 128, 255), (128, 128, 128, 60)  # these show on light and on dark


@dataclass(frozen=True)
class Line:
    label: str
    color: str
    points: Sequence[tuple[float, float]]
    is_marked: bool = False


def chart(lines: Sequence[Line], size: tuple[int, int], text_size: int) -> Image.Image:
    """RGBA, with a clear background. The x axis starts at zero."""
    width, height, unit = (OVERSAMPLING * length for length in (*size, text_size))
    image = Image.new("RGBA", (width, height))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(unit)
    shown = [(line, [point for point in line.points if math.isfinite(point[1])]) for line in lines]
    xs, ys = zip(*[point for _, points in shown for point in points] or [(1, 0)], strict=True)
    ticks = _ticks(min(ys), max(ys))
    left = 0.6 * unit + max(font.getlength(_label(tick)) for tick in ticks)
    right, top, bottom = width - 1.5 * unit, 2 * unit, height - 1.6 * unit

    def place(x: float, y: float) -> tuple[float, float]:
        across = np.interp(x, (0, max(xs)), (left, right))
        return float(across), float(np.interp(y, (ticks[0], ticks[-1]), (bottom, top)))

    for tick in ticks:
        level = place(0, tick)[1]
        pen.line([(left, level), (right, level)], GRID, OVERSAMPLING)
        pen.text((left - 0.4 * unit, level), _label(tick), INK, font, "rm")
    for tick in _ticks(0, max(xs), most=min(10, int((right - left) / (4 * unit)))):
        if tick <= max(xs) and tick.is_integer():
            pen.text((place(tick, 0)[0], bottom + 0.4 * unit), _label(tick), INK, font, "mt")
    for line, points in shown:
        places = [place(*point) for point in points]
        pen.line(places, line.color, max(unit // 7, 1), "curve")
        for centre in places if line.is_marked or len(places) == 1 else ():
            pen.circle(centre, unit / 4, line.color)
    for line in (line for line, points in shown if points):
        pen.text((left, 0.2 * unit), line.label, line.color, font)
        left += font.getlength(line.label) + 1.5 * unit
    return image.reduce(OVERSAMPLING)


def _ticks(low: float, high: float, most: int = MOST_TICKS) -> list[float]:
    """Round numbers, from under `low` to over `high`."""
    least_gap = (high - low or abs(high) or 1) / max(most, 1)
    power = 10.0 ** math.floor(math.log10(least_gap))
    gap = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_gap)
    first = math.floor(low / gap)
    return [index * gap for index in range(first, max(math.ceil(high / gap), first + 1) + 1)]


def _label(value: float) -> str:
    return f"{value:,.8g}"

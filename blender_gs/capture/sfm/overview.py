"""A picture of the cameras' path among the points, in which a fold or a break is seen at a glance."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, PngImagePlugin

from .links import Array
from .shot import Shot

SIDE, MARGIN = 900, 40
BACKGROUND, TEXT = (32, 32, 36), (235, 235, 235)
FIRST, LAST = np.array([60, 200, 255]), np.array([255, 150, 30])
SOFTWARE = "blender-gs"


def save_overview(picture: Image.Image, file: Path) -> None:
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", SOFTWARE)
    picture.save(file, pnginfo=mark)


def is_overview(file: Path) -> bool:
    """Whether `save_overview` wrote that file. A picture of the user's may have the same name."""
    with suppress(OSError), Image.open(file, formats=["PNG"]) as picture:
        return bool(picture.info.get("Software") == SOFTWARE)
    return False


def overview(
    shots: Sequence[Shot],
    rotations: Array,
    centres: Array,
    up: Array,
    points: Array,
    colors: NDArray[np.uint8],
) -> Image.Image:
    """From above, with the path going from blue to orange. Poses are NaN for the shots that were left out."""
    placed = np.flatnonzero(np.isfinite(centres[:, 0]))
    offsets = centres[placed] - centres[placed].mean(axis=0)
    level = np.linalg.svd(up[None])[2][1:]
    across = np.linalg.eigh(np.cov(level @ offsets.T)).eigenvectors[:, 1] @ level
    axes = np.array([across, np.cross(across, up)])  # the picture's right and down
    path, dots = centres @ axes.T, points @ axes.T
    # Far points are let go, so that the path stays large.
    reach = 3 * np.abs(offsets).max()
    near = np.percentile(dots, (5, 95), axis=0).clip(
        path[placed].min(axis=0) - reach, path[placed].max(axis=0) + reach
    )
    corners = np.vstack([path[placed], near])
    middle, scale = (
        (corners.min(axis=0) + corners.max(axis=0)) / 2,
        (SIDE - 3 * MARGIN) / np.ptp(corners, axis=0).max(),
    )
    path, dots = ((each - middle) * scale + SIDE / 2 for each in (path, dots))

    pixels = np.full((SIDE, SIDE, 3), BACKGROUND, np.uint8)
    shown = np.flatnonzero(((dots >= 0) & (dots < SIDE - 1)).all(axis=1))
    shown = shown[np.argsort(points[shown] @ up)]
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        x, y = (dots[shown].astype(int) + step).T
        pixels[y, x] = 50 + colors[shown] * 0.7
    picture = Image.fromarray(pixels)
    draw = ImageDraw.Draw(picture)
    for index in placed.tolist():
        color = tuple(int(part) for part in FIRST + (LAST - FIRST) * index / len(shots))
        if index and np.isfinite(path[index - 1, 0]) and shots[index - 1].sequence == shots[index].sequence:
            draw.line([*path[index - 1], *path[index]], color, 2)
        draw.line([*path[index], *(path[index] + 16 * axes @ rotations[index, 2])], TEXT)
        draw.circle(tuple(path[index]), 4, color)
    caption = f"From above: {len(placed):,} of {len(shots):,} photos, from blue to orange"
    draw.text((MARGIN / 2, MARGIN / 3), caption, TEXT, font_size=26)
    return picture

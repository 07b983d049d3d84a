"""The light that a capture casts on one place in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..film.light import Pixels
from ..raster.panorama import render_panorama
from ..raster.renderer import Frame, Instance, Renderer

type Vector = NDArray[np.float64]

# Blender's environment textures look along +X, with +Z up.
ENVIRONMENT_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
GROUND_ALBEDO = 0.2  # about that of paving, grass, wood and a photographer's grey card
BRIGHTEST_SKY = 2.0
LEAST_SKY_SHARE = 0.4  # of daylight, however strong the sun
# Radians. Lower gaps are mostly dark foliage, which training leaves thin because black lay behind it.
SKY_FADE = (0.05, 0.35)
GROUNDED = (0.5, 0.9)  # the ground's coverage over which the sky fades in: a lone object gets none


class Probe(NamedTuple):
    place: Vector
    radius: float  # splats this near are left out: they would be huge blurs


def environment(
    renderer: Renderer, instances: Sequence[Instance], probe: Probe, width: int, sunlight: float | None
) -> Pixels:
    """A world texture in linear light, bottom row first, premultiplied by its coverage.

    `sunlight` is as for `fill_sky`, or None to leave the sky open.
    """
    pixels = panorama(renderer, instances, probe, width).pixels
    if sunlight is not None:
        fill_sky(pixels, sunlight)
    return pixels


def panorama(renderer: Renderer, instances: Sequence[Instance], probe: Probe, width: int) -> Frame:
    """As `environment` with its sky open, and with distances."""
    pose = looking(ENVIRONMENT_AXES, probe.place)
    return render_panorama(
        renderer, instances, pose, width, width // 2, None, near=probe.radius, for_blender=True
    )


def looking(axes: NDArray[np.float64], place: Vector) -> NDArray[np.float64]:
    """Returns the world-to-camera matrix of a camera whose right, down and forward are the rows of `axes`."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes, -axes @ place
    return pose


def fill_sky(pixels: Pixels, sunlight: float = 0.0) -> None:
    """Fills gaps overhead, as few captures look up, with white light that explains the ground's brightness.

    `sunlight` is the irradiance on level ground that the scene's own lamps already give.
    """
    upward = directions_of(len(pixels), 1)[:, 0, 2]
    fade = np.interp(np.arcsin(upward), SKY_FADE, (0, 1))
    rows = pixels.mean(axis=1)
    brightness, coverage = rows[:, :3].mean(axis=1), rows[:, 3]
    from_above, from_below = _level_weights(upward), _level_weights(-upward)
    needed = from_below @ brightness / GROUND_ALBEDO
    needed = max(needed - sunlight / np.pi, LEAST_SKY_SHARE * needed)
    lacking, opening = needed - from_above @ brightness, from_above @ (fade * (1 - coverage))
    sky = np.clip(lacking / max(opening, 1e-6), 0, min(needed, BRIGHTEST_SKY))
    sky *= np.interp(from_below @ coverage, GROUNDED, (0, 1))
    for row in np.flatnonzero(fade * sky):
        pixels[row] += np.outer(fade[row] * (1 - pixels[row, :, 3]), (sky, sky, sky, 1))


def main_light(pixels: Pixels) -> tuple[Vector, float]:
    """Returns the mean direction of the light that falls on level ground, and its irradiance there."""
    step = len(pixels) // 128 + 1
    brightness = pixels[step // 2 :: step, step // 2 :: step, :3].mean(axis=-1)
    directions = directions_of(*brightness.shape)
    shares = np.pi * brightness * _level_weights(directions[..., 2])
    toward = np.tensordot(shares, directions) + np.array([0, 0, 1e-9])  # up, under a black sky
    return toward / np.linalg.norm(toward), float(shares.sum())


def directions_of(height: int, width: int) -> NDArray[np.float64]:
    latitude = ((np.arange(height) + 0.5) / height - 0.5)[:, None] * np.pi
    longitude = (0.5 - (np.arange(width) + 0.5) / width) * 2 * np.pi
    level = np.cos(latitude)
    return np.dstack(
        np.broadcast_arrays(level * np.cos(longitude), level * np.sin(longitude), np.sin(latitude))
    )


def _level_weights(upward: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each pixel's or row's share in the light on a surface that faces up."""
    weights: NDArray[np.float64] = np.maximum(upward, 0) * np.sqrt(1 - upward**2)
    weights /= weights.sum()
    return weights

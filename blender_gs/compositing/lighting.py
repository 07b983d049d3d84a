"""The light that a capture casts on one place in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..film.light import Pixels
from ..raster.panorama import render_panorama
from ..raster.renderer import Instance, Renderer

type Vector = NDArray[np.float64]

# Blender's environment textures look along +X, with +Z up.
ENVIRONMENT_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])


class Probe(NamedTuple):
    place: Vector
    radius: float  # splats this near are left out: they would be huge blurs


def environment(renderer: Renderer, instances: Sequence[Instance], probe: Probe, width: int) -> Pixels:
    """A world texture in linear light, bottom row first, premultiplied by the splats' coverage."""
    pose = looking(ENVIRONMENT_AXES, probe.place)
    frame = render_panorama(
        renderer, instances, pose, width, width // 2, None, near=probe.radius, for_blender=True
    )
    return frame.pixels.copy()


def looking(axes: NDArray[np.float64], place: Vector) -> NDArray[np.float64]:
    """From the world to a camera whose right, down and forward are the rows of `axes`."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes, -axes @ place
    return pose


def main_light(pixels: Pixels) -> tuple[Vector, float]:
    """Where the sky's light on level ground mostly comes from, and its irradiance there."""
    step = len(pixels) // 128 + 1
    sky = pixels[len(pixels) // 2 :: step, ::step, :3].mean(axis=-1)
    latitude = ((np.arange(len(sky)) + 0.5) / len(sky) * np.pi / 2)[:, None]
    longitude = (0.5 - (np.arange(sky.shape[1]) + 0.5) / sky.shape[1]) * 2 * np.pi
    level, up = np.cos(latitude), np.sin(latitude)
    shares = sky * level * up * np.pi**2 / sky.size
    toward = np.array(
        [(shares * part).sum() for part in (level * np.cos(longitude), level * np.sin(longitude), up)]
    )
    toward[2] += 1e-9  # under a black sky
    return toward / np.linalg.norm(toward), float(shares.sum())

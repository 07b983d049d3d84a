"""What is seen at a place on the screen: the splats under an outline, or the point under a pixel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.reshape import transformed
from ..core.splats import Splats, joined
from ..raster.backends import Backend
from ..raster.contribution import blend_weights
from ..raster.renderer import Instance, Renderer
from .outline import Outline, reach

type Placed = tuple[Splats, NDArray[np.float64]]  # with its matrix to the world

NOTICED_ALPHA = 0.05  # a fainter fringe does not bring its splat along, or a box would take the whole sky
NOTICED_LIGHT = 0.05  # the share of a splat's light that must get past those in front
LEAST_COVERAGE = 0.2  # of a pixel that shows a surface and not a haze


def splats_under(
    outline: Outline, scene: Sequence[Placed], backend: Backend, *, through: bool
) -> list[NDArray[np.intp]]:
    """For each part of the scene, the splats that are seen within the outline or, if `through`, would be."""
    reaches = [reach(outline, *part) for part in scene]
    chosen = [each.peaks >= np.minimum(NOTICED_ALPHA, each.opacities / 2) for each in reaches]
    if not through and any(map(np.any, chosen)):
        parts = [
            transformed(splats.with_sh_degree(0).take(each.indices), to_world)
            for (splats, to_world), each in zip(scene, reaches, strict=True)
        ]
        whole = joined(parts)
        model = Renderer(backend).upload(replace(whole, sh=np.zeros_like(whole.sh)))
        weights = blend_weights(backend, model, outline.camera, outline.mask)
        ends = np.cumsum([len(part) for part in parts])
        for is_chosen, each, weight in zip(chosen, reaches, np.split(weights, ends[:-1]), strict=True):
            is_chosen &= weight > NOTICED_LIGHT * each.peaks * each.areas
    return [each.indices[is_chosen] for each, is_chosen in zip(reaches, chosen, strict=True)]


def point_under(
    pixel: tuple[int, int], camera: Camera, scene: Sequence[Placed], backend: Backend
) -> NDArray[np.float64] | None:
    """Where in the world the pixel's ray meets the splats' surface, if it does."""
    (x, y), outline, renderer = pixel, Outline.box(pixel, pixel, camera), Renderer(backend)
    parts = [(splats.take(reach(outline, splats, to_world).indices), to_world) for splats, to_world in scene]
    instances = [Instance(renderer.upload(splats), to_world) for splats, to_world in parts if len(splats)]
    if not instances:
        return None
    frame = renderer.render_deep(instances, camera)
    if frame.pixels[y, x, 3] < LEAST_COVERAGE:
        return None
    depth = float(frame.depth[y, x])
    spread = 1 if camera.orthographic else depth
    seen = ((x + 0.5 - camera.cx) / camera.fx * spread, (y + 0.5 - camera.cy) / camera.fy * spread, depth, 1)
    return np.asarray(camera.camera_to_world @ seen)[:3]

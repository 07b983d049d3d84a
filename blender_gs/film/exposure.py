"""Drawing the samples of a frame, and their mean in linear light."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..core.threads import map_ahead
from ..raster.panorama import render_panorama
from ..raster.pipeline import BLACK, Colour
from ..raster.renderer import Instance, Renderer
from .light import Pixels, add_vignette, make_linear
from .quality import Quality
from .views import Panorama, View, same_view


@dataclass(frozen=True, eq=False)
class Sample:
    """The splats at one moment, from one point of the lens."""

    instances: Sequence[Instance]
    camera: View
    time: float = 0.0  # in frames
    # Only what lies before these depths is drawn. Bottom row first, at the frame's or its supersampled size.
    depth_limit: Pixels | None = None


class Picture(NamedTuple):
    pixels: Pixels  # (height, width, 4)
    depth: Pixels | None  # (height, width), and infinite where nothing is drawn


def expose(
    renderer: Renderer,
    samples: Iterable[Sample],
    quality: Quality,
    background: Colour | None,
    keep_going: Callable[[int], bool] = lambda done: True,
) -> Pixels | None:
    """The mean of the samples' `draw`. None if `keep_going`, which hears how many are done, ends it."""
    plain = replace(quality, vignette=0)
    total = pixels = last = None
    done = 0
    for sample in samples:
        if not keep_going(done):
            return None
        if pixels is None or last is None or not same_picture(sample, last):
            pixels = draw(renderer, sample, plain, background).pixels
        total = pixels.copy() if total is None else np.add(total, pixels, out=total)
        last, done = sample, done + 1
    if total is not None:
        total /= done
        add_vignette(total, quality.vignette)
    return total


def draw(
    renderer: Renderer, sample: Sample, quality: Quality, background: Colour | None, with_depth: bool = False
) -> Picture:
    """Linear Rec. 709, bottom row first: opaque over an sRGB background, or premultiplied over None.

    It is valid until the renderer's next frame.
    """
    if quality.supersampling == 1:
        pixels, depth = _rasterize(renderer, sample, quality, background, with_depth, for_blender=True)
    else:
        pixels, depth = draw_srgb(renderer, sample, quality, background or BLACK, with_depth)
        if background is not None:
            pixels[..., 3] = 1
        make_linear(pixels)
        pixels, depth = pixels[::-1], None if depth is None else depth[::-1]
    add_vignette(pixels, quality.vignette)
    return Picture(pixels, depth)


def draw_srgb(
    renderer: Renderer, sample: Sample, quality: Quality, background: Colour, with_depth: bool = False
) -> Picture:
    """As `Renderer.render` gives it, with no vignette."""
    pixels, depth = _rasterize(renderer, sample, quality, background, with_depth, for_blender=False)
    if quality.supersampling > 1:
        pixels = _shrunk(pixels, (sample.camera.width, sample.camera.height))
    # A mean of depths across an edge would lie on neither side of it.
    middle = slice(quality.supersampling // 2, None, quality.supersampling)
    return Picture(pixels, None if depth is None else depth[middle, middle])


def _shrunk(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """As training shrinks photos: sRGB values, by a cubic. A box would let fine patterns alias."""

    def channel(index: int) -> Pixels:
        plane = Image.fromarray(np.ascontiguousarray(pixels[..., index]))
        return np.asarray(plane.resize(size, Image.Resampling.BICUBIC)).clip(0, 1 if index == 3 else None)

    return np.stack(list(map_ahead(channel, range(4))), axis=-1)


def _rasterize(
    renderer: Renderer,
    sample: Sample,
    quality: Quality,
    background: Colour | None,
    with_depth: bool,
    *,
    for_blender: bool,
) -> Picture:
    factor, instances, limit = quality.supersampling, sample.instances, sample.depth_limit
    view = sample.camera.resized(sample.camera.width * factor, sample.camera.height * factor)
    if limit is not None:
        if len(limit) != view.height:
            limit = limit.repeat(factor, axis=0).repeat(factor, axis=1)
        limit = limit if for_blender else np.ascontiguousarray(limit[::-1])
    if isinstance(view, Panorama):
        frame = render_panorama(
            renderer,
            instances,
            view.world_to_camera,
            view.width,
            view.height,
            background,
            near=view.near,
            far=view.far,
            longitudes=view.longitudes,
            latitudes=view.latitudes,
            for_blender=for_blender,
            per_pixel_order=quality.per_pixel_order,
        )
    elif with_depth or quality.per_pixel_order or limit is not None:
        frame = renderer.render_deep(
            instances,
            view,
            background,
            for_blender=for_blender,
            depth_limit=limit,
            per_pixel_order=quality.per_pixel_order,
        )
    else:
        return Picture(renderer.render(instances, view, background, for_blender=for_blender), None)
    return Picture(frame.pixels, frame.depth if with_depth else None)


def same_picture(first: Sample, second: Sample) -> bool:
    return (
        first.depth_limit is second.depth_limit
        and same_view(first.camera, second.camera)
        and len(first.instances) == len(second.instances)
        and all(
            one.model is other.model and one.object_to_world.tobytes() == other.object_to_world.tobytes()
            for one, other in zip(first.instances, second.instances, strict=True)
        )
    )

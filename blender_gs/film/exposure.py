"""Drawing the samples of a frame, and their mean in linear light."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.errors import UserError
from ..core.threads import map_ahead
from ..raster.panorama import render_panorama
from ..raster.pipeline import BLACK, Colour
from ..raster.renderer import Instance, Renderer
from .holdout import Triangles, mesh_coverage, with_white_holdouts
from .light import Pixels, add_vignette, make_linear, put_over
from .quality import Quality
from .views import Panorama, View, same_view

# What lies behind the splats: one sRGB colour, a picture that is laid out as `draw` gives it, or nothing.
type Background = Colour | Pixels | None


@dataclass(frozen=True, eq=False)
class Sample:
    """The splats at one moment, from one point of the lens."""

    instances: Sequence[Instance]
    camera: View
    time: float = 0.0  # in frames
    # Only what lies before these depths is drawn. Bottom row first, at the frame's or its supersampled size.
    depth_limit: Pixels | None = None
    holdout_mesh: Triangles | None = None


class Picture(NamedTuple):
    pixels: Pixels  # (height, width, 4)
    depth: Pixels | None  # (height, width), and infinite where nothing is drawn
    holdout: Pixels | None = None  # (height, width): the alpha that holdouts took, if there are any


def expose(
    renderer: Renderer,
    samples: Iterable[Sample],
    quality: Quality,
    background: Background,
    keep_going: Callable[[int], bool] = lambda done: True,
) -> Pixels | None:
    """Returns the mean of the samples' pictures.

    `keep_going` is called with the number that are done, and if it returns False the result is None.
    """
    plain = replace(quality, vignette=None)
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
    renderer: Renderer, sample: Sample, quality: Quality, background: Background, with_depth: bool = False
) -> Picture:
    """Draws a sample in linear Rec. 709, bottom row first. With no background, it is premultiplied.

    It is valid until the renderer's next frame.
    """
    if isinstance(background, np.ndarray):
        picture = _draw_splats(renderer, sample, quality, None, with_depth)
        put_over(picture.pixels, background, picture.holdout)
    else:
        picture = _draw_splats(renderer, sample, quality, background, with_depth)
    if sample.holdout_mesh is not None:
        picture = _cut_by_mesh(picture, renderer, sample, sample.holdout_mesh, quality)
    add_vignette(picture.pixels, quality.vignette)
    return picture


def _draw_splats(
    renderer: Renderer, sample: Sample, quality: Quality, background: Colour | None, with_depth: bool
) -> Picture:
    whitened = with_white_holdouts(sample.instances)
    if quality.supersampling == 1 and not whitened:
        return _rasterize(renderer, sample, quality, background, with_depth, for_blender=True)
    pixels, depth, holdout = draw_srgb(renderer, sample, quality, background or BLACK, with_depth)
    if background is not None:
        pixels[..., 3] = 1
    if whitened:
        white = draw_srgb(renderer, replace(sample, instances=whitened), quality, background or BLACK).pixels
        holdout = np.clip(white[..., 0] - pixels[..., 0], 0, pixels[..., 3])
        pixels[..., 3] -= holdout
    make_linear(pixels)
    return Picture(pixels[::-1], *(None if each is None else each[::-1] for each in (depth, holdout)))


def _cut_by_mesh(
    whole: Picture, renderer: Renderer, sample: Sample, mesh: Triangles, quality: Quality
) -> Picture:
    """Where a holdout mesh is seen, only the splats before it remain."""
    if isinstance(sample.camera, Panorama):
        raise UserError("A holdout mesh cannot be rendered in a panorama. Disable it in renders.")
    coverage, limit = mesh_coverage(mesh, sample.camera)
    pixels, depth, holdout = (None if each is None else each.copy() for each in whole)
    assert pixels is not None
    front = _draw_splats(renderer, replace(sample, depth_limit=limit), quality, None, depth is not None)
    pixels += coverage[..., None] * (front.pixels - pixels)
    if depth is not None and front.depth is not None:
        np.copyto(depth, front.depth, where=coverage > 0.5)
    hole = coverage * (1 - front.pixels[..., 3])
    return Picture(pixels, depth, hole if holdout is None else hole + (1 - coverage) * holdout)


def draw_srgb(
    renderer: Renderer, sample: Sample, quality: Quality, background: Colour, with_depth: bool = False
) -> Picture:
    """Draws a sample as `Renderer.render` does, in sRGB with the top row first, and with no vignette."""
    pixels, depth, _ = _rasterize(renderer, sample, quality, background, with_depth, for_blender=False)
    if quality.supersampling > 1:
        pixels = _shrunk(pixels, (sample.camera.width, sample.camera.height))
    # A mean of depths across an edge would lie on neither side of it.
    middle = slice(quality.supersampling // 2, None, quality.supersampling)
    return Picture(pixels, None if depth is None else depth[middle, middle])


def _shrunk(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Downsamples as training does photos: sRGB values, with a bicubic filter. A box filter would alias."""
    from PIL import Image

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
        and np.array_equal(first.holdout_mesh, second.holdout_mesh)  # type: ignore[arg-type]
        and same_view(first.camera, second.camera)
        and len(first.instances) == len(second.instances)
        and all(
            one.model is other.model and one.object_to_world.tobytes() == other.object_to_world.tobytes()
            for one, other in zip(first.instances, second.instances, strict=True)
        )
    )

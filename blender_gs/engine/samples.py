"""The samples and the quality of a frame, as its scene sets them. Neither needs a RenderEngine."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import bpy
import numpy as np

from ..core.camera import Camera
from ..film.exposure import Sample
from ..film.holdout import Triangles
from ..film.light import Vignette
from ..film.quality import Quality, guess_photo_size, supersampling_for
from ..film.shutter import shutter_times
from ..film.views import View
from ..raster.renderer import Instance
from ..scene.cameras import camera_lens, is_photo_camera, photo_camera, render_camera
from ..scene.splats.attributes import BASE
from ..scene.splats.splat_objects import PHOTO_SIZE_KEY, VIGNETTE_KEY, point_count

SHUTTER_STARTS = {"START": 0.0, "CENTER": -0.5, "END": -1.0}  # in shutter times, from the frame
CURVE_SLICES = 256


class Geometry(NamedTuple):
    instances: Sequence[Instance]
    holdout_mesh: Triangles | None


# Moves the dependency graph to a frame and subframe, and gives what is there then.
type Seek = Callable[[int, float], Geometry]


@dataclass(frozen=True, eq=False)
class Samples:
    """A frame's samples.

    They are made one at a time, since the device holds deforming splats for one moment only.
    """

    sharp: Sample  # through a pinhole, at the frame's own time
    pinholes: Sequence[View]  # one for each sample, at the frame's own time
    times: Sequence[float]  # one for each sample, or none without motion blur
    sample_at: Callable[[float, int], Sample]

    def __len__(self) -> int:
        return len(self.pinholes)

    def __iter__(self) -> Iterator[Sample]:
        if not self.times:
            yield from (replace(self.sharp, camera=view) for view in self.pinholes)
            return
        try:
            for index, time in enumerate(self.times):
                yield self.sample_at(time, index)
        finally:
            self.sample_at(self.sharp.time, 0)


def frame_samples(
    depsgraph: bpy.types.Depsgraph,
    camera: bpy.types.Object,
    size: tuple[int, int],
    seek: Seek,
    geometry: Geometry,
) -> Samples:
    """Plans a frame's samples.

    `camera` is an evaluated object, and serves for as long as the shutter is open, even across a marker's
    cut.
    """
    scene, original = depsgraph.scene, camera.original
    now, count = scene.frame_current + scene.frame_subframe, scene.gs_film.samples
    at_frame = render_camera(camera, depsgraph, *size)
    sharp = Sample(geometry.instances, at_frame, now, holdout_mesh=geometry.holdout_mesh)
    lens, times = camera_lens(camera), _times(depsgraph, now, count)
    pinholes: Sequence[View] = [sharp.camera] * max(len(times), 1)
    if lens and isinstance(sharp.camera, Camera):
        pinholes = [lens.pinhole(sharp.camera, index, count) for index in range(count)]

    def sample_at(time: float, index: int) -> Sample:
        moved = seek(math.floor(time), time % 1)
        view = render_camera(original.evaluated_get(depsgraph), depsgraph, *size)
        if lens and isinstance(view, Camera):
            view = lens.pinhole(view, index, count)
        return Sample(moved.instances, view, time, holdout_mesh=moved.holdout_mesh)

    return Samples(sharp, pinholes, times, sample_at)


def frame_quality(depsgraph: bpy.types.Depsgraph, camera: bpy.types.Object, view: View) -> Quality:
    """Reads the frame's quality settings.

    `view` is the view through `camera`, which is an evaluated object.
    """
    settings = depsgraph.scene.gs_film
    # The originals, which stay as they are through a shot whatever their modifiers do.
    clouds = [
        data.original
        for data in depsgraph.ids
        if isinstance(data, bpy.types.PointCloud) and BASE in data.original.attributes
    ]
    factor = settings.supersampling
    if settings.use_auto_supersampling:
        sizes = (_photo_size(cloud, depsgraph.scene, view) for cloud in clouds)
        factor = supersampling_for(view, max(sizes, default=0))
    return Quality(factor, settings.use_per_pixel_order, _vignette(depsgraph, camera, view, clouds))


def _vignette(
    depsgraph: bpy.types.Depsgraph, camera: bpy.types.Object, view: View, clouds: list[bpy.types.PointCloud]
) -> Vignette | None:
    """Returns the vignette of the largest model. A capture's camera prefers the models of its own capture."""
    settings = depsgraph.scene.gs_film
    if not (clouds and isinstance(view, Camera)):
        return None
    if is_photo_camera(camera) and (settings.use_photo_vignette or settings.use_vignette):
        photo, root = photo_camera(camera, depsgraph), camera.original.parent
        own = {child.data for child in root.children} if root else set()
        clouds = [cloud for cloud in clouds if cloud in own] or clouds
    elif settings.use_vignette:
        photo = view
    else:
        return None
    return Vignette.of(max(clouds, key=point_count).get(VIGNETTE_KEY, 0.0), view, photo)


def _photo_size(cloud: bpy.types.PointCloud, scene: bpy.types.Scene, view: View) -> int:
    if recorded := cloud.get(PHOTO_SIZE_KEY):
        return int(recorded)
    guess = guess_photo_size(view, point_count(cloud))
    if is_photo_camera(scene.camera):
        photo = scene.camera.data.gs_photo
        return int(min(guess, max(photo.width, photo.height)))
    return guess


def _times(depsgraph: bpy.types.Depsgraph, now: float, count: int) -> list[float]:
    render = depsgraph.scene.render
    if not (render.use_motion_blur and depsgraph.view_layer.use_motion_blur and render.motion_blur_shutter):
        return []
    curve = render.motion_blur_shutter_curve
    curve.initialize()
    openness = [curve.evaluate(curve.curves[0], x) for x in (np.arange(CURVE_SLICES) + 0.5) / CURVE_SLICES]
    start = SHUTTER_STARTS[render.motion_blur_position]
    return [now + (start + time) * render.motion_blur_shutter for time in shutter_times(openness, count)]

"""Depth maps rendered from splats, and stacks of them on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..kernels.array import Array
from ..kernels.backend import Backend
from ..raster.renderer import Instance, Renderer

type Points = NDArray[np.float64]  # (n, 3)

EMPTY_DEPTH = 1e15  # The kernels' stand-in for infinity, which they can subtract from itself.


class DepthMap(NamedTuple):
    camera: Camera
    depth: NDArray[np.float32]  # infinite where the splats are too thin to be a surface, and zero if unknown

    def surface_points(self, step: int) -> tuple[Points, NDArray[np.float64]]:
        """The point that every `step`th pixel of every `step`th row shows, and that pixel's size there."""
        camera = self.camera
        sampled = self.depth[::step, ::step]
        rows, columns = step * np.array(np.nonzero(np.isfinite(sampled) & (sampled != 0)))
        z = self.depth[rows, columns].astype(np.float64)
        spread = np.ones_like(z) if camera.orthographic else z
        x, y = (columns + 0.5 - camera.cx) / camera.fx * spread, (rows + 0.5 - camera.cy) / camera.fy * spread
        return np.column_stack([x, y, z]) @ camera.camera_to_world[
            :3, :3
        ].T + camera.position, spread / camera.fx


def render_depth(
    renderer: Renderer, instances: Sequence[Instance], camera: Camera, coats: int, by_distance: bool = False
) -> DepthMap:
    """Renders the median depth, with every splat drawn `coats` times over to make it more opaque.

    Training makes gloss from a thin skin with a reflection beneath it, where one coat's depth would dig a
    pit. Three coats find where a fifth of the light is gone.
    """
    frame = renderer.render_deep([*instances] * coats, camera, None, by_distance=by_distance)
    is_solid = frame.pixels[..., 3] > 1 - 0.5**coats
    # A large flat splat beside the camera is smeared over pixels whose rays never meet its plane. Their depth
    # is endless, and would have the view vote for empty space where it sees nothing at all.
    depth = np.where(frame.depth < EMPTY_DEPTH, frame.depth, 0)
    return DepthMap(camera, np.where(is_solid, depth, np.inf))


class DepthStack(NamedTuple):
    """The first three arguments of the fusion kernels."""

    views: Array
    starts: Array
    depths: Array

    @classmethod
    def upload(cls, backend: Backend, maps: Sequence[DepthMap]) -> "DepthStack":
        views = [
            [
                *camera.world_to_camera[:3].ravel(),
                *(camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height),
                *(camera.near, not camera.orthographic),
            ]
            for camera, _ in maps
        ]
        starts = np.cumsum([0, *(each.depth.size for each in maps)])
        # A point outside a map reads that map's first two rows, which the padding gives even to a tiny one.
        depths = backend.zeros((int(starts[-1]) + maps[-1].camera.width + 2,))
        for each, start in zip(maps, starts.tolist(), strict=False):
            depths[start : start + each.depth.size].write(np.minimum(each.depth, EMPTY_DEPTH).ravel())
        return cls(backend.array(np.array(views), np.float32), backend.array(starts, np.uint32), depths)

"""The meshes' part in a viewport's depth buffer."""

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera

type Depths = NDArray[np.float32]


def without_overlays(depth_buffer: Depths, overlay_alpha: NDArray[np.uint8]) -> Depths:
    """Lines such as the grid's write depth too, but splats must show through them."""
    return np.asarray(np.maximum(depth_buffer, overlay_alpha != 0))


def depth_limit(depth_buffer: Depths, camera: Camera) -> Depths | None:
    """Distances along the camera's axis, from values that run from 0 to 1. None if nothing was drawn."""
    is_empty = depth_buffer == 1
    if is_empty.all():
        return None
    near, far = float(camera.near), float(camera.far)
    if camera.orthographic:
        limit = near + depth_buffer * (far - near)
    else:
        with np.errstate(divide="ignore"):
            limit = 1 / (1 / far + (1 - depth_buffer) * (1 / near - 1 / far))
    np.putmask(limit, is_empty, np.inf)
    return limit

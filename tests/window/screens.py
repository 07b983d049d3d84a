"""The views that hands.record_view recorded, and what they should show."""

import numpy as np

from blender_gs.core.camera import Camera
from tests.window.launch import pixels

BORDER = 22  # the area's outline and rounded corners, and the arrows of closed regions
INSIDE = np.s_[BORDER:-BORDER, BORDER:-BORDER]


def shown(folder, seen, name):
    left, top, width, height = seen["views"][name]["box"]
    return pixels(folder / f"{name}.png")[top : top + height, left : left + width]


def viewport_camera(view):
    width, height = view["box"][2:]
    centre, corner = np.array(view["probes"])
    pose = np.diag([1, -1, -1, 1]) @ view["view_matrix"]
    if view["orthographic"]:
        pose[2, 3] += 500  # it sees as far behind as ahead
    intrinsics = (*(corner - centre), centre[0], height - centre[1])
    return Camera(width, height, *intrinsics, pose, near=view["near"], orthographic=view["orthographic"])


def rays(camera):
    """Each pixel's origin, and its step for one unit of depth."""
    x, y = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    offsets = np.stack([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, 0 * x], axis=-1)
    turn = camera.camera_to_world[:3, :3]
    offsets = offsets @ turn.T
    if camera.orthographic:
        return camera.position + offsets, turn[:, 2] + 0 * offsets
    return camera.position + 0 * offsets, turn[:, 2] + offsets


def depth_of_cubes(camera, cubes):
    origins, steps = rays(camera)
    depth = np.full((camera.height, camera.width), np.inf)
    for centre, radius in cubes:
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = [(np.add(centre, side) - origins) / steps for side in (-radius, radius)]
        enters, leaves = np.minimum(*ends).max(axis=-1), np.maximum(*ends).min(axis=-1)
        depth = np.where(enters < leaves, np.minimum(depth, enters), depth)
    return depth

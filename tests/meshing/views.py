"""Looking at a textured mesh, with a z-buffer."""

import numpy as np
from scipy.ndimage import map_coordinates

from blender_gs.meshing.triangles import fragments

SAMPLES = 3  # across a pixel


def render_mesh(mesh, camera):
    """Its colours over black, its shape in grey, and its depth at the pixels' centres."""
    fine = camera.resized(SAMPLES * camera.width, SAMPLES * camera.height)
    points = mesh.vertices @ fine.world_to_camera[:3, :3].T + fine.world_to_camera[:3, 3]
    ahead = np.flatnonzero((points[mesh.faces, 2] > 1e-3).all(axis=1))
    corners = points[mesh.faces[ahead]]
    screen = corners[..., :2] / corners[..., 2:] * (fine.fx, fine.fy) + (fine.cx, fine.cy)
    faces, pixels, weights = map(
        np.concatenate, zip(*fragments(screen, fine.width, fine.height), strict=True)
    )
    weights = weights / corners[faces, :, 2]
    depths = 1 / weights.sum(axis=1)
    depth = np.full(fine.width * fine.height, np.inf)
    np.minimum.at(depth, pixels, depths)
    seen = depths == depth[pixels]
    faces, pixels, weights = faces[seen], pixels[seen], (weights * depths[:, None])[seen]

    u, v = np.einsum("nc,ncv->vn", weights, mesh.uvs[ahead[faces]])
    height, width = mesh.texture.shape[:2]
    color, shape = np.zeros((2, len(depth), 3))
    for channel in range(3):
        places = (1 - v) * height - 0.5, u * width - 0.5
        color[pixels, channel] = map_coordinates(
            mesh.texture[..., channel] / 255, places, order=1, mode="nearest"
        )
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    shape[pixels] = (0.5 + 0.5 * normals @ (-0.3, -0.5, -0.8))[faces, None]
    blocks = camera.height, SAMPLES, camera.width, SAMPLES
    return *(each.reshape(*blocks, 3).mean(axis=(1, 3)) for each in (color, shape)), depth.reshape(blocks)[
        :, 1, :, 1
    ]

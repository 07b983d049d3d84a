"""Depth along rays and a full sort in every pixel, in float64. It shares no code with the kernels."""

import numpy as np
import torch
from scipy.stats import beta

from tests.raster import oracle


def fragments(splats, camera):
    """The centres' depths, the colours, each (row, column, splat)'s alpha and depth, and the thicknesses."""
    with torch.no_grad():
        parameters = oracle.leaves(splats)
        seen = oracle.project(parameters, camera, antialiased=splats.antialiased)
        linear = oracle.tensor(camera.world_to_camera[:3, :3])
        points = parameters["positions"][seen.indices] @ linear.T + oracle.tensor(
            camera.world_to_camera[:3, 3]
        )
        scales = parameters["log_scales"][seen.indices].exp()[:, None]
        axes = linear @ (oracle.rotation_matrices(parameters["rotations"][seen.indices]) * scales)
        with_depth = (oracle.screen_jacobians(points, camera)[1] @ axes @ axes.mT)[:, :, 2].numpy()
        # Rays are parallel within a splat, and a step along one goes one unit deeper.
        rays = torch.linalg.cross(*oracle.screen_jacobians(points, camera)[1].unbind(1))
        deviations = 1 / torch.linalg.solve(axes, rays / rays[:, 2:]).norm(dim=-1).numpy()
    covariances, opacities, depths = seen.covariances.numpy(), seen.opacities.numpy(), seen.depths.numpy()
    confusion = camera.aperture_sigma * (1 / depths - 1 / camera.focus_distance)
    blurred = covariances + confusion[:, None, None] ** 2 * np.diag([camera.fx**2, camera.fy**2])
    opacities = opacities * np.sqrt(np.linalg.det(covariances) / np.linalg.det(blurred))

    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    offsets = np.stack([x, y], -1)[:, :, None] - seen.centres.numpy()
    whitened = np.einsum("nij,yxnj->yxni", np.linalg.inv(blurred), offsets)
    alphas = np.minimum(opacities * np.exp(-(whitened * offsets).sum(-1) / 2), oracle.MAX_ALPHA)
    deeper = (whitened * with_depth).sum(-1)
    along = depths + deeper if camera.orthographic else depths / np.maximum(1 - deeper / depths, 1e-30)
    deviations = deviations / (1 if camera.orthographic else depths**2)
    return depths, seen.colors.numpy(), alphas * (alphas >= oracle.MIN_ALPHA), along, deviations


def fade(value, low, high):
    return beta.cdf(value, 2, 2, low, high - low)


def cut(alphas, along, deviations, limit, orthographic):
    """The alphas before the limit, and the coverage that they gain where the band around it is a surface."""
    ranks, end = (
        each if orthographic else -1 / np.maximum(each, 1e-30) for each in (along, limit[..., None])
    )
    half = np.sqrt(5) * deviations
    outside, just_before, before, just_behind, inside = (
        fade(end * (1 if orthographic else factor) - ranks, -half, half)
        for factor in (1.1, 1.01, 1, 0.99, 0.9)
    )
    front, band = (1 - np.prod(1 - alphas * (share - outside), -1) for share in (before, inside))
    added = fade(band, 0.7, 0.95) * (band * fade(front / np.maximum(band, 1e-9), 0.3, 0.7) - front)
    touching = (1 - np.prod(1 - alphas * share, -1) for share in (before - just_before, just_behind - before))
    most = 3 * np.minimum(*touching)
    added = np.clip(added, -most, most)
    light = np.prod(1 - alphas * before, -1) / np.maximum(1 - front, 1e-30)
    return alphas * before, light * added


def render(splats, camera, limit=None, per_pixel=False):
    """RGBA over black, and the depth where half of the light is gone, which is NaN if it never is."""
    depths, colors, alphas, along, deviations = fragments(splats, camera)
    added = 0
    if limit is not None:
        alphas, added = cut(alphas, along, 1e-12 if per_pixel else deviations, limit, camera.orthographic)
    order = np.argsort(along if per_pixel else np.broadcast_to(depths, along.shape), kind="stable")
    alphas, along = (np.take_along_axis(values, order, -1) for values in (alphas, along))
    left = np.cumprod(1 - alphas, -1)
    weights = alphas * left / (1 - alphas) * (left >= oracle.MIN_TRANSMITTANCE)
    rgba = np.dstack([(weights[..., None] * colors[order]).sum(2), weights.sum(-1)])
    rgba *= (1 + added / np.maximum(rgba[..., 3], 1e-9))[..., None]
    median = np.take_along_axis(along, (left <= 0.5).argmax(-1)[..., None], -1)[..., 0]
    median = median if limit is None else np.minimum(median, limit)
    return rgba, np.where(left[..., -1] <= 0.5, median, np.nan)

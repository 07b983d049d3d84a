"""The image model of Kerbl et al. 2023 in plain float64 torch. It shares no code with the kernels."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.polynomial import legendre
from scipy.linalg import polar

from tests.raster.scenes import FIELDS

BLUR = 0.3
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.99
MIN_TRANSMITTANCE = 1e-4
SLOPE_MARGIN = 0.15


def tensor(values):
    return torch.tensor(np.asarray(values, np.float64))


def leaves(splats):
    return {name: tensor(getattr(splats, name)).requires_grad_() for name in FIELDS}


def sh_basis(directions, degree):
    """Real spherical harmonics with the Condon-Shortley phase, from the Legendre polynomials."""
    x, y, z = directions.unbind(-1)
    cosines, sines = [torch.ones_like(x)], [torch.zeros_like(x)]
    for m in range(degree):
        cosines.append(x * cosines[m] - y * sines[m])
        sines.append(x * sines[m] + y * cosines[m])
    basis = []
    for band in range(degree + 1):
        for order in range(-band, band + 1):
            m = abs(order)
            coefficients = legendre.leg2poly(legendre.legder([0] * band + [1], m))
            polar = sum(float(c) * z**power for power, c in enumerate(coefficients))
            ratio = math.factorial(band - m) / math.factorial(band + m)
            norm = math.sqrt((2 if m else 1) * (2 * band + 1) / (4 * math.pi) * ratio)
            basis.append((-1) ** m * norm * polar * (sines[m] if order < 0 else cosines[m]))
    return torch.stack(basis, -1)


def rotation_matrices(quaternions):
    unit = quaternions / quaternions.norm(dim=-1, keepdim=True)
    w, axis = unit[:, None, :1], unit[:, None, 1:].expand(-1, 3, 3)
    basis = torch.eye(3, dtype=torch.float64).expand_as(axis)
    twist = torch.linalg.cross(axis, basis)
    return (basis + 2 * w * twist + 2 * torch.linalg.cross(axis, twist)).mT


@dataclass
class Footprints:
    """The splats between the clip planes, as seen on the screen."""

    indices: torch.Tensor
    centres: torch.Tensor
    covariances: torch.Tensor
    depths: torch.Tensor
    opacities: torch.Tensor
    colors: torch.Tensor


def screen_jacobians(points, camera):
    """The pixel positions of camera-space points, and the projection's derivative there."""
    focal, centre = tensor([camera.fx, camera.fy]), tensor([camera.cx, camera.cy])
    flat = torch.eye(2, dtype=torch.float64).expand(len(points), 2, 2)
    if camera.orthographic:
        return points[:, :2] * focal + centre, focal[:, None] * torch.nn.functional.pad(flat, (0, 1))
    size = tensor([camera.width, camera.height])
    slopes = points[:, :2] / points[:, 2:]
    low, high = (-SLOPE_MARGIN * size - centre) / focal, ((1 + SLOPE_MARGIN) * size - centre) / focal
    rows = torch.cat([flat, -slopes.clamp(low, high)[:, :, None]], -1)
    return slopes * focal + centre, focal[:, None] * rows / points[:, 2, None, None]


def project(parameters, camera, object_to_world=None, *, antialiased=False, sh_degree=None, moving_view=True):
    """`moving_view=False` leaves the view direction's share out of the positions' gradient."""
    to_camera = tensor(camera.world_to_camera @ (np.eye(4) if object_to_world is None else object_to_world))
    linear, to_object = to_camera[:3, :3], torch.linalg.inv(to_camera)
    points = parameters["positions"] @ linear.T + to_camera[:3, 3]
    indices = torch.nonzero((points[:, 2] > camera.near) & (points[:, 2] < camera.far))[:, 0]
    points = points[indices]
    positions, log_scales, rotations, logits, sh = (parameters[name][indices] for name in FIELDS)

    centres, jacobians = screen_jacobians(points, camera)
    axes = jacobians @ linear @ (rotation_matrices(rotations) * log_scales.exp()[:, None, :])
    sharp = axes @ axes.mT
    covariances = sharp + BLUR * torch.eye(2, dtype=torch.float64)
    opacities = logits.sigmoid()
    if antialiased:
        opacities = opacities * (sharp.det() / covariances.det()).clamp_min(0).sqrt()

    rays = to_object[:3, 2].expand_as(positions) if camera.orthographic else positions - to_object[:3, 3]
    if object_to_world is not None:  # SH follow only the transform's rotation
        rays = rays @ tensor(polar(object_to_world[:3, :3])[1])
    rays = rays if moving_view else rays.detach()
    degree = math.isqrt(sh.shape[1]) - 1 if sh_degree is None else sh_degree
    basis = sh_basis(rays / rays.norm(dim=-1, keepdim=True), degree)
    colors = ((basis[:, :, None] * sh[:, : basis.shape[1]]).sum(1) + 0.5).clamp_min(0)
    return Footprints(indices, centres, covariances, points[:, 2], opacities, colors)


def blend_pixels(pixels, centres, conics, opacities, colors, background):
    """RGBA at each of `pixels`, from splats in front-to-back order."""
    dx, dy = (pixels[:, None] - centres).unbind(-1)
    distance = conics[:, 0, 0] * dx * dx + 2 * conics[:, 0, 1] * dx * dy + conics[:, 1, 1] * dy * dy
    alphas = (opacities * torch.exp(-distance / 2)).clamp_max(MAX_ALPHA)
    alphas = alphas * (alphas >= MIN_ALPHA)
    alphas = alphas * ((1 - alphas.detach()).cumprod(1) >= MIN_TRANSMITTANCE)
    passed = torch.nn.functional.pad(1 - alphas, (1, 0), value=1).cumprod(1)
    left = passed[:, -1:]
    return torch.cat([(alphas * passed[:, :-1]) @ colors + left * background, 1 - left], 1)


def blend(groups, camera, background=(0, 0, 0)):
    """The (height, width, 4) image of a list of Footprints. Equal depths blend in the order given."""
    order = torch.cat([group.depths for group in groups]).argsort(stable=True)
    centres, covariances, opacities, colors = (
        torch.cat([getattr(group, name) for group in groups])[order]
        for name in ("centres", "covariances", "opacities", "colors")
    )
    conics = torch.linalg.inv(covariances)
    # Even at full opacity, alpha is under 1/255 from 3.33 standard deviations on.
    reach = 3.4 * covariances.detach().diagonal(dim1=1, dim2=2).sqrt()
    low, high = centres.detach() - reach, centres.detach() + reach
    # Pixels are blended in square patches, each with a few splats if they are small and spread evenly.
    patch = 11 + math.isqrt(camera.width * camera.height // max(len(order), 1))
    rows = []
    for ys in (torch.arange(camera.height, dtype=torch.float64) + 0.5).split(patch):
        row = []
        for xs in (torch.arange(camera.width, dtype=torch.float64) + 0.5).split(patch):
            pixels = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).reshape(-1, 2)
            near = ((high >= pixels[0]) & (low <= pixels[-1])).all(1)
            rgba = blend_pixels(
                pixels, centres[near], conics[near], opacities[near], colors[near], tensor(background)
            )
            row.append(rgba.reshape(len(ys), len(xs), 4))
        rows.append(torch.cat(row, 1))
    return torch.cat(rows)


def render(instances, camera, background=(0, 0, 0)):
    """`instances` holds (Splats, object_to_world) pairs. Returns numpy RGBA."""
    with torch.no_grad():
        groups = [
            project(leaves(splats), camera, transform, antialiased=splats.antialiased)
            for splats, transform in instances
        ]
        return blend(groups, camera, background).numpy()


def gradients(splats, camera, objective, background=(0, 0, 0), **options):
    """The value of objective(rgba), and its gradient for each parameter and for the pixel `centres`."""
    parameters = leaves(splats)
    footprints = project(parameters, camera, antialiased=splats.antialiased, **options)
    value = objective(blend([footprints], camera, background))
    *found, seen = torch.autograd.grad(value, [*parameters.values(), footprints.centres])
    centres = torch.zeros(len(splats), 2, dtype=torch.float64).index_add(0, footprints.indices, seen)
    return value.item(), {
        name: gradient.numpy() for name, gradient in zip([*FIELDS, "centres"], [*found, centres], strict=True)
    }

"""A photo's depth, by sweeping planes through it (Collins 1996) and then refining on larger copies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate, pad

from ...core.camera import Camera
from ..photos.photo_set import resample
from .partners import to_frame

SWEEP_PIXELS = 100_000  # the most that a photo has in the sweep
FEWEST_PLANES, MOST_PLANES = 24, 128
OFFSETS = 3  # tried on each side of a depth that is being refined
NOISE = 1.5 / 255  # fainter texture than this does not count as a match
MATCHED_SCORE = 0.15
CACHED_VALUES = 2**19  # a CPU is fastest on this many at a time


class Shot(NamedTuple):
    camera: Camera
    textures: list[Tensor]  # local contrast; each is twice as wide as the one before


class Depth(NamedTuple):
    """On a grid of half the last texture's width."""

    inverse: Tensor
    is_matched: Tensor  # elsewhere the depth is a guess from the matches around
    plane_spacing: float  # of the sweep, in inverse depth


def prepare_shot(camera: Camera, grey: Tensor, mask: Tensor | None, pixels: int) -> Shot:
    """Matching will end on a copy of about this many pixels, or on the photo if that is smaller."""
    scale = min(1.0, (pixels / grey.numel()) ** 0.5)
    doublings = max(1, int(np.ceil(np.log2(scale**2 * grey.numel() / SWEEP_PIXELS) / 2)))
    cells = [max(2, round(side * scale / 2 ** (doublings + 1))) for side in grey.shape]
    textures = []
    for level in range(doublings, -1, -1):
        grey = resample(grey[None], [side * 2 ** (level + 1) for side in cells])[0]
        textures.append(grey - box_mean(box_mean(grey)))
        if mask is not None:  # its outline would match itself in other photos
            mask = resample(mask[None].float(), grey.shape)[0]
            textures[-1] *= box_mean(box_mean(mask)) > 254.99
    return Shot(camera, textures[::-1])


def find_depth(anchor: Shot, partners: Sequence[Shot], inverse_depths: tuple[float, float]) -> Depth:
    least, greatest = inverse_depths
    from_frame = np.linalg.inv(to_frame(anchor.camera))
    warps = np.array([(to_frame(partner.camera) @ from_frame)[:3] for partner in partners])
    height, width = anchor.textures[0].shape
    shift = np.hypot(warps[:, 0, 3] * width, warps[:, 1, 3] * height).mean() / 2 * (greatest - least)
    count = int(np.clip(shift, FEWEST_PLANES, MOST_PLANES))
    device, spacing = anchor.textures[0].device, (greatest - least) / (count - 1)
    matrices = torch.tensor(warps, dtype=torch.float32, device=device)

    def scores(level: int, surfaces: Tensor) -> Tensor:
        # A partner may have fewer levels than the anchor.
        textures = [partner.textures[min(level, len(partner.textures) - 1)] for partner in partners]
        return _scores(anchor.textures[level], textures, matrices, surfaces)

    volume = scores(0, torch.linspace(least, greatest, count, device=device)[:, None, None])
    # Wider windows decide where a narrow one sees too little texture.
    volume += 0.7 * box_mean(box_mean(volume))
    inverse = least + spacing * _peak(volume)[0]
    offsets = torch.arange(-OFFSETS, OFFSETS + 1, device=device)[:, None, None]
    for level, texture in enumerate(anchor.textures):
        # Windows now follow the surface found so far, so slanted ground matches as well as a wall.
        surface = interpolate(_median(inverse)[None, None], texture.shape, mode="bilinear")[0]
        step = 0.7 * spacing / 2**level
        place, score = _peak(scores(level, surface + step * offsets))
        inverse = (avg_pool2d(surface, 2)[0] + step * (place - OFFSETS)).clamp_(min=least)
    is_matched = (score > MATCHED_SCORE) & (box_mean(box_mean(score)) > MATCHED_SCORE)
    # Far matches count for more: a guess behind the true surface is hidden, where one before it would float.
    weights = is_matched * (least / inverse).square()
    guesses = _filled(torch.stack([inverse * weights, weights, is_matched.float()]), least)
    return Depth(inverse.where(is_matched, guesses), is_matched, spacing)


def frame_grid(like: Tensor) -> Tensor:
    """(x, y, 1) at each pixel's centre, in the coordinates of `to_frame`: (3, height, width)."""
    down, across = ((torch.arange(side, device=like.device) * 2 + 1) / side - 1 for side in like.shape[-2:])
    return torch.stack([*torch.meshgrid(across, down, indexing="xy"), like.new_ones(like.shape[-2:])])


def box_mean(maps: Tensor) -> Tensor:
    """Over 3x3 pixels. On a CPU, sums of slices are several times faster than pooling."""
    padded = pad(maps.reshape(-1, *maps.shape[-2:]), (1, 1, 1, 1), mode="replicate")
    rows = (padded[:, :-2] + padded[:, 1:-1]).add_(padded[:, 2:])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9).view(maps.shape)


def _window_mean(maps: Tensor) -> Tensor:
    """Over 6x6 pixels, at every second one."""
    rows = maps[..., ::2, :] + maps[..., 1::2, :]
    return box_mean((rows[..., ::2] + rows[..., 1::2]).div_(4))


def _scores(texture: Tensor, others: Sequence[Tensor], warps: Tensor, surfaces: Tensor) -> Tensor:
    """The mean squared positive correlation with the others, were the scene each of these inverse depths.

    A partner from which a point is hidden adds nothing, and so cannot outvote those that see it.
    """
    at_infinity = torch.einsum("pij,jhw->pihw", warps[..., :3], frame_grid(texture))[:, :, None]
    parallax = warps[..., 3, None, None, None]
    chunk = max(1, CACHED_VALUES // texture.numel()) if texture.is_cpu else len(surfaces)
    totals = []
    for part in torch.split(surfaces, chunk):
        total = texture.new_zeros((len(part), texture.shape[0] // 2, texture.shape[1] // 2))
        for other, start, direction in zip(others, at_infinity, parallax, strict=True):
            seen = torch.addcmul(start, direction, part)
            places = seen[:2].div_(seen[2].clamp_(min=1e-6)).permute(1, 2, 3, 0)
            warped = grid_sample(other.expand(len(part), 1, -1, -1), places, align_corners=False)[:, 0]
            product = _window_mean(warped * texture).clamp_(min=0)
            total.addcdiv_(product.square_(), _window_mean(warped.square_()).add_(NOISE**2))
        totals.append(total)
    return torch.cat(totals).div_((_window_mean(texture.square()) + NOISE**2) * len(others))


def _peak(volume: Tensor) -> tuple[Tensor, Tensor]:
    """Where along the first axis each pixel's parabola peaks, and its best score. Ties go to the first."""
    best, index = volume.max(dim=0, keepdim=True)
    before, after = (volume.gather(0, (index + side).clamp_(0, len(volume) - 1)) for side in (-1, 1))
    return (index + 0.5 * (after - before) / (2 * best - before - after).clamp_(min=1e-9))[0], best[0]


def _filled(sums: Tensor, fallback: float) -> Tensor:
    """Weighted means, over ever wider windows where few pixels are known (Gortler et al. 1996).

    `sums` holds the weighted values, their weights, and the share that is known.
    """
    values, weights, known = sums
    if known.numel() == 1:
        wider = torch.full_like(known, fallback)
    else:
        wider = _filled(avg_pool2d(pad(sums, (0, 1, 0, 1)), 2), fallback)
        wider = interpolate(wider[None, None], known.shape, mode="bilinear")[0, 0]
    return wider.lerp(values / weights.clamp(min=1e-20), (4 * known).clamp_(max=1))


def _median(image: Tensor) -> Tensor:
    windows = pad(image[None], (1, 1, 1, 1), mode="replicate")[0].unfold(0, 3, 1).unfold(1, 3, 1)
    return windows.flatten(2).median(dim=2).values

"""Flat splats on the surfaces that stereo found, closest together where the photos have detail."""

import numpy as np
import torch
from torch.nn.functional import normalize

from ...core.splats import SH_DC, Splats
from ..settings.box import Box
from ..settings.recipe import Recipe
from ..stereo.surfaces import Surfaces
from .sparse import logit

PLAIN_DETAIL = 0.005  # so that blank surfaces get some splats too
MOST_PER_CONFIRMED = 0.5  # beyond this, few photos would run out of good points and give their doubtful ones


def surface_splats(surfaces: Surfaces, count: int, recipe: Recipe, box: Box | None = None) -> Splats:
    """At most `count` splats, each as wide as its neighbours are expected to be far."""
    weights = (
        surfaces.detail + PLAIN_DETAIL
    ) ** recipe.detail_power / surfaces.coverage**recipe.coverage_power
    weights *= torch.where(surfaces.is_confirmed, 1, recipe.doubt_weight)
    confirmed = int(surfaces.is_confirmed.sum())
    if box is not None and (is_inside := box.contains(surfaces.positions)).any():
        inside, share = float(weights[is_inside].sum()), recipe.outside_share
        factor = inside * share / (1 - share) / max(float(weights[~is_inside].sum()), 1e-30)
        weights *= torch.where(is_inside, 1, min(max(factor, 1e-9), 1))
        confirmed = min(confirmed, int((surfaces.is_confirmed & is_inside).sum() / (1 - share)))
    count = max(1, min(count, int(MOST_PER_CONFIRMED * confirmed)))
    # Priority sampling (Duffield et al. 2007): a point's chance is its weight over the last priority taken.
    priorities, chosen = (weights / surfaces.dither.clamp(min=1e-6)).topk(count, sorted=False)
    chances = (weights[chosen] / priorities.min()).clamp_(max=1)
    widths = recipe.start_size * (surfaces.areas[chosen] / (chances * surfaces.coverage[chosen])).sqrt()
    normals = surfaces.normals[chosen]
    # The shortest turn from the z axis to the normal, taken on the side where that is well defined.
    x, y, z = normals.where(normals[:, 2:] >= 0, -normals).T
    return Splats(
        positions=surfaces.positions[chosen].numpy(force=True),
        log_scales=torch.stack([widths, widths, widths * recipe.start_thickness], dim=1)
        .log()
        .numpy(force=True),
        rotations=normalize(torch.stack([1 + z, -y, x, torch.zeros_like(z)], dim=1)).numpy(force=True),
        opacity_logits=np.full(len(chosen), logit(recipe.start_opacity), np.float32),
        sh=((surfaces.colors[chosen, None] - 0.5) / SH_DC).numpy(force=True),
    )

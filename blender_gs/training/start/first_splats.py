"""Sharing the budget out between stereo's surfaces, the sparse points and random ones."""

import numpy as np

from ...capture.capture import Capture
from ...core.splats import Splats, joined
from ..photos.cutouts import is_shown
from ..photos.exposure import Exposures
from ..photos.photo_set import PhotoSet
from ..settings.box import Box
from ..settings.recipe import Recipe
from ..stereo.surfaces import Surfaces
from .dense import surface_splats
from .sparse import random_points, sparse_splats

FEW_POINTS = 30  # fewer cannot grow into a scene
ENOUGH_PHOTOS = 30  # fewer leave errors of stereo uncorrected, so more splats are grown instead


def first_splats(
    capture: Capture,
    photos: PhotoSet,
    surfaces: Surfaces | None,
    exposures: Exposures,
    recipe: Recipe,
    budget: int,
    extent: float,
    distance: float,
    box: Box | None,
    random: np.random.Generator,
) -> Splats:
    count = round(recipe.dense_share * budget * min(1, len(photos) / ENOUGH_PHOTOS))
    parts = [surface_splats(surfaces, exposures, count, recipe, box)] if surfaces and count else []
    room = round((budget - len(parts[0])) * recipe.sparse_share) if parts else budget

    points, colors = capture.points, capture.colors.astype(np.float32) / np.float32(255)
    if photos.cut_out:
        shown = is_shown(photos, points)
        points, colors = points[shown], colors[shown]
    if len(points) < FEW_POINTS and parts:
        room = 0
    elif len(points) < FEW_POINTS:
        points = np.vstack([points, random_points(photos.cameras, distance, recipe.random_points, random)])
        colors = np.vstack([colors, np.full((recipe.random_points, 3), 0.5, np.float32)])
    if box is not None:
        outside = np.flatnonzero(~box.contains(points))
        surplus = random.permutation(outside)[max(FEW_POINTS, round(recipe.outside_share * room)) :]
        points, colors = np.delete(points, surplus, axis=0), np.delete(colors, surplus, axis=0)
    if len(points) > room:
        kept = random.choice(len(points), room, replace=False)
        points, colors = points[kept], colors[kept]
    if room:
        parts.append(sparse_splats(points, colors, extent, recipe.start_opacity))
    return joined(parts)

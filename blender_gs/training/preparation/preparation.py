"""The photos made ready for training, and what follows from them: the recipe, the budget and the start."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from ...capture.capture import Capture, View, scene_extent
from ...core.errors import Stopped, UserError
from ...core.progress import Observer
from ...core.splats import Splats
from ...raster.pipeline import Colour
from ..memory import room_for_splats
from ..photos.depth_files import find_depth_files
from ..photos.exposure import without_vignette
from ..photos.photo_set import PhotoSet
from ..settings.box import Box
from ..settings.recipe import Recipe
from ..start import backdrop
from ..start.first_splats import FEW_POINTS, first_splats
from ..stereo.depth_maps import KnownDepths
from ..stereo.surfaces import Surfaces
from . import survey
from .findings import Findings
from .study import Study

EXTENTS = (0.5, 2)  # times the scene's distance


class Preparation:
    """It sees no photo but those of `views`. A stop raises `Stopped`."""

    def __init__(
        self,
        capture: Capture,
        views: Sequence[View],
        recipe: Recipe,
        device: str,
        observer: Observer,
        *,
        width: int | None = None,
        box: Box | None = None,
        depths: Path | None = None,
        scratch: Path | None = None,
        known_depths: KnownDepths | None = None,
        known_vignette: float | None = None,
        saved: dict[str, Any] | None = None,
    ) -> None:
        """Photos that do not fit in memory are kept in `scratch`.

        A `known_vignette` is that of splats to start from. With that or `saved`, there is no `start`.
        """
        if not views:
            raise UserError("There are no photos to train on.")
        self.capture, self.box, self.device, self.width = capture, box, device, width
        depth_files = find_depth_files(capture, views, depths) if depths else []
        self.photos = photos = PhotoSet(views, width, device, depth_files, scratch)
        self.facing = [i for i, camera in enumerate(photos.cameras) if not box or survey.faces(camera, box)]
        if not self.facing:
            raise UserError("No photo shows any of the box. Move it into the scene, or train without it.")
        photos.read(observer, may_lack=bool(saved))
        self.extent = scene_extent(views, capture.points)
        self.surfaces: Surfaces | None = None
        self.notes: list[str] = []
        if saved:
            found = Findings.restored(saved, len(photos))
            photos.develop(found.interpret)
            photos.develop(found.develop)
        else:
            depth_count = sum(map(bool, depth_files))
            study = Study(
                photos, capture.points, self.facing, depth_count, known_depths, observer, self.notes
            )
            found, self.surfaces = study.run(recipe, self.extent, known_vignette)
            torch.cuda.empty_cache()  # the kernels cannot use what torch has kept of stereo's memory
            found.room = room_for_splats(device)
            found.pixels = fmean(camera.width * camera.height for camera in photos.cameras)
            found.photo_size = max(max(camera.width, camera.height) for camera in photos.cameras)
        self.found, self.vignette = found, float(found.vignette)
        if recipe.has_budget:  # how far the cameras moved says little of how large the details are
            self.extent = float(np.clip(self.extent, *np.multiply(EXTENTS, found.distance)))
        self.recipe = recipe = self.fitted(recipe)
        if found.vignette:
            photos.develop(lambda index, photo: without_vignette(photo, found.vignette, found.gains[index]))
        if recipe.has_budget and self.budget(recipe) == found.room:
            self.notes.append(f"The free memory limits this training to {found.room:,} splats.")
        if observer.should_stop():
            raise Stopped

    def fitted(self, recipe: Recipe) -> Recipe:
        recipe = recipe.for_photos(len(self.photos), self.found.ground)
        overlap = len(self.photos) / self.found.ground
        # SH would learn a few photos by heart. But a camera that changed its exposure also caught flare,
        # which does less harm in SH than as floaters.
        if overlap < recipe.sh_photos and not self.found.rolls_off:
            return replace(recipe, sh_rate=recipe.sh_rate * overlap / recipe.sh_photos, sh_photos=0)
        return recipe

    def budget(self, recipe: Recipe) -> int:
        wanted = recipe.budget(self.found.pixels, len(self.photos), self.found.ground)
        return min(wanted, self.found.room) if recipe.has_budget else wanted

    def start(self, recipe: Recipe, random: np.random.Generator) -> Splats:
        """Can be called once: it gives the surfaces' memory back."""
        surfaces, self.surfaces = self.surfaces, None
        if surfaces is None and len(self.capture.points) < FEW_POINTS:
            self.notes.append("The capture has too few sparse points, so training starts from random ones.")
        lengths = self.extent, self.found.distance
        return first_splats(
            self.capture, self.photos, surfaces, recipe, self.budget(recipe), *lengths, self.box, random
        )

    def own_start(self, random: np.random.Generator, background: Colour | None) -> Splats:
        """`start`, with any plain backdrop unless a `background` takes its place."""
        start, budget = self.start(self.recipe, random), self.budget(self.recipe)
        if background or not self.recipe.has_budget:
            return start
        backed = backdrop.with_backdrop(start, self.photos, self.extent + self.found.distance, budget)
        if backed is not start:
            self.notes.append(backdrop.NOTE)
        return backed

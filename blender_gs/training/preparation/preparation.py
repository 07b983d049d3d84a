"""The photos made ready for training, and what follows from them: the recipe, the budget and the start."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...capture.capture import Capture, View, scene_extent
from ...core.errors import UserError
from ...core.progress import Observer
from ...core.splats import Splats
from ...raster.backends import Backend
from ...raster.pipeline import Colour
from ..memory import MOST_PHOTO_BYTES
from ..photos.cutouts import interpreted
from ..photos.depth_files import find_depth_files
from ..photos.photo_set import PhotoSet
from ..settings.box import Box
from ..settings.recipe import Recipe
from ..start import backdrop
from ..start.first_splats import FEW_POINTS, first_splats
from ..stereo.surfaces import Surfaces
from . import survey
from .calibration import Calibration, Calibrator

EXTENTS = (0.5, 2)  # times the scene's distance


class Preparation:
    """It sees no photo but those of `views`. A stop raises `Stopped`."""

    def __init__(
        self,
        capture: Capture,
        views: Sequence[View],
        recipe: Recipe,
        backend: Backend,
        observer: Observer,
        *,
        width: int | None = None,
        box: Box | None = None,
        depths: Path | None = None,
        archive: Path | None = None,
        known_vignette: float | None = None,
        calibration: Calibration | None = None,
        photo_bytes: int = MOST_PHOTO_BYTES,
    ) -> None:
        """`archive` is the file for `archive_photos`, and `photo_bytes` limits the photos in memory.

        A `known_vignette` is that of splats to start from, and a `calibration` that of a run to resume. With
        either, there is no `start`.
        """
        if not views:
            raise UserError("There are no photos to train on.")
        self.capture, self.views, self.box, self.width = capture, views, box, width
        self._options: dict[str, Any] = {"width": width, "box": box, "depths": depths, "archive": archive}
        depth_files = find_depth_files(capture, views, depths) if depths else []
        self.photos = photos = PhotoSet(views, width, backend, depth_files, archive, photo_bytes)
        self.facing = [i for i, camera in enumerate(photos.cameras) if not box or survey.faces(camera, box)]
        if not self.facing:
            raise UserError("No photo shows any of the box. Move it into the scene, or train without it.")
        self.extent = scene_extent(views, capture.points)
        self.surfaces: Surfaces | None = None
        self.notes: list[str] = []
        if calibration:
            calibration.check(len(photos))
            photos.read(observer, resumed=calibration.fingerprint)
            meanings = calibration.meanings
            photos.develop(lambda _, photo: interpreted(backend, photo, meanings))
        else:
            photos.read(observer)
            calibrator = Calibrator(
                photos, capture.points, self.facing, sum(map(bool, depth_files)), observer
            )
            calibration, self.surfaces, self.notes = calibrator.run(recipe, self.extent, known_vignette)
        self.calibration = calibration
        photos.develop(partial(calibration.corrected, backend))
        if recipe.has_budget:  # how far the cameras moved says little of how large the details are
            self.extent = float(np.clip(self.extent, *np.multiply(EXTENTS, calibration.distance)))
        self.recipe = recipe = self.fitted(recipe)
        if recipe.has_budget and self.budget(recipe) == calibration.room:
            self.notes.append(f"The free memory limits this training to {calibration.room:,} splats.")
        observer.raise_if_stopping()

    def again(self, views: Sequence[View], observer: Observer) -> "Preparation":
        """For a new start, from the same photos with better cameras."""
        return Preparation(self.capture, views, self.recipe, self.photos.backend, observer, **self._options)

    def archive_photos(self) -> None:
        """So that a resumed run need not decode them again."""
        self.photos.save(self.calibration.fingerprint)

    def fitted(self, recipe: Recipe) -> Recipe:
        recipe = recipe.for_photos(len(self.photos), self.calibration.ground)
        overlap = len(self.photos) / self.calibration.ground
        # SH would learn a few photos by heart. But a camera that changed its exposure also caught flare,
        # which does less harm in SH than as floaters.
        if overlap < recipe.sh_photos and not self.calibration.exposures.rolls_off:
            return replace(recipe, sh_rate=recipe.sh_rate * overlap / recipe.sh_photos, sh_photos=0)
        return recipe

    def budget(self, recipe: Recipe) -> int:
        wanted = recipe.budget(self.calibration.pixels, len(self.photos), self.calibration.ground)
        return min(wanted, self.calibration.room) if recipe.has_budget else wanted

    def start(self, recipe: Recipe, random: np.random.Generator) -> Splats:
        """Can be called once: it gives the surfaces' memory back."""
        surfaces, self.surfaces = self.surfaces, None
        if surfaces is None and len(self.capture.points) < FEW_POINTS:
            self.notes.append("The capture has too few sparse points, so training starts from random ones.")
        lengths = self.extent, self.calibration.distance
        sources = self.capture, self.photos, surfaces, self.calibration.exposures
        return first_splats(*sources, recipe, self.budget(recipe), *lengths, self.box, random)

    def own_start(self, random: np.random.Generator, background: Colour | None) -> Splats:
        """`start`, with any plain backdrop unless a `background` takes its place."""
        start, budget = self.start(self.recipe, random), self.budget(self.recipe)
        if background or not self.recipe.has_budget:
            return start
        backed = backdrop.with_backdrop(start, self.photos, self.extent + self.calibration.distance, budget)
        if backed is not start:
            self.notes.append(backdrop.NOTE)
        return backed

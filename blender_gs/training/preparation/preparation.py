"""The photos made ready for training, and what follows from them: the recipe, the budget and the start.

The calibration's `ground` is the scene's size, as the number of photos that would show each part of it once.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...capture.capture import Capture, View, scene_extent
from ...core.errors import DeviceFailure, OutOfMemory, UserError
from ...core.progress import Observer
from ...core.splats import Splats, joined
from ...raster.backends import Backend
from ...raster.pipeline import Colour
from ..memory import MOST_PHOTO_BYTES
from ..photos.backdrop import backdrop_color, is_black
from ..photos.cutouts import interpreted
from ..photos.depth_files import find_depth_files
from ..photos.photo_set import PhotoSet
from ..settings.box import Box
from ..settings.recipe import Recipe
from ..start.first_splats import FEW_POINTS, first_splats
from ..start.sky import Dome, SkySamples
from ..stereo.completion import Guides, complete
from ..stereo.surfaces import Surfaces
from . import survey
from .calibration import Calibration, Calibrator

SKY_NOTE = "The sky becomes a far dome of splats, which can be hidden or left out of an export."
BACKDROP_NOTE = (
    "The photos' plain backdrop becomes a far dome of splats. Give its colour as background to omit it."
)
LEAST_DOME_BUDGET = 500
# The least and the greatest scene extent, in units of the scene's distance from the cameras.
EXTENTS = (0.5, 2)


class Preparation:
    """Reads and calibrates the photos of `views`, and no others. A request to stop raises `Stopped`."""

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
        unsure: float = 0.0,
        photo_bytes: int = MOST_PHOTO_BYTES,
    ) -> None:
        """`archive` is the file for `archive_photos`, and `photo_bytes` limits the photos in memory.

        A `known_vignette` is that of splats to start from, and a `calibration` that of a run to resume. With
        either, there is no `start`, and no stereo. `unsure` is what the run's earlier stereo found, if any.
        """
        if not views:
            raise UserError("There are no photos to train on.")
        self.capture, self.views, self.box, self.width = capture, views, box, width
        self._options: dict[str, Any] = {"width": width, "box": box, "depths": depths, "archive": archive}
        self._options["photo_bytes"] = photo_bytes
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
            # The first run found out whether masks and alpha mark empty space, or pixels to ignore.
            cutout_meanings = calibration.meanings
            photos.develop(lambda _, photo: interpreted(backend, photo, cutout_meanings))
        else:
            photos.read(observer)
            calibrator = Calibrator(
                photos, capture.points, self.facing, sum(map(bool, depth_files)), observer
            )
            calibration, self.surfaces, self.notes = calibrator.run(recipe, self.extent, known_vignette)
            calibration = replace(calibration, unsure=calibration.unsure or unsure)
        self.calibration = calibration
        self.backdrop, self.dome = (
            backdrop_color(photos),
            Dome.over(views, capture.points, calibration.distance),
        )
        self.guides: Guides | None = None
        self._sky: SkySamples | None = None
        if self.surfaces:
            # Stereo's gaps are filled with planes and sky. The guides hold the splats to those in training.
            has_sky = recipe.sky and all(photos[index].alpha is None for index in photos.cut_out)
            self.surfaces, self.guides, self._sky = complete(
                self.surfaces,
                calibration.exposures,
                self.dome,
                self.backdrop,
                observer,
                has_sky=has_sky,
                has_depths=bool(depths),
            )
        if self.backdrop is not None:  # Stereo needed to know which way is up, but a backdrop has no ground.
            self.dome = replace(self.dome, up=(0, 0, 0))
        photos.develop(partial(calibration.corrected, backend))
        if recipe.has_budget:  # how far the cameras moved says little of how large the details are
            self.extent = float(np.clip(self.extent, *np.multiply(EXTENTS, calibration.distance)))
        self.recipe = recipe = self.fitted(recipe)
        if recipe.has_budget and self.budget(recipe) == calibration.room:
            self.notes.append(f"The free memory limits this training to {calibration.room:,} splats.")
        observer.raise_if_stopping()

    def again(self, views: Sequence[View], observer: Observer) -> "Preparation | None":
        """Returns a new preparation of the same photos with better cameras, or None if one has gone."""
        backend = self.photos.backend
        try:
            return Preparation(self.capture, views, self.recipe, backend, observer, **self._options)
        except (OutOfMemory, DeviceFailure):
            raise
        except UserError as error:
            observer.note(f"Training goes on without a new start from the refined cameras. {error}")
            return None

    def archive_photos(self) -> None:
        """Saves the decoded photos, so that a resumed run need not decode them again."""
        self.photos.save(self.calibration.fingerprint)

    def fitted(self, recipe: Recipe) -> Recipe:
        """Suits the steps to the scene's size, and to the share of pixels whose depth stereo is unsure of."""
        recipe = recipe.for_photos(len(self.photos), self.calibration.ground, self.calibration.unsure)
        overlap = len(self.photos) / self.calibration.ground
        # With few photos, the higher SH degrees would overfit. But a camera whose exposure changed
        # through a tone curve (`rolls_off`) also caught flare, which does less harm in SH than as floaters.
        if overlap < recipe.sh_photos and not self.calibration.exposures.rolls_off:
            return replace(recipe, sh_rate=recipe.sh_rate * overlap / recipe.sh_photos, sh_photos=0)
        return recipe

    def budget(self, recipe: Recipe) -> int:
        wanted = recipe.budget(self.calibration.pixels, len(self.photos), self.calibration.ground)
        return min(wanted, self.calibration.room) if recipe.has_budget else wanted

    def start(self, random: np.random.Generator, background: Colour | None) -> tuple[Splats, Dome | None]:
        """The first splats, and their sky's dome if they have one. A `background` takes a backdrop's place.

        Can be called once: it gives the surfaces' memory back.
        """
        surfaces, self.surfaces = self.surfaces, None
        if surfaces is None and len(self.capture.points) < FEW_POINTS:
            self.notes.append("The capture has too few sparse points, so training starts from random ones.")
        recipe, budget, sky, dome = self.recipe, self.budget(self.recipe), self._sky, self.dome
        if self.backdrop is not None:
            is_drawn = recipe.sky and not background and not is_black(self.backdrop)
            sky = (sky or SkySamples.of_backdrop(self.backdrop)) if is_drawn else None
        layers = [dome.inner_layer(sky, budget)] if sky and budget >= LEAST_DOME_BUDGET else []
        if layers:
            self.notes.append(SKY_NOTE if self.backdrop is None else BACKDROP_NOTE)
            budget -= len(layers[0]) + dome.outer_count(budget)
        lengths = self.extent, self.calibration.distance
        sources = self.capture, self.photos, surfaces, self.calibration.exposures
        parts = [first_splats(*sources, recipe, budget, *lengths, self.box, random), *layers]
        start = replace(joined(parts), antialiased=recipe.antialias, origin=self.capture.origin)
        return start, dome if layers else None

"""All that is learnt from the photos before the first step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median_low
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..capture.capture import Capture, View, scene_extent
from ..core.errors import UserError
from ..core.splats import Splats
from . import survey
from .box import Box
from .counting import counted
from .findings import Findings
from .memory import room_for_splats
from .photos.cutouts import ALL_IGNORED, Meanings, explained, find_meanings, interpreted
from .photos.depth_files import find_depth_files
from .photos.depth_prior import Alignment, align_depths
from .photos.exposure import fit_exposures, without_vignette
from .photos.photo_set import PhotoSet
from .photos.vignette_fit import fit_vignette
from .progress import Observer
from .recipe import Recipe
from .start.first_splats import FEW_POINTS, first_splats
from .start.sparse import subject_distance
from .stereo.depth_maps import DepthMap, depth_maps, probed_distance, revised
from .stereo.partners import plan_matches
from .stereo.surfaces import LANDMARKS, Surfaces, Witnesses, fuse, landmarks

SIGHTINGS, MOST_LOOKS = 60_000, 6_000_000  # points to fit the vignette to, and those times the depth maps
LEAST_SURFACE_POINTS = 1000
MAPS_PER_GROUND, MOST_MAPS, STEPS_PER_MAP = 4, 768, 8
MOST_FULL_MAPS = 192  # more are smaller, so that they take no more memory
GLANCE_PHOTOS, GLANCE_PIXELS, GLANCE_GROUND = 32, 60_000, 4  # stereo that only helps to judge the photos
POINTS_PER_GROUND = 20_000  # at which photos are compared
EXTENTS = (0.5, 2)  # times the scene's distance


class Preparation:
    """The photos, ready for training, and their surfaces. It sees no photo but those of `views`."""

    def __init__(
        self,
        capture: Capture,
        views: Sequence[View],
        recipe: Recipe,
        width: int | None,
        device: str,
        order: Sequence[int],
        observer: Observer,
        *,
        box: Box | None = None,
        depths: Path | None = None,
        scratch: Path | None = None,
        known_vignette: float | None = None,
        saved: dict[str, Any] | None = None,
    ) -> None:
        """Photos are decoded in `order`, and those that do not fit in memory are kept in `scratch`.

        A `known_vignette` is that of splats to start from. With that or `saved`, there is no `start`.
        A stop raises `Stopped`.
        """
        self._capture, self._box, self._device, self._observer = capture, box, device, observer
        self._depth_files = find_depth_files(capture, views, depths) if depths else []
        self.photos = photos = PhotoSet(views, width, device, order, self._depth_files, scratch)
        self.surfaces: Surfaces | None = None
        self.notes: list[str] = []
        self._starts_at_random = False
        self.facing = [i for i, camera in enumerate(photos.cameras) if not box or survey.faces(camera, box)]
        if not self.facing:
            raise UserError("No photo shows any of the box. Move it into the scene, or train without it.")
        self.extent = scene_extent(views, capture.points)
        self.found = found = Findings.restored(saved) if saved else self._survey(recipe)
        if recipe.splat_density:  # how far the cameras moved says little of how large the details are
            self.extent = float(np.clip(self.extent, *np.multiply(EXTENTS, found.distance)))
        if saved:
            self._interpret()
            photos.develop(found.develop)
        else:
            self._judge_cutouts(recipe)
            self._study(recipe.for_photos(len(views), found.ground), known_vignette)
            found.room = room_for_splats(device)
        self.recipe = recipe = self.fitted(recipe)
        if found.vignette:
            photos.develop(lambda index, photo: without_vignette(photo, found.vignette, found.gains[index]))
        if recipe.splat_density and self.budget(recipe) == found.room:
            self.notes.append(f"The free memory limits this training to {found.room:,} splats.")

    @property
    def vignette(self) -> float:
        return self.found.vignette

    def state(self) -> dict[str, Any]:
        return self.found.state()

    def fitted(self, recipe: Recipe) -> Recipe:
        recipe = recipe.for_photos(len(self.photos), self.found.ground)
        overlap = len(self.photos) / self.found.ground
        # SH would learn a few photos by heart. But a camera that changed its exposure also caught flare,
        # which does less harm in SH than as floaters.
        if overlap < recipe.sh_photos and not self.found.rolls_off:
            return replace(recipe, sh_rate=recipe.sh_rate * overlap / recipe.sh_photos, sh_photos=0)
        return recipe

    def budget(self, recipe: Recipe) -> int:
        pixels = fmean(camera.width * camera.height for camera in self.photos.cameras)
        wanted = recipe.budget(pixels, len(self.photos), self.found.ground)
        return min(wanted, self.found.room) if recipe.splat_density else wanted

    def starts_at_random(self) -> bool:
        return self._starts_at_random

    def start(self, recipe: Recipe, random: np.random.Generator) -> Splats:
        """Can be called once: it gives the surfaces' memory back."""
        surfaces, self.surfaces = self.surfaces, None
        self._starts_at_random = surfaces is None and len(self._capture.points) < FEW_POINTS
        lengths = self.extent, self.found.distance
        return first_splats(
            self._capture, self.photos, surfaces, recipe, self.budget(recipe), *lengths, self._box, random
        )

    def _survey(self, recipe: Recipe) -> Findings:
        photos, points = self.photos, self._capture.points
        photos.decode_all(self._observer)
        distance = survey.typical_depth(photos.cameras, points)
        if distance is None:
            distance = subject_distance(photos.cameras, self.extent)
            if recipe.stereo_photos:
                distance = probed_distance(photos, distance)
        unaligned = Alignment(1, np.full((len(photos), 2), np.nan))
        ground = survey.ground(photos.cameras, points, distance)
        return Findings(distance, ground, np.ones((len(photos), 3)), unaligned)

    def _judge_cutouts(self, recipe: Recipe) -> None:
        photos, found = self.photos, self.found
        if photos.cut_out:
            centre = median_low(photos.cut_out)
            among = survey.neighbourhood(photos.cameras, centre, GLANCE_GROUND / found.ground)
            if maps := self._stereo(GLANCE_PHOTOS, GLANCE_PIXELS, ALL_IGNORED, among):
                found.meanings = find_meanings(photos, among, *landmarks(maps))
        if recipe.mask_meaning != "auto":
            is_empty = recipe.mask_meaning == "empty"
            found.meanings = Meanings(is_empty, is_empty, found.meanings.border_is_scene)
        self.notes += explained(found.meanings, photos)

    def _study(self, recipe: Recipe, known_vignette: float | None) -> None:
        photos, found = self.photos, self.found
        points, maps = self._capture.points, []
        needs_surfaces = recipe.stereo_photos > 0 and known_vignette is None
        needs_points = recipe.exposure or bool(self._depth_files)
        if needs_surfaces:
            count = min(round(MAPS_PER_GROUND * found.ground), MOST_MAPS, recipe.steps // STEPS_PER_MAP)
            count = max(count, recipe.stereo_photos)
            pixels = round(recipe.stereo_pixels * min(1, MOST_FULL_MAPS / count))
            maps = self._stereo(count, pixels, found.meanings, self.facing)
        elif needs_points and len(points) < FEW_POINTS:
            maps = self._stereo(GLANCE_PHOTOS, GLANCE_PIXELS, found.meanings, self.facing)
        self._interpret()
        if needs_points:
            shared = torch.tensor(points[:: 2 * len(points) // LANDMARKS + 1], device=self._device)
            if maps:  # their points hide each other as the surfaces do, and the sparse ones reach farther
                shared = torch.cat([landmarks(maps)[0], shared])
            self._compare(recipe, shared)
        photos.develop(found.develop)
        found.vignette = known_vignette or 0.0
        if needs_surfaces and maps:
            for place, each in enumerate(maps):
                prior = photos[each.photo].depth if self._depth_files else None
                maps[place] = revised(each, prior, found.exposures[each.photo], found.rolls_off)
            self._fuse(maps, recipe)

    def _stereo(self, count: int, pixels: int, meanings: Meanings, among: list[int]) -> list[DepthMap]:
        """Two maps or more, or none."""
        matches = plan_matches(self.photos.cameras, self._capture.points, self.found.distance, count, among)
        maps = list(
            depth_maps(self.photos, counted(matches, "Finding surfaces", self._observer), pixels, meanings)
        )
        return maps if len(maps) > 1 else []

    def _is_opaque(self) -> bool:
        return all(self.photos[index].alpha is None for index in self.photos.cut_out)

    def _interpret(self) -> None:
        meanings = self.found.meanings
        self.photos.develop(lambda _, photo: interpreted(photo, meanings))

    def _compare(self, recipe: Recipe, points: Tensor) -> None:
        """Fits each photo's exposure and depth map to points that it shares with the others."""
        found = self.found
        order = torch.from_numpy(np.random.default_rng(0).permutation(len(points)))
        points = points[order[: round(POINTS_PER_GROUND * found.ground)]]
        if recipe.exposure:
            found.exposures, rolls_off = fit_exposures(self.photos, points, self._observer)
            # No curve applies to colours that were multiplied by alpha.
            found.rolls_off = rolls_off and self._is_opaque()
            if (found.exposures != 1).any():
                self.notes.append("Exposure or white balance varies between the photos, and is evened out.")
        if self._depth_files:
            found.alignment = align_depths(self.photos, points, self._observer)
            given, used = sum(map(bool, self._depth_files)), np.isfinite(found.alignment.lines[:, 0]).sum()
            self.notes.append(
                f"{given} of {len(self.photos)} photos have a depth map, and {used} of those fit."
            )

    def _fuse(self, maps: Sequence[DepthMap], recipe: Recipe) -> None:
        witnesses = Witnesses(maps)
        surfaces = fuse(counted(maps, "Joining the surfaces", self._observer), witnesses)
        confirmed = surfaces.positions[surfaces.is_confirmed]
        if len(confirmed) < LEAST_SURFACE_POINTS:
            return
        self.surfaces = surfaces
        # A vignette would darken a background that shows through, and that was never behind the lens.
        if recipe.vignette and self._is_opaque():
            sample = confirmed[:: len(confirmed) // min(SIGHTINGS, MOST_LOOKS // len(maps)) + 1]
            sightings = witnesses.sightings(sample, torch.Generator(sample.device).manual_seed(0))
            aspects = sample.new_tensor([each.camera.width / each.camera.height for each in maps])
            self.found.vignette = fit_vignette(sightings, aspects)

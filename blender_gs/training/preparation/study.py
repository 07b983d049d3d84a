"""Comparing the photos before the first step: cutouts, stereo, exposure, depth maps and the vignette."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...core.progress import Observer
from ..memory import room_for_stereo
from ..photos.cutouts import ALL_IGNORED, Meanings, explained, find_meanings
from ..photos.depth_prior import Alignment, align_depths
from ..photos.exposure import fit_exposures
from ..photos.photo_set import PhotoSet
from ..photos.vignette_fit import fit_vignette
from ..settings.recipe import Recipe
from ..start.first_splats import FEW_POINTS
from ..start.sparse import subject_distance
from ..stereo.depth_maps import DepthMap, KnownDepths, depth_maps, probed_distance, revised
from ..stereo.partners import plan_matches
from ..stereo.surfaces import LANDMARKS, Surfaces, Witnesses, fuse, landmarks
from . import survey
from .findings import Findings

SIGHTINGS, MOST_LOOKS = 60_000, 6_000_000  # points to fit the vignette to, and those times the depth maps
LEAST_SURFACE_POINTS = 1000
MAPS_PER_GROUND, MOST_MAPS, STEPS_PER_MAP = 4, 768, 8
MOST_FULL_MAPS = 192  # more are smaller, so that they take no more memory
LEAST_PIXELS = 10_000  # of a photo in stereo, however short the memory is
GLANCE_PHOTOS, GLANCE_PIXELS, GLANCE_GROUND = 32, 60_000, 4  # stereo that only helps to judge the photos
POINTS_PER_GROUND = 20_000  # at which photos are compared


@dataclass
class Study:
    photos: PhotoSet
    points: NDArray[np.float32]
    facing: list[int]  # the photos that show the box
    depth_count: int  # of the photos that have a depth map
    known: KnownDepths | None
    observer: Observer
    notes: list[str]

    def run(
        self, recipe: Recipe, extent: float, known_vignette: float | None
    ) -> tuple[Findings, Surfaces | None]:
        """Leaves the photos developed, but for the vignette."""
        self.found = self._survey(recipe, extent)
        self._judge_cutouts(recipe)
        return self.found, self._study(recipe.for_photos(len(self.photos), self.found.ground), known_vignette)

    def _survey(self, recipe: Recipe, extent: float) -> Findings:
        photos, points = self.photos, self.points
        distance = survey.scene_distance(photos.cameras, points)
        if distance is None:
            distance = subject_distance(photos.cameras, extent)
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

    def _study(self, recipe: Recipe, known_vignette: float | None) -> Surfaces | None:
        photos, found = self.photos, self.found
        points, maps = self.points, []
        needs_surfaces = recipe.stereo_photos > 0 and known_vignette is None
        needs_points = recipe.exposure or self.depth_count > 0
        if needs_surfaces:
            count = min(round(MAPS_PER_GROUND * found.ground), MOST_MAPS, recipe.steps // STEPS_PER_MAP)
            count = max(count, recipe.stereo_photos)
            pixels = round(recipe.stereo_pixels * min(1, MOST_FULL_MAPS / count))
            room = room_for_stereo(photos.device) // min(count, len(self.facing))
            pixels = min(pixels, max(room, LEAST_PIXELS))
            maps = self._stereo(count, pixels, found.meanings, self.facing)
        elif needs_points and len(points) < FEW_POINTS:
            maps = self._stereo(GLANCE_PHOTOS, GLANCE_PIXELS, found.meanings, self.facing)
        photos.develop(found.interpret)
        if needs_points:
            shared = torch.tensor(points[:: 2 * len(points) // LANDMARKS + 1], device=photos.device)
            if maps:  # their points hide each other as the surfaces do, and the sparse ones reach farther
                shared = torch.cat([landmarks(maps)[0], shared])
            self._compare(recipe, shared)
        photos.develop(found.develop)
        found.vignette = known_vignette or 0.0
        if needs_surfaces and maps:
            for place, each in enumerate(maps):
                prior = photos[each.photo].depth if self.depth_count else None
                maps[place] = revised(each, prior, found.exposures[each.photo], found.rolls_off)
            return self._fuse(maps, recipe)
        return None

    def _stereo(self, count: int, pixels: int, meanings: Meanings, among: list[int]) -> list[DepthMap]:
        """Two maps or more, or none."""
        matches = plan_matches(self.photos.cameras, self.points, self.found.distance, count, among)
        maps = list(
            depth_maps(
                self.photos, self.observer.counted(matches, "Finding surfaces"), pixels, meanings, self.known
            )
        )
        return maps if len(maps) > 1 else []

    def _is_opaque(self) -> bool:
        return all(self.photos[index].alpha is None for index in self.photos.cut_out)

    def _compare(self, recipe: Recipe, points: Tensor) -> None:
        """Fits each photo's exposure and depth map to points that it shares with the others."""
        found = self.found
        order = torch.from_numpy(np.random.default_rng(0).permutation(len(points)))
        points = points[order[: round(POINTS_PER_GROUND * found.ground)]]
        if recipe.exposure:
            found.exposures, rolls_off = fit_exposures(self.photos, points, self.observer)
            # No curve applies to colours that were multiplied by alpha.
            found.rolls_off = rolls_off and self._is_opaque()
            if (found.exposures != 1).any():
                self.notes.append("Exposure or white balance varies between the photos, and is evened out.")
        if self.depth_count:
            found.alignment = align_depths(self.photos, points, self.observer)
            given, used = self.depth_count, np.isfinite(found.alignment.lines[:, 0]).sum()
            self.notes.append(
                f"{given} of {len(self.photos)} photos have a depth map, and {used} of those fit."
            )

    def _fuse(self, maps: Sequence[DepthMap], recipe: Recipe) -> Surfaces | None:
        witnesses = Witnesses(maps)
        surfaces = fuse(self.observer.counted(maps, "Joining the surfaces"), witnesses)
        confirmed = surfaces.positions[surfaces.is_confirmed]
        if len(confirmed) < LEAST_SURFACE_POINTS:
            return None
        # A vignette would darken a background that shows through, and that was never behind the lens.
        if recipe.vignette and self._is_opaque():
            sample = confirmed[:: len(confirmed) // min(SIGHTINGS, MOST_LOOKS // len(maps)) + 1]
            sightings = witnesses.sightings(sample, torch.Generator(sample.device).manual_seed(0))
            aspects = sample.new_tensor([each.camera.width / each.camera.height for each in maps])
            self.found.vignette = fit_vignette(sightings, aspects)
        return surfaces

"""What comparing the photos reveals before the first step: the scene's distance, what cutouts mean, each
photo's exposure, the scale of depth maps, and the vignette.

A cutout is a photo's alpha, mask or black border: it marks either empty space or pixels to ignore.
`ground` is the scene's size, as the number of photos that would show each part of it once.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.progress import Observer
from ...raster.backends import Backend
from ..memory import room_for_splats, room_for_stereo
from ..photos.cutouts import ALL_IGNORED, Meanings, explained, find_meanings, interpreted, lacks_a_few_masks
from ..photos.depth_prior import Alignment, align_depths
from ..photos.exposure import Exposures, fit_exposures
from ..photos.photo import Photo
from ..photos.photo_set import PhotoSet
from ..photos.vignette import fit_vignette, without_vignette
from ..settings.recipe import Recipe
from ..start.first_splats import FEW_POINTS
from ..start.sparse import subject_distance
from ..stereo.depth_maps import depth_maps, probed_distance
from ..stereo.surfaces import Support, Surfaces
from ..stereo.view_selection import plan_matches
from . import survey

LEAST_SURFACE_POINTS = 1000  # With fewer confirmed points, the splats do not start on stereo's surfaces.
# Stereo makes more depth maps of a larger scene, but at most one for every few steps of the training.
MAPS_PER_GROUND, MOST_MAPS, STEPS_PER_MAP = 4, 768, 8
MOST_FULL_MAPS = 192  # If there are more maps, each is smaller, so that they take no more memory.
LEAST_PIXELS = 10_000  # of a photo in stereo, however short the memory is
QUICK_PHOTOS, QUICK_PIXELS, QUICK_GROUND = 32, 60_000, 4  # for stereo that only helps to judge the photos
SURE_POINTS = 200_000  # the most points taken from stereo for comparing the photos
POINTS_PER_GROUND = 20_000  # points at which photos are compared, for each unit of `survey.ground`


@dataclass(frozen=True, eq=False)
class Calibration:
    """What was measured. It is kept in checkpoints, so that a resumed run needs no stereo."""

    distance: float  # typical, from a camera to the scene
    ground: float
    meanings: Meanings  # of the cutouts
    exposures: Exposures
    alignment: Alignment  # of the user's depth maps to the scene's scale
    vignette: float
    room: int  # how many splats fit in the device's memory
    pixels: float  # in the mean photo
    photo_size: int  # the longest side of any
    unsure: float = 0.0  # see `Surfaces.unsure_share`

    def check(self, photo_count: int) -> None:
        """Raises ValueError if a calibration that came from a file does not suit that many photos."""
        shapes = self.exposures.factors.shape, self.alignment.lines.shape
        tones = self.exposures.tone_errors
        has_right_tones = not tones or (tones.levels.shape, tones.errors.shape) == ((2,), (photo_count, 2, 3))
        if shapes != ((photo_count, 3), (photo_count, 2)) or not has_right_tones:
            raise ValueError(f"This is no calibration of {photo_count} photos")

    def gains(self, index: int) -> NDArray[np.float64]:
        """The exposure that a corrected photo still has, and that its render must be given."""
        return np.ones(3) if self.exposures.rolls_off else np.array(self.exposures.factors[index])

    def corrected(self, backend: Backend, index: int, photo: Photo) -> Photo:
        """Corrects the exposure, depth and vignette of a photo that has been `interpreted`, which readies it
        for the loss.
        """
        photo = self.exposures.evened(backend, index, self.alignment.applied(backend, index, photo))
        return without_vignette(backend, photo, self.vignette, self.gains(index)) if self.vignette else photo

    @property
    def fingerprint(self) -> str:
        """A hash that differs between any two calibrations that would change a photo differently."""
        tables = self.exposures.factors.tobytes() + self.alignment.lines.tobytes()
        if tones := self.exposures.tone_errors:
            tables += tones.levels.tobytes() + tones.errors.tobytes()
        rest = self.meanings, self.exposures.rolls_off, self.alignment.power, self.vignette
        return hashlib.sha256(tables + repr(rest).encode()).hexdigest()


class Calibrated(NamedTuple):
    calibration: Calibration
    surfaces: Surfaces | None  # to start the splats on
    notes: list[str]


@dataclass(frozen=True)
class Calibrator:
    photos: PhotoSet
    points: NDArray[np.float32]  # the capture's sparse ones
    facing: list[int]  # the photos that show the part of the scene that is trained
    depth_count: int  # of the photos that have a depth map
    observer: Observer

    def run(self, recipe: Recipe, extent: float, known_vignette: float | None) -> Calibrated:
        """Measures the calibration, and leaves the photos' cutouts interpreted.

        A `known_vignette` means that training starts from given splats, and so needs no surfaces.
        """
        photos, backend = self.photos, self.photos.backend
        distance = self._distance(recipe, extent)
        ground = survey.ground(photos.cameras, self.points, distance)
        recipe, meanings = recipe.for_photos(len(photos), ground), self._meanings(recipe, distance, ground)
        notes = explained(meanings, photos)

        starts_on_surfaces = recipe.stereo_photos > 0 and known_vignette is None
        compares, surfaces = recipe.exposure or self.depth_count > 0, None
        if starts_on_surfaces:
            surfaces = self._stereo(*self._stereo_size(recipe, ground), distance, meanings, self.facing)
        elif compares and len(self.points) < FEW_POINTS:
            surfaces = self._stereo(QUICK_PHOTOS, QUICK_PIXELS, distance, meanings, self.facing)
        photos.develop(lambda _, photo: interpreted(backend, photo, meanings))

        exposures, alignment = Exposures.even(len(photos)), Alignment.none(len(photos))
        shared = self._shared_points(surfaces, ground) if compares else self.points
        is_opaque = all(photos[index].alpha is None for index in photos.cut_out)
        if recipe.exposure:
            exposures = fit_exposures(photos, shared, self.observer)
            # No curve applies to colours that were multiplied by alpha.
            exposures = exposures if is_opaque else Exposures(exposures.factors, rolls_off=False)
            if (exposures.factors != 1).any():
                notes.append("Exposure or white balance varies between the photos, and is evened out.")
        if self.depth_count:
            alignment = align_depths(photos, shared, self.observer)
            used = np.isfinite(alignment.lines[:, 0]).sum()
            notes.append(
                f"{self.depth_count} of {len(photos)} photos have a depth map, and {used} of those fit."
            )

        surfaces = self._for_the_start(surfaces, alignment) if surfaces and starts_on_surfaces else None
        vignette = float(known_vignette or 0)
        # A vignette would darken a background that shows through, and that was never behind the lens.
        if surfaces and recipe.vignette and is_opaque:
            vignette = fit_vignette(surfaces, exposures)
        calibration = Calibration(
            distance,
            ground,
            meanings,
            exposures,
            alignment,
            vignette,
            room=room_for_splats(backend),
            pixels=fmean(camera.width * camera.height for camera in photos.cameras),
            photo_size=max(max(camera.width, camera.height) for camera in photos.cameras),
            unsure=surfaces.unsure_share() if surfaces else 0.0,
        )
        return Calibrated(calibration, surfaces, notes)

    def _distance(self, recipe: Recipe, extent: float) -> float:
        if (distance := survey.scene_distance(self.photos.cameras, self.points)) is not None:
            return distance
        distance = subject_distance(self.photos.cameras, extent)
        return probed_distance(self.photos, distance) if recipe.stereo_photos else distance

    def _meanings(self, recipe: Recipe, distance: float, ground: float) -> Meanings:
        photos, meanings, lacks_masks = self.photos, Meanings(), lacks_a_few_masks(self.photos)
        if photos.cut_out:
            among = survey.neighbourhood(photos.cameras, median_low(photos.cut_out), QUICK_GROUND / ground)
            # A few photos that still show the background must not make the others' masks pass for intruders.
            ignored = ALL_IGNORED._replace(ignores_unmasked=lacks_masks)
            if surfaces := self._stereo(QUICK_PHOTOS, QUICK_PIXELS, distance, ignored, among):
                sure = surfaces.points(surfaces.pixels(Support.SURE, SURE_POINTS))
                meanings = find_meanings(photos, among, sure.positions, sure.colors.mean(axis=1))
        if recipe.mask_meaning != "auto":
            is_empty = recipe.mask_meaning == "empty"
            meanings = Meanings(is_empty, is_empty, meanings.border_is_scene)
        return meanings._replace(ignores_unmasked=lacks_masks and meanings.mask_is_empty)

    def _stereo_size(self, recipe: Recipe, ground: float) -> tuple[int, int]:
        """How many depth maps the start gets, and the pixels of the copies that are matched for each."""
        count = min(round(MAPS_PER_GROUND * ground), MOST_MAPS, recipe.steps // STEPS_PER_MAP)
        count = max(count, recipe.stereo_photos)
        pixels = round(recipe.stereo_pixels * min(1, MOST_FULL_MAPS / count))
        room = room_for_stereo(self.photos.backend) // min(count, len(self.facing))
        return count, min(pixels, max(room, LEAST_PIXELS))

    def _stereo(
        self, count: int, pixels: int, distance: float, meanings: Meanings, among: Sequence[int]
    ) -> Surfaces | None:
        """Runs stereo. Returns None unless there are two depth maps to check against each other."""
        matches = plan_matches(self.photos.cameras, self.points, distance, count, among)
        maps = list(
            depth_maps(self.photos, self.observer.counted(matches, "Finding surfaces"), pixels, meanings)
        )
        return Surfaces(self.photos.backend, maps, self.observer) if len(maps) > 1 else None

    def _shared_points(self, surfaces: Surfaces | None, ground: float) -> NDArray[np.float32]:
        """Points at which the photos are compared, in random order."""
        points = self.points[:: 2 * len(self.points) // SURE_POINTS + 1]
        if surfaces:  # Stereo's points occlude each other properly, and the sparse ones reach farther.
            points = np.vstack(
                [surfaces.points(surfaces.pixels(Support.SURE, SURE_POINTS)).positions, points]
            )
        return points[np.random.default_rng(0).permutation(len(points))[: round(POINTS_PER_GROUND * ground)]]

    def _for_the_start(self, surfaces: Surfaces, alignment: Alignment) -> Surfaces | None:
        """Puts the user's depth maps in place of stereo's guesses.

        Returns None if too little of the surfaces is confirmed.
        """
        backend = self.photos.backend
        if self.depth_count:
            for each in surfaces.maps:
                if (
                    prior := alignment.applied(backend, each.photo, self.photos[each.photo]).depth
                ) is not None:
                    each.guess_from(backend, prior)
            surfaces = Surfaces(backend, surfaces.maps, self.observer)
        confirmed = surfaces.pixels(Support.CONFIRMED, 2 * LEAST_SURFACE_POINTS)
        return surfaces if len(confirmed) >= LEAST_SURFACE_POINTS else None

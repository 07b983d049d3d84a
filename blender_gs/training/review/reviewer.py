"""When a training reviews its photos, and how what it found changes the later steps.

Until a review finds a fault, the steps are exactly those of a training without reviews.
"""

from collections.abc import Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import View, sample
from ...capture.photos import fitted_camera, refined_camera
from ...core.camera import Camera
from ...core.errors import DeviceFailure, OutOfMemory, UserError
from ...raster.pipeline import Colour, Model
from ..photos.photo import Photo, narrowed, shrunk
from ..preparation.preparation import Preparation
from . import blur
from .adjustment import Sighting, adjust, sighting_of
from .alignment import MOST_LOOKS, PARAMETERS, ZOOM, align, corrected, correction_between
from .comparison import Comparer, grid_of
from .held_out import aligned_camera
from .transients import Difference, find_transients, nearest_photos

LEAST_PHOTOS = 8  # With fewer photos, the rest cannot outvote a faulty one.
# When reviews happen, in epochs and in shares of the steps.
FIRST_EPOCHS, FIRST_SHARES = 1.5, (0.06, 0.3)  # before a passer-by has had time to become a ghost
INTERVAL_SHARE = 0.06  # while cameras are being refined, unless an epoch is longer
SPOT_SHARE, SPOT_PHOTOS = 0.35, 16  # if nothing was found, a few photos get a closer look then
LAST_SHARE = 0.7
LATEST_START = 0.16  # A later first review leads to no new start, since too few steps would be left.
# Cameras are wrong if their pictures slide by this many of the compared pixels: all of them if the median
# camera's does, and otherwise each that is far off by itself.
COMMON_SLIDE, LONE_SLIDE = 0.15, 1.0
SIGNIFICANT = 20  # as a chi-square. The median right camera has under 10
# A lens is wrong from this share of its focal length on: right ones seem off by up to 0.003. Only wide views
# can tell at all, since in a narrow one a zoom is much the same as a larger scene.
LEAST_ZOOM, SIGNIFICANT_ZOOM, LEAST_SPREAD = 0.004, 2, 0.3
BESIDE = 3  # how many of the nearest photos count as beside a blurred one
LEAST_WIDTH = 48  # that a blurred photo is shrunk to
# The least width of a transient, in cells. Thinner things may be a railing, so they count only once a capture
# has shown other transients.
FIRST_SIDE, LATER_SIDE = 4, 3


# Stereo finds few surfaces with wrong cameras. So if the first review finds them wrong, the training gets a
# new start after the second, when they are nearly right.
type NewStart = Literal["possible", "planned", "due", "never"]


@dataclass(frozen=True, eq=False)
class Findings:
    """What the reviews have found so far, by the photos' indices. It is kept in checkpoints."""

    last_review: int = -1  # its step
    new_start: NewStart = "never"
    corrections: dict[int, NDArray[np.floating]] = field(default_factory=dict)  # of cameras; see `alignment`
    sharp_widths: dict[int, int] = field(default_factory=dict)  # of the blurred photos
    spare: tuple[int, ...] = ()  # the blurred photos that have a sharp one beside them
    transients: dict[int, NDArray[np.int8]] = field(default_factory=dict)  # 1 in each cell that has one

    @property
    def has_faults(self) -> bool:
        return bool(self.corrections or self.sharp_widths or self.transients)

    def without_faults(self, views: Sequence[View], names: Sequence[str]) -> list[View]:
        """Returns the views without the blurred photos and those with transients, which the splats are not
        meant to match. `names` are those of the reviewed photos, by index.
        """
        faulty = {names[index] for index in (*self.sharp_widths, *self.transients)}
        return [view for view in views if view.name not in faulty]

    def check(self, cameras: Sequence[Camera]) -> None:
        """Raises ValueError if findings that came from a file do not suit these cameras."""
        if not (
            all(each.shape == (PARAMETERS,) and np.isfinite(each).all() for each in self.corrections.values())
            and self.sharp_widths.keys() >= set(self.spare)
            and all(width >= LEAST_WIDTH for width in self.sharp_widths.values())
            and all(cells.shape == grid_of(cameras[index]) for index, cells in self.transients.items())
        ):
            raise ValueError("These are no findings for these photos")


class _Look(NamedTuple):
    """The result of comparing one photo with the splats."""

    sighting: Sighting
    detail: blur.Detail
    difference: Difference


class Reviewer:
    findings: Findings

    def __init__(
        self, prepared: Preparation, background: Colour, saved: Findings | None, *, has_own_start: bool
    ) -> None:
        """Without `saved` findings, it goes on from any refined cameras of the prepared views."""
        self._photos, self._calibration, self._recipe = prepared.photos, prepared.calibration, prepared.recipe
        self._views, self._width, self._background = prepared.views, prepared.width, background
        self._indices = {view.name: index for index, view in enumerate(self._views)}
        self._given = [fitted_camera(view, self._width) for view in self._views]
        corrections = {
            index: correction_between(given, refined_camera(view, self._width), self._calibration.distance)
            for index, (view, given) in enumerate(zip(self._views, self._given, strict=True))
            if view.refined
        }
        if saved:
            saved.check(self._given)
        self._take(saved or Findings(-1, "possible" if has_own_start else "never", corrections))

    def refined(self, view: View, model: Model) -> View:
        """Returns a training view with its current camera.

        A test view's camera is aligned too, if most training cameras were refined.
        """
        if (index := self._indices.get(view.name)) is not None:
            return replace(view, refined=self.cameras[index]) if index in self.findings.corrections else view
        if not self._are_most(self.findings.corrections):
            return view
        view, setting = self.with_lens(view), (self._width, self._background, self._calibration.distance)
        with suppress(UserError):  # the scoring tells the user of a photo that cannot be read
            view = replace(view, refined=aligned_camera(view, model, self._photos.backend, *setting))
        return view

    def with_lens(self, view: View) -> View:
        """A test photo with the focal length that the training photos of its size have come to."""
        camera, correction = fitted_camera(view, self._width), np.zeros(PARAMETERS)
        correction[ZOOM] = self._lens_zooms.get((camera.width, camera.height), 0)
        return replace(view, refined=corrected(camera, correction, 1)) if correction.any() else view

    def notes(self) -> list[str]:
        """What was found, for the user."""
        found, total = self.findings, len(self._views)
        texts = (
            (found.corrections, "had cameras that did not fit, which were refined"),
            (found.sharp_widths, "are blurred, and shaped only the coarse forms"),
            (found.transients, "show passers-by or other things that the rest do not, which were left out"),
        )
        return [f"{len(photos)} of {total} photos {text}." for photos, text in texts if photos]

    def has_started_anew(self) -> None:
        self.findings = replace(self.findings, new_start="never")

    def sits_out(self, index: int, downscale: float) -> bool:
        """Whether to skip a photo: it is blurred, the steps are now finer than it is, and a sharp photo shows
        much the same.
        """
        found = self.findings
        return index in found.spare and found.sharp_widths[index] < self.cameras[index].width / downscale

    def amended(self, index: int, photo: Photo) -> Photo:
        """Returns the photo with its transients masked out, and shrunk to the size at which it is sharp."""
        backend, width = self._photos.backend, photo.size[1]
        photo = shrunk(backend, photo, max(1, width / self.findings.sharp_widths.get(index, width)))
        if index in self._masks:
            photo = photo._replace(mask=narrowed(backend, photo.mask, photo.colors, self._masks[index]))
        return photo

    def is_due(self, step: int) -> bool:
        """Whether a review is due after that step."""
        recipe, last, count = self._recipe, self.findings.last_review, len(self._photos)
        is_wanted = recipe.refine_cameras or recipe.find_blur or recipe.find_transients
        if not is_wanted or count < LEAST_PHOTOS or step == recipe.steps:
            return False
        if last < 0:
            least, most = (share * recipe.steps for share in FIRST_SHARES)
            return step >= max(min(max(FIRST_EPOCHS * count, least), most), count)
        if step > LAST_SHARE * recipe.steps:
            return False
        if self.findings.corrections:  # the cameras and the splats improve each other in turns
            return step >= last + max(count, INTERVAL_SHARE * recipe.steps)
        if self.findings.has_faults:
            return step >= min(2 * last, last + SPOT_SHARE * recipe.steps)
        return last < SPOT_SHARE * recipe.steps <= step

    def review(self, model: Model, step: int, downscale: float) -> None:
        """`downscale` is that of the steps before."""
        comparer = Comparer(self._photos.backend, model, self._background, downscale)
        findings, everything = self.findings, range(len(self._photos))
        is_spot_check = findings.last_review >= 0 and not findings.has_faults
        if not is_spot_check or self._found(comparer, sample(everything, SPOT_PHOTOS)).has_faults:
            findings = self._found(comparer, everything)
        new_start: NewStart = "due" if self.findings.new_start == "planned" else "never"
        if self.findings.new_start == "possible" and self._are_most(findings.corrections):
            new_start = "planned" if step <= LATEST_START * self._recipe.steps else "never"
        self._take(replace(findings, last_review=step, new_start=new_start))

    def _are_most(self, photos: Sized) -> bool:
        return 2 * len(photos) > len(self._photos)

    def _found(self, comparer: Comparer, indices: Sequence[int]) -> Findings:
        recipe = self._recipe
        looks = {index: look for index in indices if (look := self._look(comparer, index))}
        if len(looks) < 2:
            return self.findings
        nearest = nearest_photos({index: self.cameras[index] for index in looks}, self._calibration.distance)
        blurred = _sharp_widths(looks) if recipe.find_blur else {}
        return Findings(
            corrections=self._corrections(looks) if recipe.refine_cameras else self.findings.corrections,
            sharp_widths=blurred,
            spare=tuple(index for index in blurred if set(nearest[index][:BESIDE]) - blurred.keys()),
            transients=self._transients(looks, nearest) if recipe.find_transients else {},
        )

    def _look(self, comparer: Comparer, index: int) -> _Look | None:
        """Compares one photo with the splats.

        Returns None if it cannot be read, which the sampler reports to the user.
        """
        try:
            photo = self._photos[index]
        except (OutOfMemory, DeviceFailure):
            raise
        except UserError:
            return None
        known = self.findings.transients.get(index)
        alignment = align(
            comparer.against(photo, self._calibration.gains(index)),
            self._given[index],
            self._calibration.distance,
            self.findings.corrections.get(index),
            ignored=None if known is None else known > 0,
            most_looks=MOST_LOOKS if self._recipe.refine_cameras else 1,
        )
        comparison = alignment.comparison
        sighting = sighting_of(alignment.slides, alignment.correction, self._calibration.distance)
        return _Look(sighting, blur.detail_of(comparison, alignment.counts), Difference.of(comparison))

    def _corrections(self, looks: dict[int, _Look]) -> dict[int, NDArray[np.floating]]:
        sightings, before = [look.sighting for look in looks.values()], self.findings.corrections
        own, lens, significance, lens_significance = adjust(
            [self._given[index] for index in looks], sightings
        )
        slides = np.array([each.slides.length(one) for each, one in zip(sightings, own, strict=True)])
        is_common = np.median(slides) > COMMON_SLIDE and np.median(significance) > SIGNIFICANT
        is_wide = np.median([each.slides.spread() for each in sightings]) > LEAST_SPREAD
        lens *= (np.abs(lens) > LEAST_ZOOM) & is_wide & (lens_significance > SIGNIFICANT_ZOOM)
        is_common |= lens.any() or self._are_most(before)
        corrections = own + lens
        is_wrong = is_common | (slides > LONE_SLIDE) & (significance > SIGNIFICANT)
        return before | {
            index: correction
            for index, correction, wrong in zip(looks, corrections, is_wrong, strict=True)
            if wrong or index in before
        }

    def _transients(
        self, looks: dict[int, _Look], nearest: dict[int, list[int]]
    ) -> dict[int, NDArray[np.int8]]:
        side = LATER_SIDE if self.findings.transients else FIRST_SIDE
        found = {
            index: find_transients(
                look.difference, [looks[other].difference for other in nearest[index]], side
            )
            for index, look in looks.items()
        }
        return {index: cells.astype(np.int8) for index, cells in found.items() if cells.any()}

    def _take(self, findings: Findings) -> None:
        backend, self.findings, self.cameras = self._photos.backend, findings, list(self._given)
        for index, correction in findings.corrections.items():
            self.cameras[index] = corrected(self.cameras[index], correction, self._calibration.distance)
        zooms: dict[tuple[int, int], list[float]] = {}
        for given, refined in zip(self._given, self.cameras, strict=True):
            zooms.setdefault((given.width, given.height), []).append(np.log(refined.fx / given.fx))
        self._lens_zooms = {size: np.median(each) for size, each in zooms.items()}
        self._masks = {
            index: backend.array(np.where(cells, 0, 255), np.uint8)
            for index, cells in findings.transients.items()
        }


def _sharp_widths(looks: dict[int, _Look]) -> dict[int, int]:
    shares = blur.sharpness([look.detail for look in looks.values()])
    return {
        index: max(LEAST_WIDTH, round(share * look.difference.camera.width))
        for (index, look), share in zip(looks.items(), shares, strict=True)
        if share < 1
    }

"""Deciding whether poses fit their photos, and which convention makes them fit if they do not.

Only evidence counts: a capture whose photos are too plain, too small or too few to match is taken as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.progress import SILENT, Observer
from ..capture import Capture, View
from ..reader import read_capture
from .conventions import OPENGL_AXES, SAME_AXES, Convention, StoredPoses, read_as, right_handed
from .geometry import Evidence
from .points import LEAST_POINTS, PointCheck, share_in_view

LEAST_SIDE = 100  # pixels; smaller photos have too few features to be worth the time
GROUPS = (3, 6)  # groups of photos to compare: at first, and then if any doubt is left
LEAST_PAIRS, AMPLE_PAIRS = 3, 8
# Errors are shares of a photo's long side. Well solved poses have about 0.001, poses that are off by half
# a degree have 0.01, and those of another capture have 0.03 or more.
EXACT, INEXACT, WRONG = 0.004, 0.007, 0.025
CLEARLY_BETTER, AS_GOOD = 3, 1.3  # ratios of errors
MOST_CANDIDATES = 8
FACTORS = 2 ** np.linspace(-3, 3, 61)  # by which the focal length may be wrong
GROSS_FOCAL_ERROR = 0.35  # as a power of two
UNKNOWN_CAUSE = "They may belong to other photos, or the photos were renamed, cropped or turned since."
NEGATED_AXES = "-x-y-z"


@dataclass(frozen=True)
class PoseCheck:
    correction: Convention | None = None
    note: str = ""  # what was corrected, or how inexact the poses are
    problem: str = ""  # why the capture cannot train to a right picture

    def applied(self, capture: Capture) -> Capture:
        """The corrected capture, with the findings among its notes."""
        notes = (*capture.notes, *filter(None, (self.note, self.problem)))
        return replace(read_as(capture, self.correction), notes=notes)


def read_checked_capture(
    path: Path, photos: Path | None, observer: Observer, *, check: bool = True
) -> Capture:
    """The capture as a training would take it. Poses that a training would refuse only get a note."""
    capture = read_capture(path, photos)
    return check_poses(capture, observer).applied(capture) if check else capture


def check_poses(capture: Capture, observer: Observer = SILENT) -> PoseCheck:
    views = [view for view in capture.views if view.photo]
    views = [view for view in views if max(view.camera.width, view.camera.height) >= LEAST_SIDE]
    # A transforms.json can be trained on where pycolmap has no build.
    if len(views) < LEAST_PAIRS or not find_spec("pycolmap"):
        return _judged_by_points(capture)
    from .matches import Matcher, sample_photos

    matcher, comparison = Matcher(views, observer), None
    observer.status("Checking the poses against the photos")
    for groups in GROUPS:
        if len(pairs := matcher.pairs(sample_photos(views, groups))) >= LEAST_PAIRS:
            comparison = _Comparison(capture, views, Evidence.of(pairs))
            if len(pairs) >= AMPLE_PAIRS and comparison.is_plainly_right():
                return PoseCheck()
    return comparison.judged() if comparison else _judged_by_points(capture)


class _Comparison:
    def __init__(self, capture: Capture, views: Sequence[View], evidence: Evidence) -> None:
        self._capture, self._views, self._evidence = capture, views, evidence
        self._poses = self._poses_shifted(0)
        self._points = capture.points + capture.origin
        self._width = max(capture.views[0].camera.width, capture.views[0].camera.height)
        self._errors = self._errors_as(Convention())

    def is_plainly_right(self) -> bool:
        is_exact = np.quantile(self._errors, 0.75) < EXACT and not self._is_mirrored(Convention())
        return bool(is_exact) and self._point_check(Convention()).fits(SAME_AXES)

    def judged(self) -> PoseCheck:
        if self.is_plainly_right():
            return PoseCheck()
        errors = {each: self._errors_as(each) for each in self._poses.conventions()}
        best = min(errors, key=lambda each: _typical(errors[each]))
        if not self._is_clearly_better(errors[best]):
            best = Convention()
        error = float(np.median(errors[best]))
        if error > INEXACT and best == Convention():
            misfit, cause = self._misfit(error), self._cause()
            # Repeated patterns give some pairs false matches, but wrong poses leave hardly any pair exact.
            if cause or (error > WRONG and np.mean(self._errors < EXACT) < 0.2):
                return PoseCheck(
                    problem=f"The poses do not fit the photos: {misfit}. {cause or UNKNOWN_CAUSE}"
                )
            return PoseCheck(note=f"The poses are inexact, which blurs the splats: {misfit}.")
        # Where the cameras move along a line or a circle, several conventions fit the photos equally well.
        equals = [each for each in errors if _typical(errors[each]) <= AS_GOOD * _typical(errors[best])]
        equals.sort(key=lambda each: len(self._mistakes(each)))
        return self._corrected(self._with_points(equals[:MOST_CANDIDATES]))

    def _is_clearly_better(self, errors: NDArray[np.float64]) -> bool:
        """Tells whether these errors clearly beat the file's own.

        Of hundreds of conventions, one may fit a few pairs by chance, but not exactly.
        """
        wins = self._errors > np.maximum(CLEARLY_BETTER * errors, EXACT)
        losses = errors > np.maximum(CLEARLY_BETTER * self._errors, EXACT)
        allowed = WRONG / 2 if len(errors) >= AMPLE_PAIRS else EXACT
        return bool(wins.mean() >= 0.5 and losses.mean() <= 0.1 and np.median(errors) < allowed)

    def _with_points(self, candidates: list[Convention]) -> Convention:
        """The first convention under which the points fit too, or else the first with its points mended."""
        candidates = [replace(each, point_axes=self._usual_point_axes(each)) for each in candidates]
        for each in candidates:
            if self._point_check(each).fits(self._usual_point_axes(each)):
                return each
        first = candidates[0]
        return replace(first, point_axes=self._point_check(first).best_axes(self._usual_point_axes(first)))

    def _corrected(self, convention: Convention) -> PoseCheck:
        mistakes, notes = self._mistakes(convention), []
        if convention.point_axes not in {self._usual_point_axes(convention), None}:
            mistakes.append("its points in other axes than its cameras")
        if mistakes:
            notes.append(
                f"The photos show that the capture has {', and '.join(mistakes)}. That was corrected."
            )
        if convention.point_axes is None:
            notes.append("The capture's points were left out, since they do not lie on what the photos show.")
        return PoseCheck(convention, " ".join(notes)) if notes else PoseCheck()

    def _mistakes(self, convention: Convention) -> list[str]:
        return self._poses.mistakes(convention) + ["a mirrored world"] * self._is_mirrored(convention)

    def _misfit(self, error: float) -> str:
        return (
            f"in {len(self._errors)} pairs of photos, details typically lie {error * self._width:.0f} pixels "
            "from where the poses put them"
        )

    def _cause(self) -> str:
        """Names a wrong focal length or shifted photo names, if undoing that makes the photos fit."""
        evidence, poses = self._evidence, self._poses.read_as(Convention())
        by_factor = {factor: evidence.with_focal_length_scaled(factor).errors(*poses) for factor in FACTORS}
        factor = min(by_factor, key=lambda each: _typical(by_factor[each]))
        if self._is_clearly_better(by_factor[factor]) and abs(np.log2(factor)) > GROSS_FOCAL_ERROR:
            return f"The focal length should be about {factor:.2g} times what the capture says."
        for shift in (1, -1, 2, -2):
            if self._is_clearly_better(evidence.errors(*self._poses_shifted(shift).read_as(Convention()))):
                return "Each photo has the pose of a neighbour, as when the frames were numbered anew."
        return ""

    def _poses_shifted(self, shift: int) -> StoredPoses:
        views = [self._views[(index + shift) % len(self._views)] for index in self._evidence.photos]
        return StoredPoses.of(self._capture, views)

    def _errors_as(self, convention: Convention) -> NDArray[np.float64]:
        return self._evidence.errors(*self._poses.read_as(convention))

    def _is_mirrored(self, convention: Convention) -> bool:
        return bool(np.linalg.det(self._poses.read_as(convention)[0]).mean() < 0)

    def _usual_point_axes(self, convention: Convention) -> str:
        return NEGATED_AXES if self._is_mirrored(convention) else SAME_AXES

    def _point_check(self, convention: Convention) -> PointCheck:
        poses = right_handed(*self._poses.read_as(convention))
        return PointCheck(self._points, *self._evidence.triangulate(*poses))


def _typical(errors: NDArray[np.float64]) -> float:
    """A geometric mean, which neither a few false pairs nor a few perfect ones decide."""
    return float(np.exp(np.log(errors + EXACT / 10).mean()))


def _judged_by_points(capture: Capture) -> PoseCheck:
    """Checks the poses without photos.

    If every camera faces away from the points, it tries the other camera axes.
    """
    cameras = [view.camera for view in capture.views]
    if len(cameras) < LEAST_PAIRS or len(capture.points) < LEAST_POINTS:
        return PoseCheck()
    if share_in_view(cameras, capture.points) > 0:
        return PoseCheck()
    flipped = read_as(capture, correction := Convention(OPENGL_AXES))
    if share_in_view([view.camera for view in flipped.views], flipped.points) < 0.5:
        return PoseCheck()
    (mistake,) = StoredPoses.of(capture, capture.views[:1]).mistakes(correction)
    return PoseCheck(correction, f"The points show that the capture has {mistake}. That was corrected.")

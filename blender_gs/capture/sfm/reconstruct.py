"""From photos and videos to a COLMAP capture."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pycolmap

from ...core.errors import UserError
from ...core.progress import SILENT, Observer
from ..capture import listed
from ..finder import OVERVIEW, Finder
from . import delivery, lenses, matching, staging
from .advice import STEP_SIDEWAYS, advice
from .descriptors import Matches
from .features import Features, Keypoints
from .fixtures import find_fixtures
from .links import moving_matches
from .overview import is_overview
from .shot import Shot
from .solver import Solution, solve
from .sources import Sources, gather
from .verdict import Reason
from .workspace import workspace

NOT_PLACED = "not_placed.txt"
LEAST_PHOTOS = 3
MOST_PHOTOS = 20_000
FEW = 0.8  # of the photos placed
NO_PARALLAX = 2.0  # pixels, in the widest pairs


@dataclass(frozen=True)
class Outcome:
    images: int
    placed: int
    points: int
    error_pixels: float  # the mean distance of a point's projection from where it was seen
    seconds: float
    left_out: dict[str, str]  # the reason for each photo that was not placed


def reconstruct(paths: Sequence[Path], output: Path, observer: Observer = SILENT) -> Outcome:
    """Writes `output`'s images and sparse/0. An error leaves it as it was; after a stop it can go on."""
    started, output = time.perf_counter(), output.absolute()
    sources = gather(paths)
    copy = not _lie_in(sources, output / "images")
    for name in ("sparse", *(("images",) if copy else ())):
        if (output / name).is_file() or any((output / name).glob("*")):
            raise UserError(f"{output / name} exists already. Choose a new folder for the capture.")
    _check_count(len(sources.photos), paths, can_grow=bool(sources.videos))
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL  # it would write each step to the terminal
    photos = staging.list_photos(sources)
    inputs = [
        *sources.videos.values(),
        *(file for shot in photos for file in (shot.photo, shot.mask) if file),
    ]
    with workspace(output, inputs) as space:
        shots = [*photos, *staging.choose_frames(sources, space, observer)]
        _check_count(len(shots), paths, can_grow=False)
        shots = staging.stage(shots, space, observer, copy=copy)
        fixtures = find_fixtures(shots, space, observer)
        (features := Features(shots, fixtures, space)).find(observer)
        matches = matching.match(shots, features, space, observer)
        keypoints = list(map(features.keypoints, range(len(shots))))
        matches = moving_matches(matches, keypoints)
        shots = matching.mark_shuffled(shots, matches)
        solution = _solve(shots, keypoints, matches, observer)
        observer.status("Writing the capture")
        model = solution.model
        for index in solution.verdict.left_out:
            if model.image(index + 1).has_pose:
                model.deregister_frame(index + 1)
        delivery.color_points(model, keypoints)
        delivery.write_overview(model, shots, delivery.orient(model, shots, observer), space)
        if masked := delivery.write_masks(model, shots, fixtures, space, copy=copy):
            observer.note(
                f"What stays fixed in the frame is masked in {masked} photos: see {output / 'masks'}."
            )
        reasons = sorted(solution.verdict.left_out.items())
        if left_out := {shots[index].name: reason.value for index, reason in reasons}:
            lines = (f"{name}: {reason}\n" for name, reason in left_out.items())
            (space.capture / NOT_PLACED).write_text("".join(lines), "utf-8", "replace")
        model = delivery.write_model(model, shots, space.capture / "sparse" / "0", copy=copy)
        _remove_old_reports(output)
    error, seconds = model.compute_mean_reprojection_error(), time.perf_counter() - started
    return Outcome(len(shots), model.num_reg_images(), model.num_points3D(), error, seconds, left_out)


def _solve(
    shots: Sequence[Shot],
    keypoints: Sequence[Keypoints],
    matches: Mapping[matching.Pair, Matches],
    observer: Observer,
) -> Solution:
    cameras = lenses.first_cameras(shots, matches, keypoints, observer)
    parallax = lenses.parallax(matches, keypoints, cameras)
    turns_only = f"None of the {len(shots)} photos was placed. {STEP_SIDEWAYS}"
    if np.sort(parallax)[len(parallax) * 9 // 10] < NO_PARALLAX:
        raise UserError(turns_only)
    solution = solve(shots, keypoints, matches, cameras, observer)
    placed = len(solution.verdict.sound) if solution else 0
    if placed < len(shots) / 2 and np.median(parallax) < NO_PARALLAX:  # a moving thing gave the only parallax
        raise UserError(turns_only)
    shortfall = (
        f"Only {placed} of {len(shots)} photos were placed. {advice(keypoints, float(np.median(parallax)))}"
    )
    if solution is None or placed < LEAST_PHOTOS:
        raise UserError(shortfall)
    if placed < FEW * len(shots):
        observer.note(shortfall)
    _report(solution, shots, observer)
    return solution


def _report(solution: Solution, shots: Sequence[Shot], observer: Observer) -> None:
    verdict = solution.verdict
    for reason in Reason:
        if names := [shots[index].name for index, why in sorted(verdict.left_out.items()) if why == reason]:
            observer.note(f"Not placed, since {reason.value}: {listed(names)}")
    if verdict.jumps:
        names = [shots[index].name for index in verdict.jumps]
        observer.note(f"The camera jumps, as at a cut, before {listed(names)}")
    if len(verdict.doubtful) > 0.03 * len(verdict.sound):
        names = [shots[index].name for index in verdict.doubtful]
        observer.note(
            f"Many matches do not fit the path at {listed(names)}. Something moves there, or the path is "
            "bent. Check it in the picture of the path, and mask what moves."
        )
    cameras = [solution.model.image(index + 1).camera for index in verdict.sound]
    if not (
        solution.freedom.focal or all(each.is_spherical() or each.has_prior_focal_length for each in cameras)
    ):
        observer.note(
            "The camera hardly turns, so the footage does not show its focal length, and a likely one was "
            "taken. The scene may be somewhat too deep or too shallow. Look left and right as you walk."
        )


def _remove_old_reports(output: Path) -> None:
    """A user who deletes the model to solve again leaves these, and the delivery replaces no file."""
    (output / NOT_PLACED).unlink(missing_ok=True)
    if is_overview(output / OVERVIEW):
        (output / OVERVIEW).unlink()


def _lie_in(sources: Sources, images: Path) -> bool:
    """Whether the photos are the capture's own already."""
    finder = Finder()
    pairs = ((finder.file(images, name), path) for name, path in sources.photos.items())
    return not sources.videos and all(own and own.samefile(path) for own, path in pairs)


def _check_count(count: int, paths: Sequence[Path], *, can_grow: bool) -> None:
    source = listed([str(path) for path in paths], 3)
    if count > MOST_PHOTOS:
        raise UserError(
            f"{source} has {count:,} photos, and {MOST_PHOTOS:,} is the most. Choose one scene's."
        )
    if count < LEAST_PHOTOS and not can_grow:
        raise UserError(
            f"{source} gives {count} distinct pictures, and a scene takes at least {LEAST_PHOTOS}. "
            "Walk round the subject, and choose the whole folder or video."
        )

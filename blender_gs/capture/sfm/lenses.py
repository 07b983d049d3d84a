"""A first guess at each camera's lens, from what its file says and how well its matches fit."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pycolmap
from scipy.optimize import minimize

from ...core.progress import Observer
from ..capture import sample
from ..lens import PANORAMA
from ..photo_file import opened, shrunk
from .descriptors import Matches
from .features import Keypoints
from .links import Array, best_turn, epipolar_errors, matched_places, relative_pose, spread_sample
from .matching import GOOD, NEIGHBOURS, Pair
from .parallel import in_parallel
from .shot import Shot

PLAIN, FISHEYE = "SIMPLE_RADIAL", "RADIAL_FISHEYE"
# Focal lengths are in long sides. The usual one is a phone's, and not far from a kit lens.
USUAL_FOCAL = 0.8
FOCALS = {PLAIN: (0.38, 0.48, 0.6, 1.0, 1.3, 1.8, 2.6), FISHEYE: (0.3, 0.38, 0.46, 0.55, 0.68)}
PLAUSIBLE_FOCALS = (0.22, 12)
MOST_PINCUSHION = 1.12  # of a corner's distance from the middle
WITNESSES = 20  # image pairs that each lens is tried on
# The share of the likeliest lens's error that another must get under, since some motions fit every lens.
CLEARLY_BETTER = 0.9


def first_cameras(
    shots: Sequence[Shot], matches: Mapping[Pair, Matches], keypoints: Sequence[Keypoints], observer: Observer
) -> list[Any]:
    """Each shot's pycolmap camera, on its working copy. Shots of one camera get the same object."""
    own_pairs: dict[object, list[Pair]] = {shot.camera: [] for shot in shots}
    for pair, each in matches.items():
        if each.clear >= GOOD and shots[pair[0]].camera == shots[pair[1]].camera:
            own_pairs[shots[pair[0]].camera].append(pair)
    cameras: dict[object, Any] = {}
    for shot in shots:
        if shot.camera not in cameras:
            # Other pairs than neighbours may be mere lookalikes.
            steps = [pair for pair in own_pairs[shot.camera] if pair[1] - pair[0] <= NEIGHBOURS]
            pairs = steps if len(steps) >= WITNESSES else own_pairs[shot.camera]
            places = [_clear_places(pair, matches[pair], keypoints) for pair in sample(pairs, 200)]
            own = sample([each for each in shots if each.camera == shot.camera], 5)
            is_panorama = shot.may_be_panorama and sum(map(_wraps, own)) > 0.7 * len(own)
            cameras[shot.camera] = _best_fitting(list(_candidates(shot, is_panorama)), places, observer)
            cameras[shot.camera].camera_id = len(cameras)
    return [cameras[shot.camera] for shot in shots]


def parallax(
    matches: Mapping[Pair, Matches], keypoints: Sequence[Keypoints], cameras: Sequence[Any]
) -> Array:
    """The pixels by which each of some pairs misses a mere turn, through the lens that suits a turn best.

    A wrong lens makes a turn on the spot look like a walk, so the lens is sought anew for this.
    """
    pairs = [pair for pair in matches if matches[pair].clear >= GOOD and cameras[pair[0]] is cameras[pair[1]]]
    if not pairs or len({id(camera) for camera in cameras}) > 1:
        return np.array([np.inf])
    spread = (np.array(_clear_places(pair, matches[pair], keypoints)) for pair in sample(pairs, 60))
    places = np.array([each[:, np.linspace(0, each.shape[1] - 1, 40, dtype=int)] for each in spread])
    camera = copy(cameras[0])

    def misses(params: Array) -> Array:
        camera.params = params
        rays = np.nan_to_num(camera.cam_ray_from_img(places.reshape(-1, 2))).reshape(-1, 2, 40, 3)
        weights = np.ones((len(rays), 40, 1))
        for _ in range(4):
            turns = best_turn(rays[:, 0] * weights, rays[:, 1])[0]
            angles = np.linalg.norm(rays[:, 0] @ turns.mT - rays[:, 1], axis=2, keepdims=True)
            weights = 1 / (angles + np.median(angles, axis=1, keepdims=True) + 1e-9) ** 2
        offsets = (
            camera.img_from_cam((rays[:, 0] @ turns.mT).reshape(-1, 3)).reshape(-1, 40, 2) - places[:, 1]
        )
        return np.asarray(np.median(np.nan_to_num(np.linalg.norm(offsets, axis=2), nan=1000), axis=1))

    first = np.array(camera.params)
    if camera.is_spherical():
        return misses(first)

    def through(lens: Array) -> Array:
        return misses(np.array([first[0] * np.exp(lens[0]), *first[1:3], lens[1], *first[4:]]))

    # Through a very long lens, any step along a flat wall or above flat ground looks like a turn.
    longest = max(2 * max(camera.width, camera.height), 1.1 * first[0] * camera.has_prior_focal_length)
    bounds = [
        (np.log(0.1 * longest / first[0]).clip(max=-0.2), np.log(longest / first[0]).clip(0)),
        (-0.4, 0.4),
    ]
    options = {"initial_simplex": [(0, 0), (-0.2, 0), (0, -0.1)], "xatol": 0.003, "fatol": 0.01, "maxfev": 80}
    best = minimize(
        lambda lens: np.log(through(lens) + 0.1).mean(),
        (0, 0),
        method="Nelder-Mead",
        bounds=bounds,
        options=options,
    )
    return through(best.x)


def is_plausible(camera: Any) -> bool:
    """Whether it could be a real lens: of a usual length, round, near the middle, and not folded back."""
    if camera.is_spherical():
        return True
    size = np.array([camera.width, camera.height])
    centre = np.array([camera.principal_point_x, camera.principal_point_y])
    rays = camera.cam_ray_from_img(centre + np.linspace(0, 0.95, 12)[:, None] * size / 2)
    focal = camera.mean_focal_length()
    # A solver that has lost the focal length makes up for it by stretching the rim, as no lens does.
    stretch = np.hypot(*(0.95 * size / 2)) / focal * rays[-1, 2] / np.hypot(*rays[-1, :2])
    return bool(
        PLAUSIBLE_FOCALS[0] < focal / size.max() < PLAUSIBLE_FOCALS[1]
        and not stretch > MOST_PINCUSHION
        and abs(camera.focal_length_x / camera.focal_length_y - 1) < 0.04
        and np.abs(centre / size - 0.5).max() < 0.15
        and (camera.is_perspective_fisheye() or (np.diff(rays[:, 2]) < 0).all())
    )


def as_model(camera: Any, model: str) -> Any:
    """The camera of another of pycolmap's models that bends rays most nearly as this one does."""
    other = pycolmap.Camera.create_from_model_name(
        camera.camera_id, model, camera.mean_focal_length(), camera.width, camera.height
    )
    other.has_prior_focal_length = camera.has_prior_focal_length
    other.principal_point_x, other.principal_point_y = camera.principal_point_x, camera.principal_point_y
    centre = np.array([camera.principal_point_x, camera.principal_point_y])
    places = centre * (1 + np.linspace(0.05, 0.9, 20)[:, None])
    plain = (
        np.hypot(*(other.img_from_cam(camera.cam_ray_from_img(places)) - centre).T)
        / other.mean_focal_length()
    )
    wanted = np.hypot(*(places - centre).T) / other.mean_focal_length()
    params, terms, known = np.array(other.params), other.extra_params_idxs()[:2], np.isfinite(plain)
    powers = plain[known, None] ** (3, 5)[: len(terms)]
    params[terms] = np.linalg.lstsq(powers, (wanted - plain)[known])[0]
    other.params = params
    return other


def bend_between(before: Any, after: Any) -> float:
    """The most, in degrees, that the two cameras differ about where a pixel looks."""
    places = np.linspace(0.5, 0.9, 5)[:, None] * (before.width, before.height)
    cosines = (before.cam_ray_from_img(places) * after.cam_ray_from_img(places)).sum(axis=1)
    return float(np.degrees(np.arccos(np.nan_to_num(cosines).min().clip(-1, 1))))


def _clear_places(pair: Pair, matches: Matches, keypoints: Sequence[Keypoints]) -> tuple[Array, Array]:
    first, second = matched_places(pair, matches.rows[: matches.clear], keypoints)
    some = spread_sample(first)[:120]
    return first[some], second[some]


def _wraps(shot: Shot) -> bool:
    """Whether its right edge runs on into its left, as only a 360-degree picture's does."""
    with opened(shot.photo) as image:
        grey = np.asarray(shrunk(image, (512, 256)).split()[1], np.float32)
    seam, far = (np.abs(grey - np.roll(grey, shift, axis=1)) for shift in (1, 256))
    return bool(seam[:, 0].mean() < min(3 * seam[:, [1, -1]].mean() + 1, 0.5 * far.mean()))


def _candidates(shot: Shot, is_panorama: bool) -> Iterator[Any]:
    """The likeliest first."""
    stated, side = shot.stated_focal(), max(shot.working_size)
    lenses = [(PLAIN, stated or USUAL_FOCAL * side), *[(PANORAMA, 0.0)] * shot.may_be_panorama]
    # Only a wide lens can be a fisheye, and what those state is seldom their focal length.
    if not stated or stated < 0.7 * side:
        lenses += [(model, focal * side) for model, focals in FOCALS.items() for focal in focals]
    for model, focal in [(PANORAMA, 0.0)] if is_panorama else lenses:
        camera = pycolmap.Camera.create_from_model_name(1, model, focal, *shot.working_size)
        camera.has_prior_focal_length = focal == stated
        yield camera


def _best_fitting(cameras: list[Any], places: list[tuple[Array, Array]], observer: Observer) -> Any:
    if len(cameras) == 1 or len(places) < 2:
        return cameras[0]
    # A lens shows in the pairs whose many matches move far across it.
    places.sort(key=lambda pair: -len(pair[0]) * np.median(np.hypot(*(pair[0] - pair[1]).T)))
    witnesses = sample(places[: max(WITNESSES, len(places) // 2)], WITNESSES)

    def misfits(camera: Any) -> list[float]:
        poses = (relative_pose((camera, camera), pair, 40) for pair in witnesses)
        errors = (
            epipolar_errors((camera, camera), pair, *pose) if pose else np.inf
            for pair, pose in zip(witnesses, poses, strict=True)
        )
        return [float(np.mean(np.log1p(np.minimum(each, 6) ** 2 / 0.25))) for each in errors]

    table = np.array(in_parallel(misfits, cameras, "Trying lenses", observer))
    # Each pair has one vote, and RANSAC's bad luck with one must not decide.
    scores = np.log(table / table.min(axis=0).clip(1e-6) + 1e-6).clip(0, 1).mean(axis=1)
    return cameras[scores.argmin() if scores.min() < scores[0] + np.log(CLEARLY_BETTER) else 0]

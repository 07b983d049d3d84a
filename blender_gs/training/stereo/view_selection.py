"""Which photos to find depth for, which to match each against, and over what depths."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...capture.capture import sample
from ...core.camera import Camera

SOURCE_VIEWS = 4
BEST_ANGLE = np.radians(7)  # between two lines of sight: less is imprecise, and more looks too different
ANGLE_SPREAD = 0.7  # the spread around that angle, in its logarithm
LEAST_FITNESS = 1e-3
SAMPLED_POINTS, POINTS_PER_PHOTO = 20_000, 100  # whichever is more
NEAREST = 12  # times the median inverse depth; nearer points are strays, and would thin the sweep out
FARTHEST = 0.03  # of the median inverse depth: the sweep reaches this far even if no sparse point does
NEAR_GAIN = 2  # how many times nearer a second sweep must look, to be worth its time
CLOSEST = 50  # and the most times nearer than the median depth that it may look
LARGEST_SHIFT = 0.5  # of a point between two views, as a share of the frame
LEAST_POINTS = 30  # the sparse points that a photo must show for them to tell its depth range


class Sweep(NamedTuple):
    sources: list[int]  # the photos that the reference is compared with
    inverse_depths: tuple[float, float]  # the least and the greatest to try


class Match(NamedTuple):
    reference: int  # the photo that gets a depth map
    sweep: Sweep
    # Photos far enough apart to measure a skyline have nothing in common of a railing at arm's length.
    # So where others were taken much closer together, a second sweep with those looks for near things.
    near_sweep: Sweep | None = None
    near_from: float = 0.0  # the inverse depth from which its matches are taken


def plan_matches(
    cameras: Sequence[Camera],
    points: NDArray[np.float32],
    distance: float,
    count: int,
    among: Sequence[int] | None = None,
) -> list[Match]:
    """Plans at most `count` depth maps, for photos whose indices are in `among`.

    `distance` is the depth assumed for a photo that shows no points.
    """
    poses = np.array([camera.camera_to_world for camera in cameras])
    projections = np.array([to_frame(camera) for camera in cameras])
    points = sampled(points, len(cameras))
    among = list(range(len(cameras)) if among is None else among)
    places = np.hstack([poses[among, :3, 3] / distance, poses[among, :3, 2]])
    matches = []
    for reference in (among[index] for index in _spread(places, count)):
        least, middle, greatest = _inverse_depths(projections[reference], points, distance)
        sources, nearest = _sources(reference, poses, projections, 1 / middle)
        if not sources:
            continue
        # Near things often have no sparse points, so the sweep goes on for as long as the views overlap.
        greatest = max(greatest, min(nearest, NEAREST * middle))
        near_from = min(greatest, nearest) / NEAR_GAIN  # the first sweep misses much from here on
        gaps = np.sort(np.linalg.norm(poses[:, :3, 3] - poses[reference, :3, 3], axis=1))
        # The depth that the closest photos suit best. It needs a limit for those taken from one spot.
        depth = max(gaps[: SOURCE_VIEWS + 1][-1] / BEST_ANGLE, 1 / (CLOSEST * middle))
        near_sources, nearest = _sources(reference, poses, projections, depth)
        is_worth_it = depth * middle < 1 / NEAR_GAIN and nearest > NEAR_GAIN**2 * near_from
        near_sweep = Sweep(near_sources, (least, nearest)) if is_worth_it else None
        matches.append(Match(reference, Sweep(sources, (least, greatest)), near_sweep, near_from))
    return sorted(matches)  # neighbours by name tend to share their sources


def _sources(
    reference: int, poses: NDArray[np.float64], projections: NDArray[np.float64], depth: float
) -> tuple[list[int], float]:
    """The best photos to measure that depth with, and the greatest inverse depth at which they overlap."""
    fitness = _fitness(reference, poses, projections, depth)
    sources = [int(index) for index in np.argsort(-fitness)[:SOURCE_VIEWS] if fitness[index] > LEAST_FITNESS]
    return sources, LARGEST_SHIFT / _parallax(
        projections[reference], projections[sources]
    ) if sources else 0.0


def to_frame(camera: Camera) -> NDArray[np.float64]:
    """Takes a world point to depth times (x, y, 1), where x and y run from -1 to 1 across the frame."""
    matrix = np.eye(4)
    matrix[0, [0, 2]] = 2 * camera.fx / camera.width, 2 * camera.cx / camera.width - 1
    matrix[1, [1, 2]] = 2 * camera.fy / camera.height, 2 * camera.cy / camera.height - 1
    matrix @= camera.world_to_camera
    return matrix


def _spread(places: NDArray[np.float64], count: int) -> list[int]:
    """Farthest point sampling: each next place is the one farthest from those already chosen."""
    chosen, gaps = [], np.full(len(places), np.inf)
    for _ in range(min(count, len(places))):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
        gaps[chosen[-1]] = -1
    return chosen


def is_in_frame(projected: NDArray[np.float64]) -> NDArray[np.bool_]:
    inside: NDArray[np.bool_] = np.maximum(abs(projected[..., 0]), abs(projected[..., 1])) < projected[..., 2]
    return inside


def sampled(points: NDArray[np.float32], photos: int) -> NDArray[np.float32]:
    return sample(points, max(SAMPLED_POINTS, POINTS_PER_PHOTO * photos))


def depths_in_frame(projection: NDArray[np.float64], points: NDArray[np.float32]) -> NDArray[np.float64]:
    """Returns the depths of the points in the frame, or none at all if there are too few to go by."""
    projected = points @ projection[:3, :3].T + projection[:3, 3]
    depths: NDArray[np.float64] = projected[is_in_frame(projected), 2]
    return depths if len(depths) >= LEAST_POINTS else depths[:0]


def frame_points(projection: NDArray[np.float64], depth: float) -> NDArray[np.float64]:
    """Returns a 3x3 grid of points across a frame at that depth, in homogeneous coordinates."""
    grid = np.array([(x * depth, y * depth, depth, 1) for x, y in product((-0.6, 0, 0.6), repeat=2)])
    points: NDArray[np.float64] = grid @ np.linalg.inv(projection).T
    return points


def _inverse_depths(
    projection: NDArray[np.float64], points: NDArray[np.float32], distance: float
) -> tuple[float, float, float]:
    depths = depths_in_frame(projection, points)
    if not len(depths):
        return FARTHEST / distance, 1 / distance, 2.5 / distance
    least, middle, greatest = np.quantile(1 / depths, (0.002, 0.5, 0.995)).tolist()
    return min(0.5 * least, FARTHEST * middle), middle, 1.5 * min(greatest, NEAREST * middle)


def _parallax(reference: NDArray[np.float64], sources: NDArray[np.float64]) -> float:
    """The share of the frame by which a point moves in the sources, for each unit of its inverse depth."""
    return float(np.linalg.norm((sources @ np.linalg.inv(reference))[:, :3, 3], axis=1).mean() / 2)


def _fitness(
    reference: int, poses: NDArray[np.float64], projections: NDArray[np.float64], depth: float
) -> NDArray[np.float64]:
    """How well each photo would show the parallax of nine points across the reference's frame."""
    targets = frame_points(projections[reference], depth)
    sights = targets[:, :3] - poses[:, None, :3, 3]
    lengths = np.linalg.norm(sights, axis=-1).clip(min=1e-9 * depth)
    sights /= lengths[..., None]
    angles = np.arccos((sights * sights[reference]).sum(axis=-1).clip(-1, 1)).clip(min=1e-6)
    misfit = (np.log(angles / BEST_ANGLE) / ANGLE_SPREAD) ** 2 + (
        np.log(lengths / lengths[reference]) / 0.2
    ) ** 2
    is_seen = is_in_frame(np.einsum("vij,pj->vpi", projections, targets))
    fitness: NDArray[np.float64] = (np.exp(-misfit / 2) * is_seen).mean(axis=1)
    return fitness

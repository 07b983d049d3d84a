"""How far a model bears out the matches between neighbouring shots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..capture import sample
from .links import Array, Link, epipolar_errors, matched_places, spread_sample
from .loops import is_step
from .scene import Evidence, placed_shots, poses_of

type Sightings = list[NDArray[np.intp]]  # for each keypoint of each shot, the point that it shows, or -1

MOST_ERROR = 4.0  # pixels from a point's projection; a match without a point gets half of it


@dataclass(frozen=True, eq=False)
class Support:
    """A row for each link between placed neighbours."""

    ends: NDArray[np.intp]  # (n, 2)
    claimed: Array  # its matches
    borne_out: Array  # those that fit the model

    def among(self, shots: Sequence[int]) -> "Support":
        rows = np.isin(self.ends, shots).all(axis=1)
        return Support(self.ends[rows], self.claimed[rows], self.borne_out[rows])

    def of_shots(self, count: int) -> Array:
        """The claimed and the borne out matches of each shot's own links, as two rows."""
        rows = self.claimed, self.borne_out
        return np.array([np.bincount(self.ends.ravel(), each.repeat(2), count) for each in rows], float)

    def across(self, count: int) -> Array:
        """The same for the links that pass the place before each shot."""
        starts, stops = self.ends.T + 1
        rows = self.claimed, self.borne_out
        changes = [
            np.bincount(starts, each, count + 1) - np.bincount(stops, each, count + 1) for each in rows
        ]
        return np.cumsum(changes, axis=1, dtype=float)[:, :count]


def sightings_in(model: Any, evidence: Evidence) -> Sightings:
    sightings = [np.full(len(each.places), -1) for each in evidence.keypoints]
    for index in placed_shots(model):
        image = model.image(index + 1)
        points = [point.point3D_id for point in image.get_observation_points2D()]
        sightings[index][image.get_observation_point2D_idxs()] = points
    return sightings


def support_in(model: Any, evidence: Evidence, sightings: Sightings) -> Support:
    """Far things, and all that a turning camera sees, get no point. Their matches can fit all the same."""
    rotations, centres = poses_of(model, len(evidence.shots))

    def share(link: Link) -> float:
        ends, spread = (link.first, link.second), evidence.keypoints[link.first].places[link.rows[:, 0]]
        rows = link.rows[sample(spread_sample(spread), 50)]
        lenses = model.image(link.first + 1).camera, model.image(link.second + 1).camera
        places = matched_places(ends, rows, evidence.keypoints)
        points = sightings[link.first][rows[:, 0]], sightings[link.second][rows[:, 1]]
        shift = rotations[link.second] @ (centres[link.first] - centres[link.second])
        turn = rotations[link.second] @ rotations[link.first].T
        fits = epipolar_errors(lenses, places, turn, shift / (np.linalg.norm(shift) + 1e-12)) < MOST_ERROR / 2
        fits |= (points[0] == points[1]) & (points[0] >= 0)
        # Where the path changes its scale, matches keep to their epipolar lines, and only points show it.
        for side, other in ((0, 1), (1, 0)):
            some = np.flatnonzero(points[side] >= 0)
            world = np.array([model.point3D(key).xyz for key in points[side][some].tolist()]).reshape(-1, 3)
            seen = lenses[other].img_from_cam((world - centres[ends[other]]) @ rotations[ends[other]].T)
            fits[some] &= np.linalg.norm(seen - places[other][some], axis=1) < 2 * MOST_ERROR
        return float(fits.mean())

    is_placed = np.isfinite(centres[:, 0])
    steps = [link for link in evidence.links if is_step(link, evidence.shots)]
    steps = [link for link in steps if is_placed[link.first] and is_placed[link.second]]
    claimed = np.array([len(link.rows) for link in steps], float)
    ends = np.array([(link.first, link.second) for link in steps], int).reshape(-1, 2)
    return Support(ends, claimed, np.round(claimed * [share(link) for link in steps]))

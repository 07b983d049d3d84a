"""Judging a model by its lenses, the continuity of its path and the support of its links."""

from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .graphs import largest_block
from .lenses import is_plausible
from .links import Link, degrees
from .loops import STRONG, is_step
from .scene import Evidence, placed_shots, poses_of

type Sightings = list[NDArray[np.intp]]  # for each keypoint of each shot, the point that it shows, or -1

LEAST_POINTS = 12  # that a camera sees
LEAST_SHARED = 4  # points that tie two cameras together
LEAST_CLAIMED = 60  # matches across a place in a sequence, for their failure to mean a break
LEAST_SUPPORT = 0.15  # of those, borne out by the model
FOLD = 30  # degrees
JUMP = 6  # times the steps around it


class Reason(Enum):
    """Why a shot was left out, as the user reads it."""

    UNLINKED = "they overlap no other picture clearly enough"
    APART = "too little ties them to the rest"
    FEW_POINTS = "too few points fix where they were taken"
    BROKEN = "the path breaks or folds on the way to them"
    LENS = "no real lens fits them"


@dataclass(frozen=True, eq=False)
class Verdict:
    sound: list[int]  # the shots that can be trusted
    left_out: dict[int, Reason]
    jumps: list[int]  # frames of a video that lie far from the frame before, as after a cut

    @property
    def is_broken(self) -> bool:
        return bool(self.jumps) or Reason.BROKEN in self.left_out.values()

    @property
    def is_good(self) -> bool:
        """Whether another way of solving could gain little."""
        lost = sum(reason != Reason.UNLINKED for reason in self.left_out.values())
        return not self.is_broken and lost <= 0.03 * len(self.sound)

    @property
    def merit(self) -> float:
        return len(self.sound) * 0.8 ** len(self.jumps)


def judge(model: Any, evidence: Evidence) -> Verdict:
    count, sightings = len(evidence.shots), _sightings(model, evidence)
    rotations, centres = poses_of(model, count)
    linked = {index for link in evidence.links for index in (link.first, link.second)}
    bad_lenses = {key for key, camera in model.cameras.items() if not is_plausible(camera)}
    left_out: dict[int, Reason] = {}
    for index in range(count):
        if np.isnan(centres[index, 0]):
            left_out[index] = Reason.APART if index in linked else Reason.UNLINKED
        elif evidence.cameras[index].camera_id in bad_lenses:
            left_out[index] = Reason.LENS
        elif np.sum(sightings[index] >= 0) < LEAST_POINTS:
            left_out[index] = Reason.FEW_POINTS

    def sound() -> list[int]:
        return [index for index in range(count) if index not in left_out]

    claimed, borne_out = _support(evidence, sightings, set(sound()))
    is_break = (claimed >= LEAST_CLAIMED) & (borne_out < LEAST_SUPPORT * claimed)
    is_break[_folds(evidence, rotations)] = True
    for _, sequence in groupby(sound(), lambda index: evidence.shots[index].sequence):
        pieces = [list(piece) for _, piece in groupby(sequence, is_break.cumsum().__getitem__)]
        pieces.remove(max(pieces, key=len))
        left_out |= {index: Reason.BROKEN for piece in pieces for index in piece}
    # A part that hangs on one camera could have any size.
    rigid = largest_block(_ties(sightings, sound()))
    left_out |= {index: Reason.APART for index in sound() if index not in rigid}
    return Verdict(sound(), left_out, _jumps(evidence, centres, sound(), borne_out))


def _sightings(model: Any, evidence: Evidence) -> Sightings:
    sightings = [np.full(len(each.places), -1) for each in evidence.keypoints]
    for index in placed_shots(model):
        image = model.image(index + 1)
        points = [point.point3D_id for point in image.get_observation_points2D()]
        sightings[index][image.get_observation_point2D_idxs()] = points
    return sightings


def _support(
    evidence: Evidence, sightings: Sightings, sound: set[int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For the place before each shot: the matches of the steps across it, and those that are one point."""
    claimed, borne_out = np.zeros((2, len(evidence.shots)))
    for link in evidence.links:
        if is_step(link, evidence.shots) and {link.first, link.second} <= sound:
            first, second = sightings[link.first][link.rows[:, 0]], sightings[link.second][link.rows[:, 1]]
            claimed[link.first + 1 : link.second + 1] += len(link.rows)
            borne_out[link.first + 1 : link.second + 1] += np.sum((first == second) & (first >= 0))
    return claimed, borne_out


def _folds(evidence: Evidence, rotations: NDArray[np.float64]) -> list[int]:
    """The shots to which the model swings round from the one before, though their matches say otherwise."""

    def is_fold(link: Link) -> bool:
        turn = rotations[link.second] @ rotations[link.first].T
        return bool(degrees(turn.T @ link.rotation) > FOLD and degrees(turn) > 2 * degrees(link.rotation))

    steps = (link for link in (*evidence.links, *evidence.doubted) if is_step(link, evidence.shots))
    return [link.second for link in steps if link.gap == 1 and len(link.rows) >= STRONG and is_fold(link)]


def _ties(sightings: Sightings, sound: list[int]) -> NDArray[np.intp]:
    """The pairs of shots that see the same points. Along a track, only near ones are counted."""
    seen = [sightings[index][sightings[index] >= 0] for index in sound]
    points, shots = (
        np.concatenate([np.empty(0, int), *seen]),
        np.repeat(np.array(sound, int), list(map(len, seen))),
    )
    order, count = np.argsort(points, kind="stable"), len(sightings)
    points, shots = points[order], shots[order]
    pairs = [(shots[:-gap] * count + shots[gap:])[points[:-gap] == points[gap:]] for gap in range(1, 5)]
    ties, shared = np.unique(np.concatenate(pairs), return_counts=True)
    return np.column_stack(np.divmod(ties[shared >= LEAST_SHARED], count))


def _jumps(
    evidence: Evidence, centres: NDArray[np.float64], sound: list[int], borne_out: NDArray[np.float64]
) -> list[int]:
    jumps = []
    frames = (index for index in sound if evidence.shots[index].is_frame)
    for _, group in groupby(frames, lambda index: evidence.shots[index].sequence):
        clip = list(group)
        steps = np.linalg.norm(np.diff(centres[clip], axis=0), axis=1) / np.diff(clip)
        for place, index in enumerate(clip[1:]):
            usual = max(np.median(steps), np.median(steps[max(place - 5, 0) : place + 6]))
            if steps[place] > JUMP * usual and borne_out[index] < LEAST_POINTS:
                jumps.append(index)
    return jumps

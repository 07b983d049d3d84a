"""Judging a model by its lenses, by the continuity of its path, and by whether its points confirm the
matches.
"""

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
from .scene import Evidence, poses_of
from .support import Sightings, sightings_in, support_in

LEAST_POINTS = 12  # that a camera sees
LEAST_SHARED = 2  # points that tie two cameras together
LEAST_CLAIMED = 60  # matches across a place in a sequence, for their failure to mean a break
LEAST_SUPPORT = 0.35  # of those, borne out by the model
FULL_SUPPORT = 0.7  # a right model bears out more than this, unless much in the scene moves
FOLD = 30  # degrees
JUMP = 5  # A step is a jump if it, or the pace on one side, is this many times the slower side's pace.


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
    doubtful: list[int]  # sound shots, many of whose matches with the shots before do not fit

    @property
    def is_broken(self) -> bool:
        return bool(self.jumps) or Reason.BROKEN in self.left_out.values()

    @property
    def is_good(self) -> bool:
        """Whether another way of solving could gain little."""
        lost = sum(reason != Reason.UNLINKED for reason in self.left_out.values())
        return not self.is_broken and lost + len(self.doubtful) <= max(
            0.03 * len(self.sound), len(self.sound) > 15
        )

    @property
    def merit(self) -> float:
        return (len(self.sound) - 0.7 * len(self.doubtful)) * 0.8 ** len(self.jumps)


def judge(model: Any, evidence: Evidence) -> Verdict:
    count, sightings = len(evidence.shots), sightings_in(model, evidence)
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

    # First the single shots that are misplaced, or the path would seem to break at each of them.
    support = support_in(model, evidence, sightings)
    claimed, borne_out = support.among(sound()).of_shots(count)
    astray = np.flatnonzero((claimed >= LEAST_CLAIMED) & (borne_out < LEAST_SUPPORT * claimed))
    left_out |= dict.fromkeys(astray.tolist(), Reason.BROKEN)
    claimed, borne_out = support.among(sound()).across(count)
    is_doubtful = (claimed >= LEAST_CLAIMED) & (borne_out < FULL_SUPPORT * claimed)
    is_jump = _jumps(evidence, centres, sound())
    is_break = is_doubtful & (is_jump | (borne_out < LEAST_SUPPORT * claimed))
    is_break[_folds(evidence, rotations, set(sound()))] = True
    breaks_before = is_break.cumsum()
    for _, sequence in groupby(sound(), lambda index: evidence.shots[index].sequence):
        pieces = [list(piece) for _, piece in groupby(sequence, breaks_before.__getitem__)]
        pieces.remove(max(pieces, key=len))
        left_out |= {index: Reason.BROKEN for piece in pieces for index in piece}
    # A part that is joined through a single camera could have any scale.
    rigid = largest_block(_ties(sightings, sound()))
    left_out |= {index: Reason.APART for index in sound() if index not in rigid}
    is_cut = is_jump & (borne_out < LEAST_POINTS)
    cuts = [index for index in sound() if is_cut[index] and evidence.shots[index].is_frame]
    return Verdict(sound(), left_out, cuts, [index for index in sound() if is_doubtful[index]])


def _folds(evidence: Evidence, rotations: NDArray[np.float64], sound: set[int]) -> list[int]:
    """Lists the pictures at which the model's path turns sharply, though their matches say otherwise."""

    def is_fold(link: Link) -> bool:
        if not {link.first, link.second} <= sound:
            return False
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
    pairs: list[NDArray[np.int64]] = [
        (shots[:-gap] * count + shots[gap:])[points[:-gap] == points[gap:]] for gap in range(1, 5)
    ]
    ties, shared = np.unique(np.concatenate(pairs), return_counts=True)
    return np.column_stack(np.divmod(ties[shared >= LEAST_SHARED], count))


def _jumps(evidence: Evidence, centres: NDArray[np.float64], sound: list[int]) -> NDArray[np.bool_]:
    """The shots that the camera leaps to, or at which its pace changes as if the scene had shrunk."""
    is_jump = np.zeros(len(centres), bool)
    for _, group in groupby(sound, lambda index: evidence.shots[index].sequence):
        shots = list(group)
        steps = np.linalg.norm(np.diff(centres[shots], axis=0), axis=1) / np.diff(shots)
        for place, index in enumerate(shots[1:]):
            around = steps[max(place - 4, 0) : place], steps[place + 1 : place + 5]
            paces = [np.median(each) for each in around if len(each)] or [steps[place]]
            is_jump[index] = max(steps[place], *paces) > JUMP * min(paces)
    return is_jump

"""Telling true links from those between places that only look alike.

Matching facades, or a label that is printed twice, give links as strong as any, which fold the path onto
itself. Neighbours in a sequence cannot be such a pair. So their links are believed first, and any other
link must agree with what they add up to, within the drift that the way between its ends can have gathered.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..capture import sample
from .graphs import components
from .links import Array, Link, degrees, matched_places
from .matching import NEIGHBOURS
from .scene import Evidence, placed_shots, points_seen, poses_of
from .shot import Shot

AGREEMENT = 6  # degrees, among three links
STRONG = 40  # matches
USUAL_TURN = 30  # degrees between neighbours
LEAST_DRIFT, DRIFT, MOST_DRIFT = 10, 0.12, 40  # degrees, and degrees for each one that the camera turned
POSITION_DRIFT = 0.3  # of the way that the camera went


def is_step(link: Link, shots: Sequence[Shot]) -> bool:
    """Tells whether a link is a "step": one between near neighbours in a sequence."""
    return link.gap <= NEIGHBOURS and shots[link.first].sequence == shots[link.second].sequence


def agreeing_in_rotation(links: Sequence[Link], shots: Sequence[Shot]) -> list[Link]:
    confirmed = _in_triangles(links)
    steps = [link for link in links if is_step(link, shots)]
    sure_steps = [link for link in steps if link in confirmed or (link.gap == 1 and len(link.rows) >= STRONG)]
    # Even a weak step says more about how two pieces lie to each other than a strong lookalike does.
    weights = {link: len(link.rows) ** 0.5 * (1 if link in confirmed else 0.4) for link in links}
    # Round a corner, even near neighbours can match the wrong facade. That takes a sudden turn of the camera.
    weights |= {
        link: weights[link] * 100 / link.gap**1.5 / (1 + (degrees(link.rotation) / USUAL_TURN) ** 2)
        for link in steps
    }
    pieces = _Pieces(len(shots))
    pieces.join({link: weights[link] for link in sure_steps})
    pieces.join(weights)
    rotations = pieces.rotations
    turned = np.append(0, degrees(rotations[1:] @ rotations[:-1].mT).cumsum())

    def agrees(link: Link) -> bool:
        allowed = min(LEAST_DRIFT + DRIFT * (turned[link.second] - turned[link.first]), MOST_DRIFT)
        return bool(degrees(rotations[link.second].T @ link.rotation @ rotations[link.first]) < allowed)

    return [link for link in links if agrees(link)]


def without_loops(links: Sequence[Link], shots: Sequence[Shot]) -> list[Link]:
    """The steps, and the links that join what the steps leave apart."""
    steps = np.array([(link.first, link.second) for link in links if is_step(link, shots)], int)
    pieces = components(len(shots), steps)
    return [link for link in links if is_step(link, shots) or pieces[link.first] != pieces[link.second]]


def agreeing_in_position(evidence: Evidence, model: Any) -> list[Link]:
    """Keeps the links whose relative positions agree with a model that was solved without loop closures.

    Rotations cannot expose the lookalikes along one wall.
    """
    rotations, centres = poses_of(model, len(evidence.shots))
    placed, way = placed_shots(model), np.zeros(len(centres))
    way[placed[1:]] = np.linalg.norm(np.diff(centres[placed], axis=0), axis=1).cumsum()
    seen = {index: points_seen(model, index) for index in placed}
    sure = set(without_loops(evidence.links, evidence.shots))
    # These need no loop to be placed, so one that cannot be checked is not worth its risk.
    within_reach = {
        end for link in sure if seen.keys() & {link.first, link.second} for end in (link.first, link.second)
    }

    def agrees(link: Link) -> bool:
        ends = link.first, link.second
        if link in sure or not seen.keys() >= set(ends):
            return link in sure or not within_reach >= set(ends)
        places = matched_places(ends, sample(link.rows, 40), evidence.keypoints)
        first, second = (
            evidence.cameras[end].cam_ray_from_img(at) for end, at in zip(ends, places, strict=True)
        )
        # A link knows its baseline only as a share of the distance to its matches. The model's points that
        # lie nearest to those in the picture give that distance.
        offsets = (seen[link.first] - centres[link.first]) @ rotations[link.first].T
        distances = np.linalg.norm(offsets, axis=1)
        distances = distances[np.nan_to_num(first @ offsets.T / distances).argmax(axis=1)]
        parallaxes = np.linalg.norm(np.cross(first @ link.rotation.T, second), axis=1)
        sines = np.linalg.norm(np.cross(link.translation, second), axis=1)
        baseline = np.nanmedian(distances * parallaxes / sines.clip(0.05))
        claimed = baseline * link.translation @ link.rotation @ rotations[link.first]
        miss = np.linalg.norm(centres[link.first] - centres[link.second] - claimed)
        doubt = 0.7 * baseline + 0.1 * np.median(distances)
        return bool(miss < doubt + POSITION_DRIFT * (way[link.second] - way[link.first]))

    return [link for link in evidence.links if agrees(link)]


def _in_triangles(links: Sequence[Link]) -> set[Link]:
    """The links that two others confirm."""
    later: dict[int, dict[int, Link]] = defaultdict(dict)
    for link in links:
        later[link.first][link.second] = link
    triangles = [
        (link, later[link.second][third], later[link.first][third])
        for link in links
        for third in later[link.first].keys() & later[link.second].keys()
    ]
    turns = np.array([[link.rotation for link in triangle] for triangle in triangles]).reshape(-1, 3, 3, 3)
    closes = degrees(turns[:, 2].mT @ turns[:, 1] @ turns[:, 0]) < AGREEMENT
    return {link for index in np.flatnonzero(closes) for link in triangles[index]}


class _Pieces:
    """Groups of shots, in each of which the cameras' rotations are known."""

    def __init__(self, count: int) -> None:
        self.rotations = np.tile(np.eye(3), (count, 1, 1))  # from a piece's axes to the camera's
        self._piece_of = np.arange(count)
        self._members = {index: [index] for index in range(count)}

    def join(self, weights: dict[Link, float]) -> None:
        """Along the weightiest links first. All the links between two pieces vote on how they lie."""
        touching = defaultdict(list)
        for link in weights:
            touching[link.first].append(link)
            touching[link.second].append(link)
        for joining in sorted(weights, key=lambda link: -weights[link]):
            ends = {int(self._piece_of[joining.first]), int(self._piece_of[joining.second])}
            if len(ends) == 1:
                continue
            small, large = sorted(ends, key=lambda piece: len(self._members[piece]))
            voters = [
                link
                for index in self._members[small]
                for link in touching[index]
                if self._piece_of[link.first + link.second - index] == large
            ]
            voters = sorted(voters, key=lambda link: -weights[link])[:200]
            turns = np.array([self._turn(link, large) for link in voters])
            agree = degrees(turns[:, None] @ turns.mT) < AGREEMENT
            moved = self._members.pop(small)
            self.rotations[moved] @= turns[np.argmax(agree @ [weights[link] for link in voters])]
            self._piece_of[moved] = large
            self._members[large] += moved

    def _turn(self, link: Link, piece: int) -> Array:
        """From that piece's axes to those of the piece at the link's other end."""
        turn: Array = self.rotations[link.second].T @ link.rotation @ self.rotations[link.first]
        return turn if self._piece_of[link.first] == piece else turn.T

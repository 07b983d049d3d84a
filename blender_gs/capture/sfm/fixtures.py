"""Fixtures: things that keep their place in the frame while the scene moves.

A watermark, a car's bonnet, the pole under a 360 camera and the room behind a turntable all say that the
camera never moved, and would be trained as fog. They show in the median of many frames' gradients, in which
the scene cancels (Dekel et al. 2017). Plain sky is as still as they are, so stillness alone is no evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ...core.progress import Observer
from ...core.threads import map_ahead
from .shot import Shot
from .sift import Floats, blurred
from .staging import working_copy
from .workspace import Workspace

type Pixels = NDArray[np.bool_]

SIDE = 480  # of the thumbnails; lengths below are in their pixels, and brightness is in 255ths
LEAST_SHOTS, MOST_SHOTS = 8, 32
EDGE = 2.5  # the least gradient that counts as an edge
STILL = 4  # the most change that noise and compression make
BLACK = 20
LOWEST_PART = 0.42  # of the height; a bonnet or a pole reaches no higher


@dataclass(frozen=True, eq=False)
class Fixture:
    shots: range
    hidden: Pixels
    backdrop: Floats | None = None  # behind a turntable: the thumbnail that the shots have in common

    def hides(self, space: Workspace, index: int) -> Pixels:
        """Returns the pixels to mask in one picture.

        A turning object uncovers different parts of the backdrop in each.
        """
        if self.backdrop is None:
            return self.hidden
        is_same = blurred(_change(_thumbnail(space, index), self.backdrop), 1.5) < STILL
        return _grown(_joined_to(is_same | self.hidden, self.hidden), 3)

    def at_the_rim(self) -> "Fixture | None":
        """Keeps only the parts near the frame's edge.

        To a camera that never turns, far things in the middle stand still too.
        """
        height, width = self.hidden.shape
        middle = np.zeros_like(self.hidden)
        middle[height // 4 : -height // 3, width // 4 : -width // 4] = True
        hidden = self.hidden & ~_joined_to(self.hidden, middle)
        return Fixture(self.shots, hidden) if hidden.any() else None


def find_fixtures(shots: Sequence[Shot], space: Workspace, observer: Observer) -> list[Fixture]:
    fixtures, thumbnail = [], partial(_thumbnail, space)
    for _, group in groupby(range(len(shots)), lambda index: (shots[index].sequence, shots[index].size)):
        indices = list(group)
        for run in _setups(range(indices[0], indices[-1] + 1), space):
            observer.advance("Looking for things fixed in the frame", run.start, len(shots))
            if len(run) >= LEAST_SHOTS:
                frames = np.array(list(map_ahead(thumbnail, run[:: (len(run) - 1) // MOST_SHOTS + 1])))
                fixtures.append(fixture_in(frames, run))
    observer.advance("Looking for things fixed in the frame", len(shots), len(shots))
    return [fixture for fixture in fixtures if fixture]


def fixture_in(frames: Floats, shots: range) -> Fixture | None:
    if min(frames.shape[1:]) < 32:
        return None
    usual = _median(frames)
    change = np.sort([_change(frame, usual) for frame in frames], axis=0)[len(frames) * 4 // 5]
    if np.mean(change > STILL) < 0.02:  # nothing moves, so nothing is the scene
        return None
    down, across = np.gradient(frames, axis=(1, 2))
    slope = _median(across) + 1j * _median(down)
    along, least = across * slope.real + down * slope.imag, 0.25 * np.abs(slope) ** 2
    agreement, dissent = np.mean(along > least, axis=0), np.mean(along < -least, axis=0)
    # White writing vanishes before a white sky. Those frames speak neither for an edge nor against it.
    edges = (np.abs(slope) > EDGE) & (agreement - 2 * dissent >= min(0.5 + 4 / len(frames), 1))
    labels = _regions(edges)
    edges &= np.bincount(labels.ravel())[labels] >= 8  # smaller ones come by chance
    marks = _marks(slope * edges)
    if (backdrop := _backdrop(change, marks)).any():
        return Fixture(shots, backdrop, usual)
    # An outline has the scene on one side, which is now lighter and now darker.
    hidden = marks | _solids(usual, change, (np.abs(slope) > EDGE) & (agreement >= 0.7))
    return Fixture(shots, _grown(hidden, 2)) if hidden.any() else None


def _change(frame: Floats, usual: Floats) -> Floats:
    """Returns how much a frame differs from the usual one, once their exposures are matched."""
    gain = float(np.median((usual[::8, ::8] + 1) / (frame[::8, ::8] + 1)))
    wobble = 0.5 * np.hypot(*np.gradient(usual))  # what a shift of half a pixel would make
    top = 250 * min(gain, 1)  # above it, one of the two is clipped
    change: Floats = (np.abs(np.minimum(frame * gain, top) - np.minimum(usual, top)) - wobble).clip(0)
    return change


def _marks(slope: NDArray[np.complex64]) -> Pixels:
    """Where fixed edges of several directions crowd, as in writing. A level horizon has only one."""
    is_edge = slope != 0
    doubled = (slope / (np.abs(slope) + 1e-9)) ** 2
    density = blurred(is_edge.astype(np.float32), 4)
    one_way = np.hypot(blurred(doubled.real, 4), blurred(doubled.imag, 4))
    near = _grown(density - one_way > 0.13, 10)
    return ~_grown(~_grown(is_edge & near, 6), 6)


def _solids(usual: Floats, change: Floats, edges: Pixels) -> Pixels:
    """Calm patches within a fixed outline, that are black or lie low in the frame."""
    calm = blurred(change, 1) < max(STILL, 0.5 * float(np.median(change)))
    labels, near_edge = _regions(calm & ~_grown(edges, 1)), _grown(edges, 5)
    solids, sizes = np.zeros_like(calm), np.bincount(labels.ravel())
    for label in np.flatnonzero(sizes[1:] > 0.003 * labels.size) + 1:
        patch = labels == label
        rows = np.flatnonzero(patch.any(axis=1))
        is_low = rows[0] > (1 - LOWEST_PART) * len(patch) and rows[-1] == len(patch) - 1
        is_black = np.median(usual[patch]) < BLACK and (rows[0] == 0 or rows[-1] == len(patch) - 1)
        solid = np.logical_or.accumulate(patch, axis=0) if is_low else patch
        outline = _grown(solid, 1) & ~solid
        if (is_low or is_black) and outline.any() and near_edge[outline].mean() > 0.6:
            solids |= solid | (_grown(solid, 8) & _grown(edges, 1))
    # A tripod's legs: small patches that lie wholly within fixed edges, and reach what was found.
    is_leg = (np.bincount(labels[~near_edge], minlength=len(sizes)) < 0.2 * sizes) & (
        sizes < 0.01 * labels.size
    )
    legs = _grown(is_leg[labels] & (labels > 0), 4)
    return _joined_to(solids | legs, solids)


def _backdrop(change: Floats, marks: Pixels) -> Pixels:
    """Finds a turntable's backdrop: the still region round the part that moves, if it has marks that prove it
    still.
    """
    is_still = blurred(change, 1.5) < STILL
    labels = _regions(is_still)
    largest = labels == np.bincount(labels[is_still], minlength=2)[1:].argmax() + 1
    sides = sum(side.mean() > 0.5 for side in (largest[0], largest[-1], largest[:, 0], largest[:, -1]))
    return np.asarray(largest & (sides >= 3 and largest.mean() > 0.25 and np.mean(marks & largest) > 0.01))


def _setups(shots: range, space: Workspace) -> list[range]:
    """Splits a turntable's pictures where the camera was moved, since each position has a backdrop of its
    own.
    """

    def stays(pair: tuple[int, int]) -> bool:
        before, after = (np.diff(_thumbnail(space, index)) for index in pair)
        is_edge = np.abs(before) > 2 * EDGE
        return bool(
            np.sum(np.abs(after - before)[is_edge] < 0.2 * np.abs(before[is_edge])) > is_edge.sum() / 4
        )

    pairs = list(pairwise(shots))
    if len(shots) < 2 * LEAST_SHOTS or sum(map(stays, pairs[:: len(pairs) // 6][:6])) < 5:
        return [shots]
    moves = [pair[1] for pair, stayed in zip(pairs, map_ahead(stays, pairs), strict=True) if not stayed]
    return [range(*ends) for ends in pairwise([shots.start, *moves, shots.stop])]


def _thumbnail(space: Workspace, index: int) -> Floats:
    with Image.open(working_copy(space, index)) as image:
        width, height = (max(2, round(side * SIDE / max(image.size))) for side in image.size)
        image.draft("L", (width, height))
        return blurred(np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), np.float32), 0.6)


def _median(frames: Floats) -> Floats:
    middle: Floats = np.sort(frames, axis=0)[len(frames) // 2]  # several times as fast as np.median
    return middle


def _grown(marked: Pixels, reach: int) -> Pixels:
    return np.asarray(ndimage.maximum_filter(marked, 2 * reach + 1))


def _regions(marked: Pixels) -> NDArray[np.int32]:
    """A label for each patch of marked pixels, and 0 for the other pixels."""
    return np.asarray(ndimage.label(marked)[0])


def _joined_to(marked: Pixels, seeds: Pixels) -> Pixels:
    labels = _regions(marked)
    return np.isin(labels, np.unique(labels[seeds & marked]))

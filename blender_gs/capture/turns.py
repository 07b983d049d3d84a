"""Which way round the photos were when the solver saw them, where neither their shape nor their EXIF tells.

A turn is named by the EXIF orientation that makes it: 1 is none, 3 is half a turn, and 6 and 8 are quarters.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from .capture import Points, View, sample
from .photo_file import QUARTER_TURNS, Size, has_shape
from .photos import load_photo
from .upright import TOPS

JUDGED_PHOTOS, JUDGED_POINTS, JUDGED_WIDTH = 6, 5000, 96
LEAST_CORRELATION = 0.15


class Turning(NamedTuple):
    turn: int  # as in `View`
    orientation: int


class Choice(NamedTuple):
    """The ways in which a photo may lie on its camera's grid."""

    turnings: tuple[Turning, ...]
    has_default: bool = True  # whether the first will do, if nothing speaks for another


def turn_choice(size: Size, grid: Size, applied: int, pending: int) -> Choice | None:
    """None if the photo has another shape. Decoding has applied one EXIF orientation, and left one pending.

    COLMAP poses the pixels as they are stored, and other programs first turn them as EXIF says.
    """
    tag = pending if applied == 1 else applied
    as_decoded = Turning(1, pending)
    other = Turning(pending, 1) if applied == 1 else Turning(QUARTER_TURNS.get(applied, applied), applied)
    fits, fits_turned = has_shape(size, grid), has_shape(size[::-1], grid)
    if fits:
        return Choice(
            (as_decoded, other) if tag != 1 and (fits_turned or tag not in QUARTER_TURNS) else (as_decoded,)
        )
    if not fits_turned:
        return None
    if tag in QUARTER_TURNS:
        return Choice((other,))
    # A sensor is wider than it is tall, so whichever of the photo and the camera is tall has been turned
    # upright.
    is_upright = size[1] > size[0]
    return Choice((Turning(8, 6), Turning(6, 8)) if is_upright else (Turning(6, 1), Turning(8, 1)), False)


def settled(
    views: Sequence[View], choices: Sequence[Choice | None], points: Points, notes: list[str]
) -> list[View]:
    """Rotates each ambiguous view as the points' colours suggest, or else as the
    direction of gravity does.
    """
    views, groups = list(views), defaultdict[Choice, list[int]](list)
    for index, choice in enumerate(choices):
        if choice and len(choice.turnings) > 1:
            groups[choice].append(index)
    certain = [view for view, choice in zip(views, choices, strict=True) if choice not in groups]
    for choice, members in groups.items():
        group = [views[index] for index in members]
        turning = _by_colors(group, choice, points) or _by_gravity(group, choice, certain)
        if not (turning or choice.has_default):
            raise UserError(
                f"{group[0].photo} was turned by a quarter after its camera was solved, and nothing shows "
                "which way. Use the photos that the model was made from."
            )
        if turning and (turning != choice.turnings[0] or not choice.has_default):
            notes.append(f"{len(group)} photos, such as {group[0].name}, were turned to fit their poses.")
            for index in members:
                views[index] = _turned(views[index], turning)
    if all(view.orientation == view.turn == 1 for view in views) and (orientation := _sideways(views)):
        notes.append("The photos lie on their side, as a phone stores them. The scene's up allows for that.")
        return [replace(view, orientation=orientation) for view in views]
    return views


def _turned(view: View, turning: Turning) -> View:
    return replace(view, turn=turning.turn, orientation=turning.orientation)


def _by_colors(views: Sequence[View], choice: Choice, points: Points) -> Turning | None:
    positions, colors = (sample(each, JUDGED_POINTS) for each in points)
    if not len(positions):
        return None
    scores = [
        np.mean(
            [_correlation(_turned(view, turning), positions, colors) for view in sample(views, JUDGED_PHOTOS)]
        )
        for turning in choice.turnings
    ]
    is_clear = max(scores) > max(LEAST_CORRELATION, min(scores) + LEAST_CORRELATION)
    return choice.turnings[int(np.argmax(scores))] if is_clear else None


def _correlation(view: View, positions: NDArray[np.float64], colors: NDArray[np.uint8]) -> float:
    """Correlates the points' colours with those of the pixels that they project to."""
    camera, pixels = load_photo(view, JUDGED_WIDTH)
    with np.errstate(all="ignore"):
        x, y, z = (positions @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]).T
        columns, rows = camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy
    seen = (z > 0) & (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    if seen.sum() < 20:
        return 0.0
    ours, theirs = (
        each - each.mean(axis=0)
        for each in (colors[seen], pixels[rows[seen].astype(int), columns[seen].astype(int)])
    )
    return float((ours * theirs).sum() / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-9))


def _by_gravity(views: Sequence[View], choice: Choice, certain: Sequence[View]) -> Turning | None:
    """The turning that puts these photos' tops where those of the others are, or where a phone had its."""
    if not certain:
        orientation = _sideways(views)
        return next((each for each in choice.turnings if each.orientation == orientation), None)
    up = np.mean([_top(view) for view in certain], axis=0)
    scores = [np.mean([_top(_turned(view, each)) for view in views], axis=0) @ up for each in choice.turnings]
    return choice.turnings[int(np.argmax(scores))] if max(scores) > max(0.3, min(scores) + 0.3) else None


def _top(view: View) -> NDArray[np.float64]:
    """Where the top of the upright picture points in the world."""
    x, y = TOPS.get(view.orientation, (0, 1))
    return np.asarray(np.array([x, -y, 0]) @ view.camera.world_to_camera[:3, :3])


def _sideways(views: Sequence[View]) -> int | None:
    """The orientation of photos that a phone took upright and stored lying, as ARKit and ARCore do.

    People turn about the vertical. So where the pictures' own vertical swings round and their horizontal
    stays, that horizontal is the true vertical.
    """
    if len(views) < 4:
        return None
    rights, downs, forwards = np.array([view.camera.world_to_camera[:3, :3] for view in views]).swapaxes(0, 1)
    right, down = rights.mean(axis=0), downs.mean(axis=0)
    right_swing, down_swing = 1 - np.linalg.norm(right), 1 - np.linalg.norm(down)
    if down_swing < 0.005:
        return None
    # A phone's world has gravity along Y, or after conversion along Z. Then a small swing is enough.
    for axis in (1, 2):
        if np.sqrt(np.mean(downs[:, axis] ** 2)) < 0.08 and right[axis] < -0.7 and down[2] > -0.7:
            return 6
    if down_swing < max(0.35, 2 * right_swing):
        return None
    return 8 if forwards.mean(axis=0) @ right < -0.15 else 6  # People mostly look down.

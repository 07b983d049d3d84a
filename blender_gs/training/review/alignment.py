"""Aligning one camera: finding the turn, move and zoom that would slide its render onto its photo.

A "slide" is a shift in the image, as in optical flow, and a "cell" is one square of a `Comparison`. A cell's
gradients and error say how far it must slide (Lucas and Kanade 1981), and its depth says how each change of
the camera would slide it. A correction is seven numbers: a rotation vector and a move, both in the camera's
own axes, and the logarithm of a factor on the focal length. The unit of length is the scene's typical
distance from the cameras.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ...core.camera import Camera
from .comparison import Comparison, Flags

type Values = NDArray[np.floating]

PARAMETERS, MOVE, ZOOM = 7, slice(3, 6), 6
KINDS = np.array([0, 0, 0, 1, 1, 1, 2])  # of each parameter: turn, move or zoom
USUAL_SPREADS = np.array([0.01, 0.005, 0.002])  # of each kind of error, until the photos tell better
NOISE = 1 / 255  # no cell's error counts as less
PART_SIDE = 8  # The side of a part of the frame, in cells.
CAUTION = 4  # A factor on the noise, since the splats also err in ways that all parts of a frame share.
MOST_LOOKS, SETTLED_SLIDE = 3, 0.5  # A photo is compared again while its slide is over this many pixels.


@dataclass(frozen=True, eq=False)
class Slides:
    """The evidence from a photo's cells about how far the render should slide.

    At each cell, a slide s in pixels has the negative log likelihood s' stiffness s / 2 - pull' s. Each
    array's last axis runs over the cells.
    """

    camera: Camera
    points: Values  # x and y of the line of sight where z is one, and the inverse depth
    stiffness: Values  # xx, xy and yy
    pull: Values  # x and y

    @property
    def jacobian(self) -> Values:
        """How each parameter of a correction slides each cell, as (2, PARAMETERS, cells)."""
        (x, y, nearness), none = self.points, np.zeros(self.points.shape[1])
        across = self.camera.fx * np.array([-x * y, 1 + x * x, -y, nearness, none, -nearness * x, x])
        down = self.camera.fy * np.array([-1 - y * y, x * y, x, none, nearness, -nearness * y, y])
        return np.array([across, down])

    def resisting(self, slides: Values) -> Values:
        """The stiffness times slides (2, ..., places)."""
        xx, xy, yy = self.stiffness
        return np.array([xx * slides[0] + xy * slides[1], xy * slides[0] + yy * slides[1]])

    def step(self) -> Values:
        """Returns the further correction that fits these slides best, with the splats held still."""
        jacobian = self.jacobian
        precision = (jacobian @ self.resisting(jacobian).mT).sum(axis=0) + np.diag(USUAL_SPREADS[KINDS] ** -2)
        return np.linalg.solve(precision, (jacobian @ self.pull[..., None]).sum(axis=0))[:, 0]

    def length(self, correction: Values) -> float:
        """How far a correction slides the picture: the root mean square, in pixels."""
        return float(np.linalg.norm(correction @ self.jacobian) / max(self.points.shape[1], 1) ** 0.5)

    def spread(self) -> float:
        """How far from the camera's axis the photo's detail lies, as the root mean square of the angle's
        tangent.
        """
        weights = self.stiffness[0] + self.stiffness[2]
        return float(np.sqrt(weights @ np.square(self.points[:2]).sum(axis=0) / (weights.sum() + NOISE)))

    def weighted(self, weights: Values | float) -> "Slides":
        return replace(self, stiffness=weights * self.stiffness, pull=weights * self.pull)


class Alignment(NamedTuple):
    correction: Values  # with which the comparison was made
    comparison: Comparison
    counts: Flags  # the cells that `slides` covers
    slides: Slides


def align(
    compare: Callable[[Camera], Comparison],
    camera: Camera,
    distance: float,
    correction: Values | None = None,
    *,
    ignored: Flags | None = None,
    most_looks: int = MOST_LOOKS,
) -> Alignment:
    """Moves a camera, from any `correction` that it has, until its render nearly lies on its photo."""
    correction = np.zeros(PARAMETERS) if correction is None else correction
    for _ in range(most_looks):
        comparison = compare(corrected(camera, correction, distance))
        counts = comparison.is_usable if ignored is None else comparison.is_usable & ~ignored
        slides, step = _slides(comparison, counts, distance)
        found = Alignment(correction, comparison, counts, slides)
        if slides.length(step) < SETTLED_SLIDE:
            break
        correction = correction + step
    return found


def corrected(camera: Camera, correction: Values, distance: float) -> Camera:
    change, zoom = np.eye(4), float(np.exp(correction[ZOOM]))
    change[:3, :3] = Rotation.from_rotvec(correction[:3]).as_matrix()
    change[:3, 3] = distance * correction[MOVE]
    return replace(
        camera, world_to_camera=change @ camera.world_to_camera, fx=zoom * camera.fx, fy=zoom * camera.fy
    )


def correction_between(camera: Camera, refined: Camera, distance: float) -> Values:
    """The inverse of `corrected`, for two cameras of one size."""
    change = refined.world_to_camera @ camera.camera_to_world
    turn = Rotation.from_matrix(change[:3, :3]).as_rotvec()
    return np.array([*turn, *change[:3, 3] / distance, np.log(refined.fx / camera.fx)])


def _slides(comparison: Comparison, counts: Flags, distance: float) -> tuple[Slides, Values]:
    """Returns the slides of the cells that `counts` marks, and an estimate of the correction that they ask
    for.
    """
    points = np.array([*comparison.rays, distance * comparison.inverse_depths])[:, counts]
    both = comparison.covariances[:, :, counts]
    # Against a photo that is sharper than the render, a slide changes the error faster than the render's
    # slopes alone would say.
    steepness = max(1.0, np.trace(both[:2, 2:4]).sum() / (np.trace(both[:2, :2]).sum() + NOISE**2))
    plain = Slides(comparison.camera, points, steepness * both[(0, 0, 1), (0, 1, 1)], both[:2, 4])
    if not counts.any():
        return plain, np.zeros(PARAMETERS)

    # A cell counts for less the more of its error is left after the slide, as where something has moved.
    step = plain.weighted(_trust(both[4, 4])).step()
    slid = step @ plain.jacobian
    pulls_left = plain.pull - plain.resisting(slid)
    weights = _trust((both[4, 4] - (slid * (plain.pull + pulls_left)).sum(axis=0)).clip(min=0))

    # Neighbouring cells err alike, so it is how far whole parts of the frame disagree that gives the noise.
    rows, columns = np.nonzero(counts)
    parts = rows // PART_SIDE * counts.shape[1] + columns // PART_SIDE
    scatter = sum(np.square(np.bincount(parts, weights * each)).sum() for each in pulls_left)
    noise = CAUTION * scatter / ((weights * plain.stiffness[::2]).sum() + NOISE) + NOISE
    return plain.weighted(weights / noise), step


def _trust(squared_errors: Values) -> Values:
    return 1 / (squared_errors + np.median(squared_errors) + NOISE**2)

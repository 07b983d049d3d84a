"""Refining all cameras together, by a step of bundle adjustment (Triggs et al. 2000) on their
`alignment.Slides`.

The splats have already bent to fit the wrong cameras, so aligning each camera to them would keep much of its
error, and nearly all of a wrong focal length. Here each voxel of the scene is free to move as well, and the
splats follow in the next steps.

A prior that corrections are small holds the scene in the capture's frame, where its other cameras and the
user's objects are. Its spread is estimated too, for rotations, positions and zooms separately: if only the
cameras' rotations were wrong, their positions stay as they were.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...core.camera import Camera
from .alignment import KINDS, MOVE, PARAMETERS, USUAL_SPREADS, ZOOM, Slides, Values

VOXEL = 0.1  # A voxel's side, in units of the scene's distance. It doubles with the depth from FAR on.
FAR, FARTHEST = 2, 1e4
VOXEL_SPREAD = 1.0  # the prior's standard deviation for a voxel's move, in its own sides
LENS_SPREAD = 0.03  # and for the relative error in a focal length that the photos of one lens share
LEAST_SPREAD = 1e-5
# Degrees of freedom of the errors' Student distribution, whose long tails let one photo be far off.
FREEDOM = 4
ROUNDS, SPREAD_ROUNDS, MOST_ITERATIONS = 3, 15, 100


class Sighting(NamedTuple):
    """A photo's slides, summed for each voxel that it shows."""

    slides: Slides
    voxels: NDArray[np.int64]  # a number that names each
    sides: Values
    correction: Values  # with which the photo was compared


class Adjustment(NamedTuple):
    own: Values  # each camera's correction, without the `lens` part
    lens: Values  # the zoom that it shares with the others of its lens
    significance: Values  # of each own correction, as a chi-square
    lens_significance: float  # likewise, for the mean photo


def sighting_of(slides: Slides, correction: Values, distance: float) -> Sighting:
    (x, y, nearness), pose = slides.points, slides.camera.camera_to_world
    depths = 1 / np.maximum(nearness, 1 / FARTHEST)
    levels = np.ceil(np.log2(depths / FAR)).clip(min=0)
    places = pose[:3, :3] @ (np.array([x, y, np.ones_like(x)]) * depths) + pose[:3, 3:] / distance
    corners = np.floor(places / (VOXEL * 2**levels)).astype(np.int64) % 2**19
    names = corners[0] | corners[1] << 19 | corners[2] << 38 | levels.astype(np.int64) << 57
    voxels, first, members = np.unique(names, return_index=True, return_inverse=True)
    weights = np.maximum(slides.stiffness[0] + slides.stiffness[2], 1e-12)
    values = np.vstack([weights, weights * slides.points, slides.stiffness, slides.pull])
    sums = np.array([np.bincount(members, each, len(voxels)) for each in values], np.float64)
    summed = Slides(slides.camera, sums[1:4] / sums[0], sums[4:7], sums[7:])
    return Sighting(summed, voxels, VOXEL * 2 ** levels[first], correction)


def adjust(cameras: Sequence[Camera], sightings: Sequence[Sighting]) -> Adjustment:
    """Solves for the cameras' corrections.

    Each camera's own unknowns come first, and then those that they share.
    """
    system, lenses = _Equations(sightings), _lenses(cameras)
    # A turn or move that all cameras ask for alike is the splats' own bias, so it is fitted and left out.
    shared = np.concatenate([lenses, np.tile(np.eye(PARAMETERS, ZOOM), (len(cameras), 1, 1))], axis=2)
    shared_prior = np.diag([LENS_SPREAD**-2] * lenses.shape[2] + [1.0] * ZOOM)
    shared_inverse = np.linalg.inv((shared.mT @ system.precisions @ shared).sum(axis=0) + shared_prior)
    count, sides = PARAMETERS * len(cameras), system.pulls_with_voxels_free()

    def split(unknowns: Values) -> tuple[Values, Values]:
        return unknowns[:count].reshape(-1, PARAMETERS), unknowns[count:]

    def times(unknowns: Values) -> Values:
        own, common = split(unknowns)
        forces = system.resistance_with_voxels_free(own + shared @ common)
        return np.append(forces + own / variances, np.tensordot(forces, shared) + shared_prior @ common)

    def roughly_solved(forces: Values) -> Values:
        own, common = split(forces)
        return np.append(_times(covariances, own), shared_inverse @ common)

    unknowns = np.zeros(count + shared.shape[2])
    shape, pulls = (len(unknowns), len(unknowns)), system.pulls
    for _ in range(ROUNDS):
        variances, covariances = _variances(system.precisions, pulls)
        unknowns, _ = cg(
            LinearOperator(shape, times, dtype=float),
            np.append(sides, np.tensordot(sides, shared)),
            unknowns,
            rtol=1e-4,
            maxiter=MOST_ITERATIONS,
            M=LinearOperator(shape, roughly_solved, dtype=float),
        )
        own, common = split(unknowns)
        pulls = _times(system.precisions, own) + own / variances
    lens = lenses @ common[: lenses.shape[2]]
    significance = (own * _times(system.precisions, own)).sum(axis=1)
    # The part of the zoom that no change of the scene, or move that all cameras share, could stand in for.
    moves = shared[..., lenses.shape[2] :]
    tried = np.stack([lens, *np.moveaxis(moves, 2, 0)])
    forces = np.array([system.resistance_with_voxels_free(each) for each in tried])
    products = np.tensordot(tried, forces, ((1, 2), (1, 2)))
    stood_in = np.linalg.solve(products[1:, 1:] + np.eye(ZOOM), products[0, 1:])
    lens_significance = products[0, 0] - products[0, 1:] @ stood_in
    return Adjustment(own, lens, significance, float(lens_significance) / len(cameras))


class _Equations:
    """The normal equations of the cameras' whole corrections, with the voxels' moves eliminated."""

    def __init__(self, sightings: Sequence[Sighting]) -> None:
        precisions, pulls, couplings, stiffnesses, voxel_pulls = [], [], [], [], []
        for slides, _, sides, correction in sightings:
            by_camera = slides.jacobian
            by_voxel = slides.camera.world_to_camera[:3, :3].T @ by_camera[:, MOVE] * sides
            pull = slides.pull + slides.resisting(correction @ by_camera)
            resisted = slides.resisting(by_voxel)
            precisions.append((by_camera @ slides.resisting(by_camera).mT).sum(axis=0))
            pulls.append(np.einsum("aip,ap->i", by_camera, pull))
            couplings.append(np.einsum("aip,ajp->pij", by_camera, resisted))
            stiffnesses.append(np.einsum("aip,ajp->pij", by_voxel, resisted))
            voxel_pulls.append(np.einsum("aip,ap->pi", by_voxel, pull))
        self.precisions, self.pulls = np.array(precisions), np.array(pulls)

        names, voxels = np.unique(np.concatenate([each.voxels for each in sightings]), return_inverse=True)
        stiffness = np.tile(np.eye(3) / VOXEL_SPREAD**2, (len(names), 1, 1))
        self._voxel_pulls = np.zeros((len(names), 3))
        np.add.at(stiffness, voxels, np.concatenate(stiffnesses))
        np.add.at(self._voxel_pulls, voxels, np.concatenate(voxel_pulls))
        self._compliance = np.linalg.inv(stiffness)
        starts = np.cumsum([0, *map(len, couplings)])
        shape = PARAMETERS * len(sightings), 3 * len(names)
        self._coupling = sparse.bsr_array((np.concatenate(couplings), voxels, starts), shape).tocsr()

    def pulls_with_voxels_free(self) -> Values:
        return np.asarray(self.pulls - self._passed_on(self._voxel_pulls))

    def resistance_with_voxels_free(self, corrections: Values) -> Values:
        on_voxels = (self._coupling.T @ corrections.ravel()).reshape(-1, 3)
        return _times(self.precisions, corrections) - self._passed_on(on_voxels)

    def _passed_on(self, on_voxels: Values) -> Values:
        """The forces on the cameras, once the voxels have given way to these."""
        forces: Values = self._coupling @ _times(self._compliance, on_voxels).ravel()
        return forces.reshape(-1, PARAMETERS)


def _variances(precisions: Values, pulls: Values) -> tuple[Values, Values]:
    """Estimates the prior and posterior variances of each camera's errors, by the EM algorithm."""
    sizes, spreads = np.bincount(KINDS), USUAL_SPREADS**2
    variances = np.tile(spreads[KINDS], (len(pulls), 1))
    for _ in range(SPREAD_ROUNDS):
        covariances = np.linalg.inv(precisions + np.eye(PARAMETERS) / variances[..., None])
        squares = _times(covariances, pulls) ** 2 + np.diagonal(covariances, axis1=1, axis2=2)
        squares = squares @ np.eye(len(sizes))[KINDS]
        trust = (FREEDOM + sizes) / (FREEDOM + squares / spreads)
        spreads = np.maximum((trust * squares).sum(axis=0) / (sizes * trust.sum(axis=0)), LEAST_SPREAD**2)
        variances = (spreads / trust)[:, KINDS]
    return variances, covariances


def _lenses(cameras: Sequence[Camera]) -> Values:
    """For each camera, the correction that zooming each lens gives it. Photos of one size share a lens."""
    _, lens_of = np.unique([(camera.width, camera.height) for camera in cameras], axis=0, return_inverse=True)
    is_shared = np.bincount(lens_of) >= max(2, len(cameras) / 16)  # which also keeps their number small
    lenses = np.zeros((len(cameras), PARAMETERS, is_shared.sum()))
    lenses[:, ZOOM] = lens_of[:, None] == np.flatnonzero(is_shared)
    return lenses


def _times(matrices: Values, vectors: Values) -> Values:
    products: Values = np.einsum("nij,nj->ni", matrices, vectors)
    return products

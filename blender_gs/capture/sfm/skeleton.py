"""All the cameras at once, from a few long tracks, by the steps of GLOMAP (Pan et al. 2024).

pycolmap's global mapper runs the same steps on every track, which takes many times as long, and would
leave no room to choose the lenses between them.
"""

from typing import Any

import numpy as np
import pycolmap
from numpy.typing import NDArray

from ...core.progress import Observer
from .adjustment import Freedom, adjust, choose_lenses, first_freedom
from .graphs import components, ranks_within
from .links import Link
from .scene import Evidence, placed_shots, unposed_model

TRACKS_PER_LINK = 12
CELLS, TRACKS_PER_CELL = 5, 2  # of a grid over each picture, so that the lens is seen out to its corners
FEW_SHOTS = 40  # fewer get more tracks each, or their lens would be judged on too little
LONG_ENOUGH = 6  # shots in a track; the very longest are often two that a false match has joined
LEAST_SIGHTINGS = 8  # a camera with fewer is left for later, when there are more points to place it by


def solve_skeleton(
    evidence: Evidence, observer: Observer, earlier: Freedom | None = None
) -> tuple[Any, Freedom] | None:
    """Solves the largest connected group of pictures.

    Also returns which intrinsics may be refined, which can come from an `earlier` solution.
    """
    turned = unposed_model(evidence.cameras, [np.empty((0, 2))] * len(evidence.shots))
    graph = _pose_graph(evidence)
    for only_placed in (False, True):  # the second time without the links that the first found wrong
        options = pycolmap.RotationEstimatorOptions(random_seed=0, filter_unregistered=only_placed)
        options.reweighting = pycolmap.RotationAveragingReweighting.INLIER_MATCH_COUNT
        if graph.empty or not pycolmap.run_rotation_averaging(options, graph, turned, []):
            return None
    links = [
        link
        for link in evidence.links
        if graph.is_valid(pycolmap.image_pair_to_pair_id(link.first + 1, link.second + 1))
        and turned.image(link.first + 1).has_pose
        and turned.image(link.second + 1).has_pose
    ]
    model = _with_tracks(evidence, links, turned)
    observer.raise_if_stopping()
    options = pycolmap.GlobalPositionerOptions(random_seed=0, use_gpu=False)
    if not (model.num_points3D() and pycolmap.run_global_positioning(options, graph, model)):
        return None
    _prune(model, 3, pycolmap.ReprojectionErrorType.ANGULAR)
    if model.num_reg_images() < 3:
        return None
    model.normalize()
    freedom = earlier if earlier and earlier.focal else first_freedom(model)
    observer.raise_if_stopping()
    adjust(model, freedom, 1e-3)
    _prune(model, 12, pycolmap.ReprojectionErrorType.PIXEL)
    model, freedom = choose_lenses(model, freedom, observer)
    _prune(model, 4, pycolmap.ReprojectionErrorType.PIXEL)
    return (model, freedom) if model.num_reg_images() >= 3 else None


def _pose_graph(evidence: Evidence) -> Any:
    graph = pycolmap.PoseGraph()
    for link in evidence.links:
        edge = pycolmap.PoseGraphEdge(pycolmap.Rigid3d(pycolmap.Rotation3d(link.rotation), link.translation))
        edge.num_matches = len(link.rows)
        graph.add_edge(link.first + 1, link.second + 1, edge)
    return graph


def _with_tracks(evidence: Evidence, links: list[Link], turned: Any) -> Any:
    """A model with those rotations, and with only the keypoints of the chosen tracks."""
    counts = [len(each.places) for each in evidence.keypoints]
    places, shot_of = (
        np.vstack([each.places for each in evidence.keypoints]),
        np.repeat(range(len(counts)), counts),
    )
    chosen, track_of = _choose_tracks(evidence, links, places, shot_of)
    starts = np.searchsorted(shot_of[chosen], range(len(counts)))
    model = unposed_model(evidence.cameras, np.split(places[chosen], starts[1:]))
    for index in placed_shots(turned):
        rotation = turned.image(index + 1).cam_from_world().rotation
        model.frame(index + 1).rig_from_world = pycolmap.Rigid3d(rotation, np.zeros(3))
        model.register_frame(index + 1)
    tracks: dict[int, Any] = {}
    for row, (shot, track) in enumerate(
        zip(shot_of[chosen].tolist(), track_of[chosen].tolist(), strict=True)
    ):
        tracks.setdefault(track, pycolmap.Track()).add_element(shot + 1, row - starts[shot])
    for track in tracks.values():
        model.add_point3D(np.zeros(3), track)
    return model


def _choose_tracks(
    evidence: Evidence, links: list[Link], places: NDArray[np.float64], shot_of: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of all shots' keypoints that are in a chosen track, and every row's track."""
    starts = np.searchsorted(shot_of, range(len(evidence.shots)))
    edges = np.vstack(
        [np.empty((0, 2), int), *(link.rows + starts[[link.first, link.second]] for link in links)]
    )
    track_of = components(len(places), edges)
    # Where a track holds two keypoints of one shot, a false match has joined two points.
    sightings, repeats = np.unique(track_of * len(starts) + shot_of, return_counts=True)
    lengths = np.bincount(track_of, minlength=len(places))
    merit = lengths.clip(max=LONG_ENOUGH) + np.random.default_rng(0).random(len(places))
    merit[sightings[repeats > 1] // len(starts)] = 0
    merit[lengths < 3] = 0
    # Each link gets its own, or a camera's tracks might all lead to one side of it.
    link_of, link_tracks = (
        np.repeat(range(len(links)), [len(link.rows) for link in links]),
        track_of[edges[:, 0]],
    )
    more = max(FEW_SHOTS / len(starts), 1)
    is_chosen = np.zeros(len(places), bool)
    is_chosen[link_tracks[ranks_within(link_of, merit[link_tracks]) < more * TRACKS_PER_LINK]] = True
    rows = np.flatnonzero(merit[track_of])
    sizes = np.array([shot.working_size for shot in evidence.shots])[shot_of[rows]]
    cells = (places[rows] / sizes * CELLS).astype(int) @ (1, CELLS) + CELLS**2 * shot_of[rows]
    is_chosen[track_of[rows[ranks_within(cells, merit[track_of[rows]]) < more * TRACKS_PER_CELL]]] = True
    return np.flatnonzero((is_chosen & (merit > 0))[track_of]), track_of


def _prune(model: Any, most_error: float, kind: Any) -> None:
    manager = pycolmap.ObservationManager(model)
    manager.filter_points3D_with_large_reprojection_error(most_error, model.point3D_ids(), kind)
    manager.filter_points3D_with_small_triangulation_angle(0.5, model.point3D_ids())
    for key in model.reg_image_ids():
        if model.image(key).num_points3D < LEAST_SIGHTINGS:
            model.deregister_frame(key)

"""Whole models, from a skeleton or from nothing, by COLMAP's mapper (Schönberger and Frahm 2016)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pycolmap

from ...core.progress import Observer
from ...core.threads import usable_cores
from .adjustment import Freedom, adjust, adjustment_options, choose_lenses, first_freedom
from .links import Link
from .scene import Evidence, cameras_in, database_cache, placed_shots

MOST_ROUNDS = 4  # of bundle adjustment, each of which can let more pictures be registered
ENOUGH_MATCHES = 200  # in a link, for placing the shots one by one
FEW_POINTS = 300  # a shot that sees fewer also gets those that only one other shot shows


def complete(evidence: Evidence, start: Any, freedom: Freedom, observer: Observer) -> Any:
    """Triangulates all points for the cameras of `start`, and registers the other pictures against them."""
    cache = database_cache(replace(evidence, cameras=cameras_in(start, evidence.cameras)))
    model, options = pycolmap.Reconstruction(), _options(freedom)
    model.load(cache)
    for index in placed_shots(start):
        model.frame(index + 1).rig_from_world = start.image(index + 1).cam_from_world()
        model.register_frame(index + 1)
    mapper = pycolmap.IncrementalMapper(cache)
    mapper.begin_reconstruction(model)
    placing, triangulation = options.get_mapper(), options.get_triangulation()
    for index in observer.counted(placed_shots(model), "Finding the points"):
        mapper.triangulate_image(triangulation, index + 1)
    triangulation.ignore_two_view_tracks = False
    for key in model.reg_image_ids():
        if model.image(key).num_points3D < FEW_POINTS:
            mapper.triangulate_image(triangulation, key)
    triangulation.ignore_two_view_tracks = True
    observer.status("Adjusting the cameras")
    for turn in range(MOST_ROUNDS):
        observer.raise_if_stopping()
        placed = model.num_reg_images()
        mapper.complete_and_merge_tracks(triangulation)
        mapper.filter_points(placing)
        _add_the_rest(mapper, options, observer)
        adjust(model, freedom, 1e-4 if turn else 1e-2)
        if turn and model.num_reg_images() == placed:
            break
    mapper.filter_points(placing)
    return model


def solve_incrementally(evidence: Evidence, observer: Observer) -> tuple[Any, Freedom] | None:
    """Runs COLMAP's incremental mapper. It is slow, but fails in other cases than the global solver does."""
    manager = pycolmap.ReconstructionManager()
    cache = database_cache(replace(evidence, links=list(map(_thinned, evidence.links))))
    pipeline = pycolmap.IncrementalPipeline(_options(Freedom(True, True)), cache, manager)
    placed: list[None] = []

    def count() -> None:
        placed.append(None)
        observer.advance(
            "Placing the photos one by one", min(len(placed), len(evidence.shots)), len(evidence.shots)
        )

    pipeline.add_callback(pycolmap.IncrementalPipelineCallback.NEXT_IMAGE_REG_CALLBACK, count)
    pipeline.run()
    models = [manager.get(index) for index in range(manager.size())]
    if not models:
        return None
    model = pycolmap.Reconstruction(max(models, key=lambda model: model.num_reg_images()))
    freedom = first_freedom(model)
    if not freedom.focal:  # the mapper has let it drift
        for key in model.reg_image_ids():
            model.image(key).camera.params = evidence.cameras[key - 1].params
    return choose_lenses(model, freedom, observer)


def _thinned(link: Link) -> Link:
    """Keeps a link's matches between the best keypoints.

    Every link then keeps the same ones, so tracks stay long.
    """
    return replace(link, rows=link.rows[np.argsort(link.rows.max(axis=1))[:ENOUGH_MATCHES]])


def _add_the_rest(mapper: Any, options: Any, observer: Observer) -> None:
    placing, triangulation = options.get_mapper(), options.get_triangulation()
    triangulation.ignore_two_view_tracks = False
    local = adjustment_options(Freedom(), 1e-3, 10)
    while key := next(
        (key for key in mapper.find_next_images(placing, False) if mapper.register_next_image(placing, key)),
        None,
    ):
        observer.raise_if_stopping()
        mapper.clear_modified_points3D()
        mapper.triangulate_image(triangulation, key)
        mapper.iterative_local_refinement(1, 0.001, placing, local, triangulation, key)


def _options(freedom: Freedom) -> Any:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=usable_cores(), random_seed=0, min_model_size=3, extract_colors=False
    )
    options.ba_refine_focal_length, options.ba_refine_extra_params = freedom.focal, freedom.distortion
    options.max_extra_param = 100  # a long lens has large ones; the verdict judges the lens as a whole
    options.mapper.abs_pose_min_num_inliers, options.mapper.abs_pose_max_error = 15, 6
    options.mapper.filter_min_tri_angle = options.triangulation.min_angle = 1.0
    # A walk straight ahead has no better pair to start from.
    options.mapper.init_max_forward_motion, options.mapper.init_min_tri_angle = 1.0, 8
    # Fewer and shorter adjustments than COLMAP's own, which take most of a run.
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.4
    options.ba_global_max_refinements, options.ba_local_max_refinements = 2, 1
    options.ba_global_function_tolerance, options.ba_local_function_tolerance = 1e-4, 1e-3
    options.ba_local_max_num_iterations = 10
    return options

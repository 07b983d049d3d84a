"""Bundle adjustment, and the choice of each lens's model by what it gains there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pycolmap

from ...core.progress import Observer
from ...core.threads import usable_cores
from .lenses import FISHEYE, PLAIN, as_model, is_plausible
from .scene import poses_of, turning

# Only a camera that rotates reveals its focal length. One that goes straight fits any, with the scene
# stretched to suit.
SLIGHT_TURNING, ENOUGH_TURNING = 0.5, 8  # degrees
SIGNIFICANT, MODEST_ZOOM = 12, 1.5  # a gain in chi squared, and a factor on the focal length
WORTHWHILE = 0.025  # the share of the cost that a freer lens must save; noise alone saves far less
LEAST_SHOTS = 5  # of a camera, for it to get a richer model


@dataclass(frozen=True)
class Freedom:
    """Which intrinsics a bundle adjustment may refine."""

    focal: bool = False
    distortion: bool = False
    centre: bool = False


def adjustment_options(freedom: Freedom, tolerance: float, iterations: int) -> Any:
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=freedom.focal,
        refine_extra_params=freedom.distortion,
        refine_principal_point=freedom.centre,
        print_summary=False,
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 1.5
    options.ceres.min_num_residuals_for_cpu_multi_threading = 10_000
    options.ceres.max_num_images_direct_sparse_cpu_solver = 5000  # iterating converges slowly on a long walk
    solver = options.ceres.solver_options
    solver.function_tolerance, solver.max_num_iterations = tolerance, iterations
    # Ceres' first steps are so damped that they hardly move a lens or bend a long path. Their small gain
    # would pass for convergence.
    solver.initial_trust_region_radius = 1e6
    solver.num_threads = usable_cores()
    return options


def adjust(model: Any, freedom: Freedom, tolerance: float = 1e-4, iterations: int = 50) -> float:
    """Runs bundle adjustment until a step saves less than `tolerance` of the cost, and returns the final
    cost.
    """
    if model.num_reg_images() < 2 or not model.num_points3D():
        return 0.0
    config = pycolmap.BundleAdjustmentConfig()
    for key in model.reg_image_ids():
        config.add_image(key)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    options = adjustment_options(freedom, tolerance, iterations)
    summary = pycolmap.create_default_ceres_bundle_adjuster(options, config, model).solve()
    return float(summary.ceres_summary.final_cost)


def first_freedom(model: Any) -> Freedom:
    is_shown = _turning(model) > ENOUGH_TURNING
    return Freedom(focal=is_shown, distortion=is_shown)


def choose_lenses(model: Any, freedom: Freedom, observer: Observer) -> tuple[Any, Freedom]:
    """Tries ever freer lenses, and keeps each that is plausible and fits clearly better."""
    cost = adjust(model, freedom, 2e-5)
    used = [model.image(key).camera_id for key in model.reg_image_ids()]
    shaped = [key for key in set(used) if not model.camera(key).is_spherical()]
    common = [key for key in shaped if used.count(key) >= LEAST_SHOTS]

    def attempt(freer: Freedom, richer: Mapping[str, str] = {}) -> bool:
        nonlocal model, freedom, cost
        observer.raise_if_stopping()
        changed = [key for key in common if model.camera(key).model_name in richer]
        if freer == freedom and not changed:
            return False
        trial = pycolmap.Reconstruction(model)
        for camera in map(trial.camera, changed):
            other = as_model(camera, richer[camera.model_name])
            camera.model, camera.params = other.model, other.params
        if freer.focal == freedom.focal:
            gain, enough = 1 - adjust(trial, freer, 2e-4, 20) / cost, WORTHWHILE
        else:
            # The way to a barely determined focal length is a long, curved valley of small gains.
            gain = 1 - adjust(trial, freer, 1e-6, 40) / cost
            # A slight turn gains little. That is believed if it is more than chance, and asks for little.
            zooms = [
                trial.camera(key).mean_focal_length() / model.camera(key).mean_focal_length()
                for key in shaped
            ]
            is_modest = _turning(model) > SLIGHT_TURNING and max(*zooms, 1 / min(zooms)) < MODEST_ZOOM
            enough = SIGNIFICANT / (2 * model.compute_num_observations()) if is_modest else WORTHWHILE
        if gain < enough or not all(is_plausible(trial.camera(key)) for key in shaped):
            return False
        model, freedom, cost = trial, freer, adjust(trial, freer)
        return True

    if not (shaped and cost):
        return model, freedom
    attempt(replace(freedom, distortion=True))
    attempt(replace(freedom, focal=True, distortion=freedom.distortion or _turning(model) > SLIGHT_TURNING))
    if freedom.focal and freedom.distortion:
        if attempt(freedom, {PLAIN: "RADIAL"}):
            attempt(freedom, {"RADIAL": FISHEYE})
        if common == shaped:
            attempt(replace(freedom, centre=True))
        attempt(freedom, {PLAIN: "OPENCV", "RADIAL": "OPENCV", FISHEYE: "OPENCV_FISHEYE"})
    return model, freedom


def _turning(model: Any) -> float:
    return turning(poses_of(model, max(model.reg_image_ids(), default=0))[0])

"""Camera poses and points from the matches, by COLMAP's incremental mapper."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pycolmap

from ...core.threads import usable_cores
from .staging import DATABASE, IMAGES, Shot
from .watcher import Watcher


def solve(count: int, watcher: Watcher) -> list[Any]:
    """Each group of photos that could be joined, the largest first."""
    placed: list[None] = []
    (models_folder := Path("sparse")).mkdir()
    mapping = partial(
        pycolmap.incremental_mapping,
        DATABASE,
        IMAGES,
        models_folder,
        _options(),
        initial_image_pair_callback=lambda: placed.append(None),
        next_image_callback=lambda: placed.append(None),
    )
    models = watcher.follow("Placing the photos", mapping, lambda: len(placed), count)
    return sorted(models.values(), key=lambda model: -model.num_reg_images())


def write_model(model: Any, shots: Sequence[Shot], folder: Path) -> None:
    """With the photos' own names and sizes, in place of the working copies'."""
    by_camera = {}
    for image in model.images.values():
        shot = by_camera[image.camera_id] = shots[image.image_id - 1]
        image.name = shot.name
        if shot.scale < 1:
            for point in image.points2D:
                point.xy = point.xy / shot.scale
    for key, shot in by_camera.items():
        camera = model.cameras[key]
        camera.params = [*camera.params[:3] / shot.scale, *camera.params[3:]]
        camera.width, camera.height = shot.size
    model.update_point_3d_errors()
    folder.mkdir(parents=True)
    model.write_binary(folder)


def _options() -> Any:
    options = pycolmap.IncrementalPipelineOptions(num_threads=usable_cores(), random_seed=0, min_model_size=3)
    # Fewer and shorter adjustments than COLMAP's own, which take most of a run.
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.4
    options.ba_global_max_refinements, options.ba_local_max_refinements = 2, 1
    options.ba_global_function_tolerance, options.ba_local_function_tolerance = 1e-5, 1e-3
    options.ba_local_max_num_iterations = 10
    return options

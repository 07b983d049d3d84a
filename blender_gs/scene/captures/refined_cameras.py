"""Moving a capture's cameras to where a training found them, so that its splats lie on their photos."""

import bpy
import numpy as np
from mathutils import Matrix

from ...training.runs.results import Metrics
from ..cameras import FLIP
from .capture_objects import capture_of, photo_cameras

CHANGE_KEY = "gs_refinement"  # of a camera: the 4x4 matrix and the zoom that it has been given


def follow_run(splats: bpy.types.Object, metrics: Metrics) -> None:
    """Applies a run's refined poses to the cameras of the splats' capture, in place of any earlier run's."""
    root = capture_of(splats)
    changes = {change["order"]: change for change in metrics.get("refined_cameras", {}).values()}
    for camera in photo_cameras(root) if root else ():
        change = changes.get(camera.data.gs_photo.order)
        if not (change or CHANGE_KEY in camera) or not (camera.is_editable and camera.data.is_editable):
            continue
        *earlier, earlier_zoom = camera.pop(CHANGE_KEY, [*np.eye(4).flat, 1])
        matrix, zoom = (np.array(change["matrix"]), change["zoom"]) if change else (np.eye(4), 1)
        location, rotation, scale = camera.matrix_basis.decompose()
        move = Matrix(FLIP @ np.reshape(earlier, (4, 4)) @ np.linalg.inv(matrix) @ FLIP)
        camera.matrix_basis = (
            Matrix.LocRotScale(location, rotation, None) @ move @ Matrix.Diagonal((*scale, 1))
        )
        camera.data.lens *= zoom / earlier_zoom
        if change:
            camera[CHANGE_KEY] = [*matrix.ravel().tolist(), zoom]

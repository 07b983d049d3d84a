"""A run's refined cameras in the scene."""

from dataclasses import replace

import bpy
import numpy as np

from blender_gs.capture.reader import read_capture
from blender_gs.scene.captures import capture_objects, refined_cameras
from blender_gs.training.review.alignment import corrected
from blender_gs.training.runs.refined_cameras import changes_of


def test_the_cameras_are_those_of_the_last_run(root, rendered_capture):
    bpy.ops.gs.train(preset="paper", steps=1, width=32)
    splats, capture = bpy.context.view_layer.objects.active, read_capture(rendered_capture)
    for size in (0.01, -0.02, 0):
        expected = [view.camera for view in capture.views]
        expected[2] = corrected(expected[2], size * np.arange(1, 8), 1)
        changes = changes_of([replace(capture.views[2], refined=expected[2])], capture) if size else {}
        refined_cameras.follow_run(splats, {"refined_cameras": changes})
        found = capture_objects.photo_views(splats, bpy.context.evaluated_depsgraph_get())
        for own, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(own.world_to_camera, wanted.world_to_camera, atol=1e-5)
            np.testing.assert_allclose((own.fx, own.cx), (wanted.fx, wanted.cx), rtol=1e-5)

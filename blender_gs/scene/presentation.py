"""The scene's camera, its move and its background, for a web page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import bpy
import numpy as np

from ..core.camera import Camera
from ..core.errors import UserError
from ..formats.page import Presentation
from . import cameras
from .captures.capture_objects import Y_DOWN_TO_Z_UP
from .modifiers.stack import role_of
from .sequences import playback

MOST_FRAMES = 3000  # a longer move is sampled more sparsely


def scene_presentation(
    context: bpy.types.Context, background: tuple[float, float, float]
) -> Presentation | None:
    """Returns the scene's camera move in the axes of an upright export, or None if the user has set no camera
    up.
    """
    scene, render = context.scene, context.scene.render
    if not (cameras.has_own_camera(scene) or cameras.is_photo_camera(scene.camera)):
        return None
    to_world, step = (
        np.array(Y_DOWN_TO_Z_UP, np.float64),
        (scene.frame_end - scene.frame_start) // MOST_FRAMES + 1,
    )

    def view() -> Camera:
        depsgraph = context.evaluated_depsgraph_get()
        size = render.resolution_x, render.resolution_y
        camera = cameras.render_camera(scene.camera.evaluated_get(depsgraph), depsgraph, *size)
        if not isinstance(camera, Camera) or camera.orthographic:
            raise UserError(f'A web page needs a perspective camera, which "{scene.camera.name}" is not.')
        return replace(camera, world_to_camera=camera.world_to_camera @ to_world)

    views, start = [view()], 0
    if _may_move(scene.camera) or any(marker.camera for marker in scene.timeline_markers):
        frames, moving = range(scene.frame_start, scene.frame_end + 1, step), []
        with _quick_frames(scene):
            for frame in frames:
                scene.frame_set(frame)
                moving.append(view())
        if any(
            each.fx != views[0].fx or not np.allclose(each.world_to_camera, views[0].world_to_camera)
            for each in moving
        ):
            views, start = moving, min(max(scene.frame_current - frames.start, 0) // step, len(frames) - 1)
    # A camera rig round tilted splats takes its up direction from its target.
    tracked = (
        each.target for each in scene.camera.constraints if each.type == "TRACK_TO" and each.use_target_z
    )
    target = next(filter(None, tracked), None)
    up = np.array(target.matrix_world.normalized())[:3, 2] if target else np.array([0.0, 0, 1])
    return Presentation(views, up @ to_world[:3, :3], start, render.fps / render.fps_base / step, background)


def _may_move(obj: bpy.types.Object) -> bool:
    is_driven = obj.animation_data or obj.constraints or (obj.data and obj.data.animation_data)
    return bool(is_driven or (obj.parent and _may_move(obj.parent)))


@contextmanager
def _quick_frames(scene: bpy.types.Scene) -> Iterator[None]:
    """Turns off our modifiers and sequences, so that stepping through frames is fast.

    The frame is restored after.
    """
    frame, subframe = scene.frame_current, scene.frame_subframe
    objects = (obj for obj in scene.objects if obj.is_editable)
    ours = [each for obj in objects for each in obj.modifiers if role_of(each) and each.show_viewport]
    with playback.held():
        try:
            for modifier in ours:
                modifier.show_viewport = False
            yield
        finally:
            for modifier in ours:
                modifier.show_viewport = True
            scene.frame_set(frame, subframe=subframe)

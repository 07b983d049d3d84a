"""Captures and their cameras."""

import bpy

from ..operators import camera_path, import_capture, reconstruct, relink_capture
from ..panels import capture
from ..panels.path_picture import release_path_pictures
from ..scene import cameras, settings
from ..scene.appearance.display import cancel_timers
from ..scene.captures import capture_settings
from ..scene.captures.relative_paths import after_loading, before_saving
from .part import Part

PART = Part(
    classes=(
        capture_settings.CaptureSettings,
        settings.PhotoSettings,
        camera_path.CameraPath,
        import_capture.ImportCapture,
        reconstruct.Reconstruct,
        relink_capture.RelinkCapture,
        capture.SourcesMenu,
        capture.CapturePanel,
    ),
    properties=(
        (bpy.types.Object, "gs_capture", capture_settings.CaptureSettings),
        (bpy.types.Camera, "gs_photo", settings.PhotoSettings),
    ),
    handlers=(
        (bpy.app.handlers.save_pre, before_saving),
        (bpy.app.handlers.load_post, after_loading),
        (bpy.app.handlers.depsgraph_update_post, cameras.fit_photos),
    ),
    releases=(cancel_timers, release_path_pictures),
)

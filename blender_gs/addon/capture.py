"""Captures and their cameras."""

import bpy

from ..operators import camera_path, import_capture
from ..panels import capture
from ..scene import settings
from .part import Part

PART = Part(
    classes=(
        settings.CaptureSettings,
        settings.PhotoSettings,
        camera_path.CameraPath,
        import_capture.ImportCapture,
        capture.CapturePanel,
    ),
    properties=(
        (bpy.types.Object, "gs_capture", settings.CaptureSettings),
        (bpy.types.Camera, "gs_photo", settings.PhotoSettings),
    ),
)

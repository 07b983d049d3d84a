"""File > Import > COLMAP Reconstruction."""

from functools import partial
from pathlib import Path

import bpy
from bpy.props import StringProperty

from ..capture.capture import Capture
from ..jobs import worker
from ..scene import cameras, capture_objects, display
from . import background
from .file_browser import ChoosesFile, absolute


class ImportCapture(bpy.types.Operator, ChoosesFile):
    """Import a capture's cameras, photos and points. Choose its folder, or any file of its model"""

    bl_idname = "gs.import_capture"
    bl_label = "Import Capture"

    photos: StringProperty(
        name="Photos",
        description="The folder of the photos, if they are not in the capture's",
        options={"SKIP_SAVE"},
    )

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        column.label(text="Open the folder that holds", icon="INFO")
        column.label(text='"images" and "sparse".', icon="BLANK1")
        self.layout.prop(self, "photos", placeholder="In the capture")

    def execute(self, _context: bpy.types.Context) -> set[str]:
        if not self.filepath:
            return background.refuse(self, "Choose a capture's folder, or a file of its model.")
        photos = absolute(self.photos.strip().strip('"')) if self.photos.strip() else None
        read = partial(worker.read_capture, path=absolute(self.filepath), photos=photos)
        return background.run(self, "Import", read, partial(add_to_scene, photos=photos))


def add_to_scene(
    capture: Capture, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer, photos: Path | None = None
) -> str:
    root = capture_objects.add_capture(scene, capture, photos)
    display.make_active(root, view_layer)
    first = capture_objects.photo_cameras(root)[0]
    if not cameras.has_own_camera(scene):
        scene.camera = first
        cameras.use_photo_format(scene, first)
    display.look_from(scene, first, root.gs_capture.depth * root.scale.x)
    display.open_side_panel(scene)
    changes = display.prepare_for_splats(scene)
    return f"Imported {len(capture.views):,} cameras and {len(capture.points):,} points.{changes}"

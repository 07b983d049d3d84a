"""File > Import > COLMAP Reconstruction."""

import itertools
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from bpy.props import BoolProperty, StringProperty
from mathutils import Euler, Matrix

from ..capture.capture import Capture
from ..jobs import worker
from ..scene import cameras
from ..scene.appearance import display
from ..scene.captures import capture_objects
from . import background, titles
from .file_browser import ChoosesFile, absolute

WIDE = 3  # a capture is wide if its outer cameras are this many viewing distances from its middle
FROM_ABOVE = Euler((1.0, 0, 0.5))


class ImportCapture(bpy.types.Operator, ChoosesFile):
    """Import a capture's cameras, photos and points. Choose its folder, or a COLMAP or transforms file"""

    bl_idname = "gs.import_capture"
    bl_label = "Import Capture"

    photos: StringProperty(
        name="Photos",
        description="The folder of the photos, if they are not in the capture's",
        options={"SKIP_SAVE"},
    )
    check_poses: BoolProperty(
        name="Check Poses",
        description="Test the cameras against the photos, and correct a wrong convention such as flipped "
        "axes. When off, the cameras are imported and trained on just as the file has them",
        default=True,
        options={"SKIP_SAVE"},
    )

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        column.label(text="Open the folder that holds", icon="INFO")
        column.label(text='"images" and "sparse".', icon="BLANK1")
        self.layout.prop(self, "photos", placeholder="In the capture")
        self.layout.prop(self, "check_poses")

    def execute(self, _context: bpy.types.Context) -> set[str]:
        if not self.filepath:
            return background.refuse(self, "Choose a capture's folder, or a file of its model.")
        photos = absolute(self.photos.strip().strip('"')) if self.photos.strip() else None
        read = partial(
            worker.read_capture, path=absolute(self.filepath), photos=photos, check_poses=self.check_poses
        )
        finish = partial(add_to_scene, photos=photos, check_poses=self.check_poses)
        return background.run(self, titles.IMPORT, read, finish)


def add_to_scene(
    capture: Capture,
    scene: bpy.types.Scene,
    view_layer: bpy.types.ViewLayer,
    photos: Path | None = None,
    *,
    check_poses: bool = True,
) -> str:
    root = capture_objects.add_capture(scene, capture, photos)
    if not check_poses:
        root.gs_training.check_poses = False
    display.make_active(root, view_layer)
    photo_cameras = capture_objects.photo_cameras(root)
    first = photo_cameras[0]
    if not cameras.has_own_camera(scene):
        scene.camera = first
        cameras.use_photo_format(scene, first)
    _show(scene, photo_cameras, root.gs_capture.depth * root.scale.x)
    display.open_side_panel()
    changes = display.prepare_for_splats(scene) + _hide_startup_cube(scene, view_layer)
    return f"Imported {len(capture.views):,} cameras and {len(capture.points):,} points.{changes}"


def _hide_startup_cube(scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
    """Hides the start-up cube, which stands just where a capture's subject does.

    Scripts with no window keep it.
    """
    cube = view_layer.objects.get("Cube")
    if (
        bpy.app.background
        or scene.gs_shot.is_set_up
        or not (cube and cube.type == "MESH" and cube.is_editable)
    ):
        return ""
    corners = {vertex.co[:] for vertex in cube.data.vertices[:9]}
    is_plain = corners == set(itertools.product((-1, 1), repeat=3)) and not (
        cube.modifiers or cube.animation_data
    )
    if not is_plain or cube.matrix_world != Matrix() or cube.hide_get(view_layer=view_layer):
        return ""
    cube.hide_set(True, view_layer=view_layer)
    cube.hide_render = True
    return " Hid the start-up cube."


def _show(scene: bpy.types.Scene, photo_cameras: list[bpy.types.Object], depth: float) -> None:
    """Points the viewports as the first photo does or, for a wide capture, at the whole scene from above."""
    radius = float(np.percentile([camera.matrix_world.translation.length for camera in photo_cameras], 90))
    display.look_from(scene, photo_cameras[0], depth)
    for space in display.viewports(scene):
        space.overlay.show_relationship_lines = False  # one to each camera would hide the scene
        space.clip_end = max(space.clip_end, 10 * radius)
        if radius > WIDE * depth:
            view = space.region_3d
            view.view_location, view.view_distance = (0, 0, 0), 3 * radius
            view.view_rotation = FROM_ABOVE.to_quaternion()

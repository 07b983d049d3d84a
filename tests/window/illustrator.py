"""Takes the walk-through's screenshots. It runs inside Blender: see pictures.py."""

from pathlib import Path

import bpy
import hands
from hands import click_in_panel, job

from blender_gs.jobs import live
from blender_gs.operators import background
from blender_gs.scene.appearance import display
from blender_gs.scene.captures import capture_objects

PHOTO = 3  # whose camera the viewport stands at


def screenshot(name):
    yield from hands.move(2, 2)  # off every button
    yield from hands.settle(30)  # until the view is at rest
    yield from hands.screenshot(name)


def main():
    scene, space = bpy.context.scene, hands.area("VIEW_3D").spaces.active
    scene.render.filepath, scene.frame_end = "//frames/", 120
    space.overlay.show_cursor = space.overlay.show_object_origins = False
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("courtyard.blend").resolve()))
    with hands.in_viewport():
        bpy.ops.gs.import_capture(filepath=job.capture)
        bpy.ops.view3d.view_orbit(angle=0.2, type="ORBITUP")
    space.region_3d.view_distance *= 2.6
    yield from screenshot("imported")

    root = bpy.context.view_layer.objects.active
    camera = capture_objects.photo_cameras(root)[PHOTO]
    display.look_from(scene, camera, root.gs_capture.depth)
    # The side panel covers the right of the view.
    space.region_3d.view_location += 0.09 * root.gs_capture.depth * camera.matrix_world.col[0].xyz
    space.lens = 42
    yield from click_in_panel("gs.train")
    yield from hands.until(lambda: live.current.splats and len(live.current.curve) > 15, 3600)
    yield from hands.screenshot("training")
    yield from hands.until(lambda: not background.jobs, 3600)

    space.show_object_viewport_empty = space.show_object_viewport_camera = False
    space.show_object_viewport_light = space.overlay.show_floor = False
    space.overlay.show_axis_x = space.overlay.show_axis_y = False
    with hands.in_viewport():
        bpy.ops.object.select_all(action="DESELECT")
    yield from screenshot("window")
    space.show_object_viewport_camera = True
    yield from click_in_panel("gs.camera_path")
    scene.frame_set(40)
    yield from screenshot("camera_path")

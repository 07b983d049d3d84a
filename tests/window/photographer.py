"""Looks through a capture's camera, with and without splats. It runs inside Blender: see test_live.py."""

import bpy
import hands
from hands import job, seen

from blender_gs.formats.splat_files import read_splats
from blender_gs.jobs import live
from blender_gs.raster.layout import pack


def with_and_without_photo(name):
    data = bpy.context.scene.camera.data
    for suffix, is_on in (("_without", False), ("", True)):
        data.show_background_images = is_on
        yield from hands.settle(10)
        yield from hands.record_view(name + suffix)


def main():
    yield from hands.maximize_viewport()
    with hands.in_viewport():
        bpy.ops.gs.import_capture(filepath=job.capture)
        bpy.ops.gs.view_photo()
    yield from hands.settle(10)
    hands.show_interface(False)
    yield from with_and_without_photo("points")
    bpy.ops.gs.import_splats(filepath=job.ply)
    yield from with_and_without_photo("splats")

    draws = []
    bpy.types.SpaceView3D.draw_handler_add(lambda: draws.append(1), (), "WINDOW", "POST_PIXEL")
    yield from hands.settle(20)
    seen["idle_draws"] = len(draws)
    seen["stored"] = bpy.context.scene.camera.data.show_background_images
    bpy.context.object.hide_set(True)
    yield from hands.settle(10)
    yield from hands.record_view("hidden")

    splats = read_splats(job.ply)
    root = bpy.context.scene.camera.parent
    live.current = live.Live(root.session_uid, splats=live.LiveSplats(pack(splats), len(splats), 3, False, 1))
    hands.area("VIEW_3D").tag_redraw()
    yield from with_and_without_photo("training")
    live.current = None

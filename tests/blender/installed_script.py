"""What test_installed.py runs in a Blender of its own, away from the checkout."""

import sys
from pathlib import Path

import bpy

ADDON = "bl_ext.user_default.blender_gs"


def make_shot(addon, capture):
    bpy.ops.extensions.package_install_files(filepath=addon, repo="user_default", enable_on_install=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("shot.blend").resolve()))
    scene = bpy.context.scene  # the start-up scene, with its cube, camera, grey world and AgX
    bpy.ops.gs.import_capture(filepath=capture)
    bpy.ops.gs.train(preset="paper", steps=900)
    for name in ("photo_00.png", "photo_05.png"):
        bpy.context.view_layer.objects.active = bpy.data.objects[name]
        bpy.ops.gs.view_photo()
        scene.render.filepath = f"//stills/{name}"
        bpy.ops.render.render(write_still=True)
    scene.frame_end, scene.render.filepath = 6, "//frames/"
    bpy.ops.gs.camera_path()
    bpy.ops.render.render(animation=True)
    bpy.ops.wm.save_mainfile()

    assert not {"torch", "pycolmap", "blender_gs"} & set(sys.modules)
    assert list(Path(bpy.utils.resource_path("USER")).rglob("site-packages/pycolmap"))
    bpy.ops.preferences.addon_disable(module=ADDON)
    assert not hasattr(scene, "gs")
    assert not dir(bpy.ops.gs)
    handlers = (each for group in bpy.app.handlers if isinstance(group, list) for each in group)
    assert not any(each.__module__.startswith(ADDON) for each in handlers)


def render_shot():
    bpy.ops.preferences.addon_enable(module=ADDON)  # the bpy module starts with factory preferences
    bpy.ops.wm.open_mainfile(filepath=str(Path("shot.blend").resolve()))
    bpy.ops.render.render(animation=True)


def film(video):
    bpy.ops.preferences.addon_enable(module=ADDON)
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("film.blend").resolve()))
    bpy.ops.gs.reconstruct(filepath=str(Path(video).resolve()))
    bpy.ops.gs.train(preset="preview", steps=300, width=100)
    bpy.context.scene.render.filepath, bpy.context.scene.render.resolution_percentage = "//frame", 25
    bpy.ops.render.render(write_still=True)
    bpy.ops.gs.make_mesh(faces=1000, texture_size=256)
    assert 500 < len(bpy.context.object.data.polygons) <= 1000  # though a room's mesh is ragged


if __name__ == "__main__":
    {"make": make_shot, "render": render_shot, "film": film}[sys.argv[1]](*sys.argv[2:])

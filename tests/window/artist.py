"""An artist's path by mouse and keyboard, from the zip. It runs inside Blender: see test_window.py."""

import importlib
import time
from pathlib import Path

import bpy
import hands
from hands import click_in_panel, job, press_in_viewport, seen

ADDON = "bl_ext.user_default.blender_gs"
# From the window's top left corner, at the factory interface scale.
FILE_MENU, IMPORT_ROW, SUBMENU_X = (45, 12), 311, 330


def module(name):
    return importlib.import_module(f"{ADDON}.{name}")


def jobs():
    return module("operators.background").jobs


def is_shown_live():
    training = module("jobs.live").current
    return training and training.splats


def settings():
    return module("scene.captures.capture_objects").current_capture(bpy.context).gs_training


def splat_objects():
    return [
        obj for obj in bpy.data.objects if obj.type == "POINTCLOUD" and "radiance:base" in obj.data.attributes
    ]


def set_up():
    bpy.ops.extensions.package_install_files(filepath=job.addon, repo="user_default", enable_on_install=True)
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("scene.blend").resolve()))
    yield


def import_capture():
    top = hands.window().height
    yield from hands.click(FILE_MENU[0], top - FILE_MENU[1])
    yield from hands.click(100, top - IMPORT_ROW)
    yield from hands.move(SUBMENU_X, top - IMPORT_ROW)
    yield from hands.screenshot("01_menu")
    yield from hands.click_operator("gs.import_capture", SUBMENU_X, top - IMPORT_ROW)
    yield from hands.until(lambda: hands.area("FILE_BROWSER"))
    yield from hands.move(700, 400)
    yield from hands.press("L", ctrl=True)
    yield from hands.enter_text(f"{job.capture}/")
    yield from hands.click(700, 400)  # the path field keeps the focus otherwise
    yield from hands.screenshot("02_browser")
    buttons = hands.region("FILE_BROWSER", "EXECUTE")
    yield from hands.click(buttons.x + buttons.width - 60, buttons.y + buttons.height / 2)
    yield from hands.until(lambda: bpy.data.pointclouds)
    yield from hands.screenshot("03_imported")
    assert hands.region("VIEW_3D", "UI").active_panel_category == "Splats"
    yield from press_in_viewport("NUMPAD_0")
    yield from hands.screenshot("04_photo")
    yield from press_in_viewport("NUMPAD_0")


def train_and_stop():
    settings().steps, settings().width = 10_000_000, job.width
    with bpy.context.temp_override(window=hands.window()):
        bpy.ops.ed.undo_push()  # as typing them in would
    yield from click_in_panel("gs.train")
    yield from hands.until(is_shown_live, job.patience)
    # Only a Blender that is not blocked gets to this click.
    yield from click_in_panel("gs.stop")
    yield from hands.until(splat_objects)
    yield from press_in_viewport("Z", ctrl=True)
    assert not splat_objects(), "the result is one undo step"


def open_another_file_while_training():
    runs = set(Path("splat_runs").iterdir())
    bpy.ops.wm.save_mainfile()
    yield from click_in_panel("gs.train")
    yield from hands.until(is_shown_live, job.patience)
    bpy.ops.wm.revert_mainfile()
    (run,) = set(Path("splat_runs").iterdir()) - runs
    yield from hands.until(lambda: (run / "metrics.json").exists(), job.patience)
    yield from hands.settle(20)
    assert not jobs()
    assert not splat_objects()


def train():
    settings().steps = job.steps
    yield from click_in_panel("gs.train")
    yield from hands.until(lambda: not jobs() or is_shown_live(), job.patience)
    yield from hands.screenshot("06_training")
    yield from hands.until(lambda: not jobs(), job.patience)
    (splats,) = splat_objects()
    seen.update(run=splats["gs_run"], to_world=[list(row) for row in splats.matrix_world])
    yield from hands.screenshot("07_trained")


def look_around():
    space = hands.area("VIEW_3D").spaces.active
    hands.show_interface(False)
    space.overlay.show_overlays = False
    space.shading.background_type, space.shading.background_color = "VIEWPORT", (0, 0, 0)
    bpy.context.scene.camera.data.show_passepartout = False
    for name, key in (("perspective", "NUMPAD_6"), ("orthographic", "NUMPAD_5"), ("camera", "NUMPAD_0")):
        yield from press_in_viewport(key)
        yield from hands.record_view(name)
    (splats,) = splat_objects()
    positions = splats.data.attributes["position"].data
    original = memoryview(bytearray(12 * len(positions))).cast("f")
    positions.foreach_get("vector", original)
    positions.foreach_set("vector", [-value for value in original])
    yield from hands.record_view("edited")
    positions.foreach_set("vector", original)
    splats.hide_set(True)
    yield from hands.record_view("hidden")
    splats.hide_set(False)


def flip():
    bpy.context.scene.camera = None
    with hands.in_viewport():
        bpy.ops.gs.view_photo()
        bpy.ops.gs.view_photo(step=2)
    seen["photo"] = bpy.context.scene.camera.data.background_images[0].image.filepath_from_user()
    splat_objects()[0].data["gs_vignette"] = job.vignette
    for name in ("photo", "render"):
        yield from press_in_viewport("F")
        yield from hands.record_view(name)
    hands.show_interface(True)
    hands.area("VIEW_3D").spaces.active.overlay.show_overlays = True
    yield from hands.screenshot("08_flipped")
    bpy.context.window_manager.gs_comparison.shows = "SCENE"


def render_a_move():
    scene = bpy.context.scene
    scene.frame_end, scene.render.filepath = job.frames, "//frames/"
    yield from click_in_panel("gs.camera_path")
    yield from hands.screenshot("09_camera_path")
    finished = []
    bpy.app.handlers.render_complete.append(lambda *_: finished.append(True))
    yield from click_in_panel("render.render")
    yield from hands.until(lambda: finished, job.patience)
    yield from hands.screenshot("10_rendered")
    yield from hands.move(500, 400)
    yield from hands.press("ESC")  # back to the viewport
    yield from hands.settle()


def main():
    for step in (
        set_up,
        import_capture,
        train_and_stop,
        open_another_file_while_training,
        train,
        look_around,
        flip,
        render_a_move,
    ):
        print(time.strftime("%X"), step.__name__, flush=True)
        yield from step()
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()
    yield from hands.settle(10)
    hands.show_interface(False)
    space = hands.area("VIEW_3D").spaces.active
    space.overlay.show_overlays = bpy.context.scene.camera.data.show_passepartout = False
    yield from hands.record_view("reopened")

"""Sets a shot up, renders and bakes it by clicks and keys, inside Blender. test_shot.py checks the files."""

from pathlib import Path

import bpy
import hands


def is_idle():
    from blender_gs.operators import background

    return not (background.jobs or bpy.app.is_job_running("RENDER"))


def finish():
    yield from hands.settle()
    yield from hands.until(is_idle, 600)
    yield from hands.settle()


def back_to_viewport():
    yield from hands.press("ESC")
    yield from hands.until(lambda: hands.area("VIEW_3D"))
    yield from hands.settle()


def main():
    hands.unfold("GS_PT_shot")
    bpy.ops.wm.open_mainfile(filepath=str(Path("shot.blend").resolve()), load_ui=False)
    yield from hands.settle()
    panels = [
        each for each in bpy.types.Panel.__subclasses__() if getattr(each, "bl_category", "") == "Splats"
    ]
    others = [each for each in panels if each.bl_idname != "GS_PT_shot"]
    for panel in reversed(others):
        bpy.utils.unregister_class(panel)  # so that the shot's fits the window
    yield from hands.maximize_viewport()
    yield from hands.open_side_panel()
    yield from hands.click_in_panel("gs.setup_shot")
    yield from finish()
    yield from hands.screenshot("set_up")

    yield from hands.press_in_viewport("F12")
    yield from finish()
    bpy.data.images["Render Result"].save_render(str(Path("still.png").resolve()))
    yield from hands.screenshot("still_shown")
    yield from back_to_viewport()

    yield from hands.press_in_viewport("F12", ctrl=True)
    yield from finish()
    yield from back_to_viewport()

    yield from hands.click_in_panel("gs.bake_splat_layers")
    yield from finish()
    yield from back_to_viewport()
    yield from hands.screenshot("baked")
    scene = bpy.context.scene
    hands.seen.update(bake=scene.gs_shot.bake_folder, cache=scene.render.use_render_cache)
    scene.render.filepath = "//baked_"
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("baked.blend").resolve()))

    scene.render.use_multiview = True
    yield from hands.press_in_viewport("F12")
    yield from finish()
    yield from hands.screenshot("refused")
    for panel in others:
        bpy.utils.register_class(panel)

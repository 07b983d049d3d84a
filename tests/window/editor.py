"""Cleaning a scene up by mouse and keyboard. It runs inside Blender, for test_editing.py."""

import bpy
import hands
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Euler, Vector

from blender_gs.operators import background
from blender_gs.scene.splats import splat_objects


def splats():
    return bpy.data.objects["scene"]


def on_screen(point):
    """A point of the splats' own space."""
    view = hands.region("VIEW_3D", "WINDOW")
    x, y = location_3d_to_region_2d(view, view.data, (splats().matrix_world @ Vector(point)))
    return view.x + x, view.y + y


def drag(name, *points, **keys):
    yield from hands.move(*on_screen(points[0]))
    hands.send("LEFTMOUSE", "PRESS", **keys)
    for point in points[1:]:
        yield from hands.move(*on_screen(point))
    yield from hands.screenshot(f"{name}_dragging")
    hands.send("LEFTMOUSE", "RELEASE")
    yield from record(name)


def record(name):
    yield from hands.screenshot(name)
    obj = splats().evaluated_get(bpy.context.evaluated_depsgraph_get())
    selection, columns = splat_objects.read_selection(obj), splat_objects.read_columns(obj)
    x, y = on_screen(hands.job.needle_tip)
    hands.seen[name] = {
        "count": len(columns["position"]),
        "selected": [] if selection is None else np.flatnonzero(selection).tolist(),
        "first_scale": columns["scale"][0].tolist(),
        "to_world": np.array(obj.matrix_world).tolist(),
        "tip_pixel": [int(hands.window().height - y), int(x)],
    }


def type_keys(*keys):
    for key in keys:
        hands.send(
            key, "PRESS", **({"unicode": {"TWO": "2", "THREE": "3"}[key]} if key in {"TWO", "THREE"} else {})
        )
        hands.send(key, "RELEASE")
        yield from hands.settle(2)


def select_and_delete():
    x, y, z = hands.job.needle_tip
    yield from hands.click_in_panel("wm.tool_set_by_id", 0.2)
    yield from drag("box", (x - 0.05, y - 0.05, z), (x + 0.05, y + 0.05, z))
    yield from hands.press_in_viewport("TAB")
    yield from record("edit_mode")
    yield from hands.press_in_viewport("TAB")
    yield from hands.click_in_panel("wm.tool_set_by_id", 0.42)
    yield from drag("lasso", (-1.2, -1.2, 0), (-0.2, -1.2, 0), (-0.7, -0.4, 0), shift=True)
    yield from hands.press_in_viewport("X")
    yield from record("deleted")
    yield from hands.press_in_viewport("Z", ctrl=True)
    yield from record("undone")


def scale_in_edit_mode():
    yield from hands.press_in_viewport("TAB")
    yield from hands.press_in_viewport("S")
    yield from type_keys("TWO", "RET")
    yield from record("scaled")
    yield from hands.press_in_viewport("Z", ctrl=True)
    yield from record("unscaled")
    yield from hands.press_in_viewport("Z", ctrl=True, shift=True)
    yield from record("rescaled")
    yield from hands.press_in_viewport("Z", ctrl=True)
    yield from hands.press_in_viewport("TAB")


def level():
    yield from hands.click_in_panel("gs.level", 0.25)
    yield from hands.click(*on_screen((-2.5, 1, 0)))  # a miss
    for index, point in enumerate(hands.job.floor):
        yield from hands.move(*on_screen(point))
        yield from hands.screenshot(f"picking_{index}")
        yield from hands.click(*on_screen(point))
    yield from record("level")
    yield from hands.click_in_panel("gs.set_scale", 0.6)
    for point in hands.job.floor[:2]:
        yield from hands.click(*on_screen(point))
    yield from hands.screenshot("distance")
    yield from hands.enter_text("3")
    yield from hands.settle()
    if (
        hands.window().modal_operators
        or bpy.context.window_manager.operators[-1].bl_idname != "GS_OT_set_scale"
    ):
        yield from hands.press("RET")
    yield from record("real_scale")


def clean_up():
    yield from hands.click_in_panel("gs.remove_floaters", 0.25)
    yield from hands.until(lambda: not background.jobs)
    yield from record("floaters")
    yield from hands.click_in_panel("gs.delete_selected", 0.25)
    yield from hands.click_in_panel("gs.reduce", 0.25)
    yield from hands.screenshot("reduce_dialog")
    yield from hands.press("RET")
    yield from hands.settle()
    yield from hands.until(lambda: not background.jobs)
    yield from record("reduced")
    yield from hands.press_in_viewport("Z", ctrl=True)
    yield from record("unreduced")
    yield from hands.click_in_panel("gs.crop", 0.15)
    yield from hands.press_in_viewport("S")
    yield from hands.move(300, 300)
    yield from record("cropping")
    yield from hands.press("RET")


def main():
    hands.unfold("GS_PT_edit")
    bpy.data.batch_remove(bpy.data.objects)
    bpy.ops.gs.import_splats(filepath=hands.job.ply)
    splats().rotation_euler, splats().location = (0.3, -0.2, 0.1), (0.3, 0, 0.5)
    yield from hands.maximize_viewport()
    view = hands.area("VIEW_3D").spaces.active.region_3d
    view.view_rotation, view.view_location, view.view_distance = (
        Euler((0.8, 0, 0)).to_quaternion(),
        (1, 0, 0.5),
        8,
    )
    yield from hands.open_side_panel()
    with hands.in_viewport():
        bpy.ops.ed.undo_push()
    yield from record("start")
    for part in (select_and_delete, scale_in_edit_mode, level, clean_up):
        yield from part()

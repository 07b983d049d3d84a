"""Inside Blender: places the cursor, renders a textured world, relights and bakes."""

from pathlib import Path

import bpy
import hands
from bpy_extras.view3d_utils import location_3d_to_region_2d


def finish():
    from blender_gs.operators import background

    yield from hands.settle()
    yield from hands.until(lambda: not (background.jobs or bpy.app.is_job_running("RENDER")), 300)
    yield from hands.settle()


def click_on(point, button, **modifiers):
    view = hands.region("VIEW_3D", "WINDOW")
    x, y = location_3d_to_region_2d(view, view.data, point)
    yield from hands.move(view.x + x, view.y + y)
    yield from hands.press(button, **modifiers)
    if modifiers:
        yield from hands.press("LEFT_SHIFT")  # or it stays down
    yield from hands.settle(8)
    hands.seen.setdefault("cursors", []).append(bpy.context.scene.cursor.location[:])


def render(name):
    yield from hands.press_in_viewport("F12")
    yield from finish()
    bpy.data.images["Render Result"].save_render(str(Path(f"{name}.png").resolve()))
    yield from hands.press("ESC")
    yield from hands.until(lambda: hands.area("VIEW_3D"))
    yield from hands.settle()


def main():
    from blender_gs.compositing import proxy

    proxy.GRID_SIDE, proxy.VIEW_SIDE = 64, 128
    hands.unfold("GS_PT_shot")
    scene, cube = bpy.context.scene, bpy.data.objects["Cube"]
    bpy.ops.gs.import_splats(filepath=hands.job.ply)
    bpy.context.object.matrix_world.identity()
    bpy.context.object.rotation_euler = 0, 0, 0
    cube.hide_set(False)
    cube.hide_render, cube.location, cube.scale = False, (0, 0, 2), (0.5, 0.5, 0.5)
    scene.render.resolution_x, scene.render.resolution_y, scene.gs_shot.light_width = 120, 80, 128
    scene.cycles.samples, scene.cycles.use_denoising = 4, False
    yield from hands.maximize_viewport()
    view = hands.area("VIEW_3D").spaces.active.region_3d
    view.view_location, view.view_distance = (0, 0, 0), 14
    yield from hands.settle(8)
    yield from click_on((2, -1, 0), "RIGHTMOUSE", shift=True)
    yield from click_on((0, 0, 2.5), "RIGHTMOUSE", shift=True)
    yield from click_on((2, 1, 0), "LEFTMOUSE")  # which only selects
    with hands.in_viewport():
        bpy.ops.wm.tool_set_by_id(name="builtin.cursor")
    yield from click_on((1, -2, 0), "LEFTMOUSE")

    tree = scene.world.node_tree
    tree.links.new(tree.nodes.new("ShaderNodeTexChecker").outputs[0], tree.nodes["Background"].inputs[0])
    yield from render("world")
    tree.links.remove(tree.nodes["Background"].inputs[0].links[0])

    for obj in scene.objects:
        obj.select_set(obj == cube)
    bpy.context.view_layer.objects.active = cube
    panels = [
        each for each in bpy.types.Panel.__subclasses__() if getattr(each, "bl_category", "") == "Splats"
    ]
    others = [each for each in panels if each.bl_idname != "GS_PT_shot"]
    for panel in reversed(others):
        bpy.utils.unregister_class(panel)  # so that the shot's fits the window
    yield from hands.open_side_panel()
    yield from hands.click_in_panel("gs.drop_to_surface")
    hands.seen["cube"] = cube.location[:]
    yield from hands.click_in_panel("gs.setup_shot")
    yield from finish()
    yield from render("unlit")
    lamp = bpy.data.objects.new("Lantern", bpy.data.lights.new("Lantern", "POINT"))
    scene.collection.objects.link(lamp)
    lamp.location, lamp.data.energy, lamp.data.color = (1.5, -1, 1.5), 200, (1, 0.3, 0)
    yield from render("lit")
    with hands.in_viewport():
        bpy.ops.gs.bake_light("INVOKE_DEFAULT")
    yield from finish()
    yield from hands.screenshot("baked")
    hands.seen |= {"active": bpy.context.view_layer.objects.active.name, "scenes": len(bpy.data.scenes)}
    hands.seen["drawn_as"] = bpy.context.object.evaluated_get(bpy.context.view_layer.depsgraph).display_type
    for panel in others:
        bpy.utils.register_class(panel)

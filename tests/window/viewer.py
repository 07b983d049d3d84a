"""Splats among meshes, in each way of looking at them. It runs inside Blender: see test_viewport.py."""

import math

import bpy
import gpu
import hands
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Euler

from blender_gs.raster.renderer import Renderer
from blender_gs.viewing import detail

calls = {"upload": [], "draw_deep": []}


def spy_on(name):
    method = getattr(Renderer, name)
    setattr(Renderer, name, lambda *given, **named: calls[name].append(given) or method(*given, **named))


def space():
    return hands.area("VIEW_3D").spaces.active


def splats():
    return bpy.data.objects["wall"]


def select(*objects):
    for obj in bpy.data.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[0] if objects else None


def look(turn=20, tilt=72):
    view = space().region_3d
    view.view_perspective, view.view_location, view.view_distance = "PERSP", (0, 0, 0.6), 9
    view.view_rotation = Euler((math.radians(tilt), 0, math.radians(turn))).to_quaternion()


def set_up():
    yield from hands.maximize_viewport()
    hands.show_interface(False)
    for name in calls:
        spy_on(name)
    detail.FRAME_SECONDS = 100  # so that the machine's speed has no say
    scene = bpy.context.scene
    cube = bpy.data.objects["Cube"]
    for name, (centre, radius) in hands.job.cubes.items():
        copy = bpy.data.objects.new(name, cube.data)
        copy.location, copy.scale = centre, [radius] * 3
        scene.collection.objects.link(copy)
    bpy.data.objects.remove(cube)
    scene.render.engine = "CYCLES"  # which an import leaves as it is, and with it AgX
    scene.cycles.preview_samples = scene.eevee.taa_samples = 1
    scene.render.dither_intensity = 0
    scene.camera.data.show_passepartout, scene.camera.data.shift_x = False, 0.1
    bpy.ops.gs.import_splats(filepath=hands.job.ply)
    splats().matrix_world.identity()
    splats().rotation_euler = 0, 0, 0
    select()
    look()
    hands.seen["gpu"] = gpu.platform.backend_type_get()


def compare(name, wait=0):
    """The view with splats, and without them."""
    for suffix, hidden in (("_bare", True), ("", False)):
        splats().hide_set(hidden)
        yield from hands.settle(wait)
        yield from hands.record_view(name + suffix)


def shadings():
    scene, overlay = bpy.context.scene, space().overlay
    for name, (engine, shading) in hands.job.shadings.items():
        scene.render.engine, space().shading.type = engine, shading
        if engine == "GAUSSIAN_SPLAT":
            scene.view_settings.view_transform = "Standard"
        wait = 15 if shading in {"MATERIAL", "RENDERED"} else 0
        if "EEVEE" in engine:
            yield from hands.settle(5)
            yield from hands.until(lambda: not bpy.app.is_job_running("SHADER_COMPILATION"), 200)
        overlay.show_overlays = False
        yield from compare(name, wait)
        overlay.show_overlays = True
        select(bpy.data.objects["front"])
        yield from compare(f"{name}_overlays", wait)
        select()
    overlay.show_overlays = False
    scene.view_settings.exposure = -1
    yield from hands.record_view("graded")
    space().shading.type = "SOLID"


def projections():
    for name, key in (("orthographic", "NUMPAD_5"), ("side", "NUMPAD_1"), ("camera", "NUMPAD_0")):
        yield from hands.press_in_viewport(key)
        yield from compare(name)
        if name == "side":
            space().overlay.show_overlays = True
            yield from compare("side_overlays")
            space().overlay.show_overlays = False
    look()
    for style in ("ellipsoids", "centres", "splats"):
        bpy.context.scene.gs_view.style = style
        yield from hands.record_view(style)


def local_view():
    for name, obj in (("local_without", bpy.data.objects["front"]), ("local_with", splats())):
        select(obj)
        for step in ("enter", "leave"):
            with hands.in_viewport():
                bpy.ops.view3d.localview(frame_selected=False)
            if step == "enter":
                yield from hands.record_view(name)
    select()


def quad_view():
    calls["upload"].clear()
    for step in ("enter", "leave"):
        with hands.in_viewport():
            bpy.ops.screen.region_quadview()
        yield from hands.settle()
        if step == "enter":
            views = [each for each in hands.area("VIEW_3D").regions if each.type == "WINDOW"]
            for view in views:
                view.data.view_distance = 7
            for number, view in enumerate(views):
                yield from hands.record_view(f"quad_{number}", view)
    hands.seen["uploads_for_quad_view"] = len(calls["upload"])
    look()


def count_work():
    def work_for(action):
        yield from hands.settle(8)
        for each in calls.values():
            each.clear()
        action()
        yield from hands.settle(8)
        hands.seen.setdefault("work", {})[action.__name__] = [len(each) for each in calls.values()]

    def redraw():
        hands.area("VIEW_3D").tag_redraw()

    def change_frame():
        bpy.context.scene.frame_set(7)

    def move_light():
        bpy.data.objects["Light"].location.x += 1

    def move_mesh():
        bpy.data.objects["front"].location.z += 0.1

    def move_splats():
        splats().location.x += 0.1

    def edit_splats():
        splats().data.attributes["position"].data[0].vector.x += 0.1

    for action in (redraw, change_frame, move_light, move_mesh, move_splats, edit_splats):
        yield from work_for(action)
    bpy.data.objects["front"].location.z -= 0.1
    splats().location.x = 0
    splats().data.attributes["position"].data[0].vector.x -= 0.1


def click_on(point, **modifiers):
    view = hands.region("VIEW_3D", "WINDOW")
    x, y = location_3d_to_region_2d(view, view.data, point)
    yield from hands.move(view.x + x, view.y + y)
    yield from hands.press("LEFTMOUSE", **modifiers)
    yield from hands.settle(10)  # or the next is a double click
    hands.seen.setdefault("selected", []).append(
        sorted(obj.name for obj in bpy.context.view_layer.objects.selected)
    )


def clicks():
    space().overlay.show_overlays = True
    yield from hands.settle()
    yield from click_on(hands.job.cubes["behind"][0])
    yield from click_on(hands.job.cubes["front"][0])
    yield from click_on(hands.job.cubes["behind"][0], shift=True)
    yield from click_on((-3.5, 0, 3))
    select(splats())
    yield from hands.press_in_viewport("TAB")
    yield from hands.press_in_viewport("A", alt=True)
    yield from hands.record_view("edit_mode")
    yield from hands.press_in_viewport("A")
    yield from hands.record_view("edit_mode_selected")
    yield from hands.press_in_viewport("A", alt=True)
    yield from hands.press_in_viewport("TAB")
    select()
    space().overlay.show_overlays = False


def slow_back_end():
    detail.FRAME_SECONDS = 0
    for turn in (10, 12, 14, 16, 18, 20):
        look(turn)
        yield from hands.settle(2)
    hands.seen["moving_size"] = min([camera.width, camera.height] for _, _, camera in calls["draw_deep"])
    yield from hands.settle(8)
    yield from hands.record_view("refined")


def stereo():
    """The two eyes take turns, which must not pass for a movement."""
    bpy.context.scene.render.use_multiview = True
    yield from hands.settle(20)
    calls["draw_deep"].clear()
    hands.area("VIEW_3D").tag_redraw()
    yield from hands.settle(10)
    hands.seen["frames_in_still_stereo"] = len(calls["draw_deep"])
    yield from hands.screenshot("stereo")


def main():
    for step in (
        set_up,
        shadings,
        projections,
        local_view,
        quad_view,
        clicks,
        count_work,
        slow_back_end,
        stereo,
    ):
        print(step.__name__, flush=True)
        yield from step()
    hands.seen["stored"] = [splats().display_type, splats().visible_camera]
    bpy.ops.preferences.addon_disable(module="blender_gs")
    hands.seen["restored"] = splats().evaluated_get(bpy.context.evaluated_depsgraph_get()).display_type

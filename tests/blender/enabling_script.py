"""A new Blender that enables the add-on repeatedly, for test_enabling.py. It prints what it found as JSON."""

import gc
import importlib
import json
import os
import sys
import threading
from pathlib import Path

import bpy
from bl_ui.space_toolsystem_toolbar import VIEW3D_PT_tools_active

timers, drawers = [], set()


def note_timers_and_drawers():
    """Blender lists neither."""
    register, space = bpy.app.timers.register, bpy.types.SpaceView3D
    add, remove = space.draw_handler_add, space.draw_handler_remove
    bpy.app.timers.register = lambda timer, **options: timers.append(timer) or register(timer, **options)
    space.draw_handler_add = lambda *given: drawers.add(handle := add(*given)) or handle
    space.draw_handler_remove = lambda handle, region: drawers.remove(handle) or remove(handle, region)


def registered():
    gc.collect()
    types = [getattr(bpy.types, name) for name in dir(bpy.types)]
    owners = (bpy.types.Object, bpy.types.Scene, bpy.types.Camera, bpy.types.WindowManager)
    keymaps = (each for config in bpy.context.window_manager.keyconfigs for each in config.keymaps)
    return {
        "types": dir(bpy.types),
        "operators": dir(bpy.ops.gs),
        "properties": [owner.bl_rna.properties.keys() for owner in owners],
        "handlers": [len(group) for group in bpy.app.handlers if isinstance(group, list)],
        "menu entries": sum(
            max(len(getattr(getattr(each, "draw", 0), "_draw_funcs", "1")), 1) - 1 for each in types
        ),
        "engines": [sorted(each.COMPAT_ENGINES) for each in types if hasattr(each, "COMPAT_ENGINES")],
        "tools": {str(mode): len(tools) for mode, tools in VIEW3D_PT_tools_active._tools.items()},
        "keys": [
            item.idname for each in keymaps for item in each.keymap_items if item.idname.startswith("gs.")
        ],
        "timers": [repr(timer) for timer in timers if bpy.app.timers.is_registered(timer)],
        "drawers": len(drawers),
        "threads": threading.active_count(),
        "temporary files": sorted(path.name for path in Path(os.environ["TMPDIR"]).iterdir()),
    }


def work_without_splats():
    bpy.ops.wm.read_homefile()
    bpy.data.objects["Cube"].modifiers.new("Nodes", "NODES")
    bpy.context.scene.frame_set(2)
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    bpy.context.view_layer.update()
    bpy.types.GS_PT_edit.poll(bpy.context)  # the side panel asks on any tab
    bpy.ops.gs.pick_object.poll()  # and so does each click


def work_with_splats():
    bpy.ops.gs.import_splats(filepath=str(ply))
    bpy.context.scene.render.resolution_percentage = 2
    bpy.ops.render.render()
    importlib.import_module("blender_gs.operators.background").is_interactive = lambda _: True
    bpy.ops.gs.remove_floaters()  # still under way


blend, ply = map(Path, sys.argv[1:])
note_timers_and_drawers()
found, modules = {"before": registered()}, set(sys.modules)
bpy.ops.preferences.addon_enable(module="blender_gs")
found["enabled"] = registered()
work_without_splats()
bpy.ops.preferences.addon_disable(module="blender_gs")
found["imported"] = sorted(set(sys.modules) - modules)

bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.gs.import_splats(filepath=str(ply))
modules = set(sys.modules)
bpy.ops.preferences.addon_disable(module="blender_gs")
found["imported to disable"] = sorted(set(sys.modules) - modules)

bpy.ops.preferences.addon_enable(module="blender_gs")
work_with_splats()
bpy.ops.preferences.addon_disable(module="blender_gs")
found["after"] = registered()
found["back ends"] = sum(type(each).__name__.endswith("Backend") for each in gc.get_objects())
print(json.dumps(found))

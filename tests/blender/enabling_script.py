"""In a new process: enables the add-on, works on a file with no splats, and prints what that imported."""

import json
import sys

import bpy

# The bpy module has numpy loaded, where Blender has not. This makes any import of it show.
for name in [name for name in sys.modules if name.split(".")[0] in {"numpy", "gpu"}]:
    del sys.modules[name]
before = set(sys.modules)
bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.wm.read_homefile()
bpy.data.objects["Cube"].modifiers.new("Nodes", "NODES")
bpy.context.scene.frame_set(2)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1])
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.context.view_layer.update()
for panel in bpy.types.Panel.__subclasses__():
    if (
        panel.__module__.startswith("blender_gs")
        and hasattr(panel, "poll")
        and not hasattr(panel, "bl_parent_id")
    ):
        panel.poll(bpy.context)
bpy.ops.gs.pick_object.poll()
bpy.ops.preferences.addon_disable(module="blender_gs")
print(json.dumps(sorted(set(sys.modules) - before)))

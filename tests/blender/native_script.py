"""Opens the file that it is given with the add-on, in Blender 5.3 or newer, and renders it with Cycles."""

import sys

import bpy

bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
scene = bpy.context.scene
evaluated = bpy.data.objects["Splats"].evaluated_get(bpy.context.evaluated_depsgraph_get())
assert evaluated.data.type == evaluated.original.data.type == "GAUSSIAN_SPLAT"
scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 16, False
scene.view_settings.view_transform = "Standard"
bpy.ops.render.render(write_still=True)

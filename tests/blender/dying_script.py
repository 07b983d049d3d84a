"""A Blender that trains in a file that was never saved, for test_faults_processes.py to end."""

import sys

import bpy

from blender_gs.jobs.job import PrintedJob

PrintedJob.INTERVAL_SECONDS = 0
bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.gs.import_capture(filepath=sys.argv[1])
bpy.ops.gs.train(preset="paper", steps=10**6, width=32)
print("The script went on")

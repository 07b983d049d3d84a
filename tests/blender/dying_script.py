"""A Blender that trains in a file that was never saved, for test_faults_processes.py to end."""

import signal
import sys

import bpy

from blender_gs.jobs.job import PrintedJob

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
PrintedJob.INTERVAL_SECONDS = 0
bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.gs.import_capture(filepath=sys.argv[1])
bpy.ops.gs.train(preset="paper", steps=10**6, width=32)
print("The script went on")

"""The command line's commands. The worker, which Blender starts, runs the same commands with JSON output."""

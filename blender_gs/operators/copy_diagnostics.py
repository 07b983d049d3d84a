"""The Copy Diagnostics button."""

import bpy
import gpu

from ..jobs.diagnostics import diagnostics
from ..scene import preferences
from . import background, titles


class CopyDiagnostics(bpy.types.Operator):
    """Copy versions, hardware and self-test results for a bug report. The text names none of your files"""

    bl_idname = "gs.copy_diagnostics"
    bl_label = "Copy Diagnostics"

    def execute(self, _context: bpy.types.Context) -> set[str]:
        python = preferences.trainer_python()
        blender = [f"Blender {bpy.app.version_string}, with the device set to {preferences.device()}"]
        if not bpy.app.background:
            display = (
                gpu.platform.backend_type_get(),
                gpu.platform.renderer_get(),
                gpu.platform.version_get(),
            )
            blender.append(f"Display: {', '.join(display)}")

        def copy(text: str, *_: object) -> str:
            if bpy.app.background:  # There is no clipboard without a window.
                return text
            bpy.context.window_manager.clipboard = text
            return "The diagnostics are on the clipboard."

        return background.run(self, titles.DIAGNOSTICS, lambda job: diagnostics(job, python, blender), copy)

"""Free Undo Memory, which the add-on offers once the undo history holds gigabytes of splats."""

import bpy

from ..scene.splats.undo_memory import history
from . import background


class FreeUndoMemory(bpy.types.Operator):
    """Drop the oldest undo steps, of all your work, since they hold copies of the splats"""

    bl_idname = "gs.free_undo_memory"
    bl_label = "Free Undo Memory"

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return bool(history.held_bytes) or background.unavailable(cls, "The undo history holds no splats")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_confirm(
            self,
            event,
            title=f"Undo holds up to {history.held_bytes / 1e9:.1f} GB of splats",
            message=f"Keep only the last {history.steps_to_keep()} undo steps, of all your work?",
            confirm_text="Drop Older Steps",
            icon="WARNING",
        )

    def execute(self, _context: bpy.types.Context) -> set[str]:
        history.drop_old_steps(self.bl_label)
        return {"FINISHED"}

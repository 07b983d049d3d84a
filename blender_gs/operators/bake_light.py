"""The Bake Light button."""

import bpy

from ..core.errors import UserError
from ..shot import light_bake
from . import background
from .shot import BAKE_LIGHT, can_change_shot, waiting_for


class BakeLight(bpy.types.Operator):
    """Make a copy of the splats with this frame's lamps and tint in their colors, for export"""

    bl_idname = "gs.bake_light"
    bl_label = BAKE_LIGHT
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        shot = context.scene.gs_shot
        if context.mode != "OBJECT":
            return background.unavailable(cls, "Switch to Object Mode")
        return can_change_shot(
            cls, context, bool(shot.is_intact and shot.lit_surfaces), "Set the shot up first"
        )

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            copy = light_bake.begin(context.scene)
        except UserError as error:
            return background.refuse(self, str(error))
        name = copy.name if copy else None
        try:
            if copy:
                light_bake.bake(copy, "INVOKE_DEFAULT" if background.is_interactive(self) else "EXEC_DEFAULT")
        except RuntimeError as error:
            self.report({"ERROR"}, str(error))

        def finish(_: None, scene: bpy.types.Scene, layer: bpy.types.ViewLayer) -> str:
            points = light_bake.collect(bpy.data.scenes[name]) if name else None
            names = ", ".join(f'"{obj.name}"' for obj in light_bake.add_relit_copies(scene, layer, points))
            return (
                f"Baked the light into {names}, and hid the originals. "
                "Export Splats writes these copies. "
                "The shot still renders the originals, which the lamps light anew in each frame."
            )

        return background.run(self, BAKE_LIGHT, waiting_for("OBJECT_BAKE"), finish)

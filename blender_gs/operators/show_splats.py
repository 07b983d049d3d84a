"""The button that switches a scene to the splat engine and the photos' colours, where an import did not."""

import bpy

from ..scene.appearance import colors
from ..scene.settings import ENGINE_ID


class ShowSplats(bpy.types.Operator):
    """Switch to the Gaussian Splats engine and the Standard view transform, for the photos' colors"""

    bl_idname = "gs.show_splats"
    bl_label = "Use the Splat Engine"
    bl_options = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.render.engine = ENGINE_ID
        colors.prepare_colors(context.scene)
        colors.use_photo_colors(context.scene)
        return {"FINISHED"}

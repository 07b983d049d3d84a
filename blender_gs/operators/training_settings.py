"""The small buttons beside the training's settings."""

import bpy
from bpy.props import StringProperty
from mathutils import Matrix

from ..scene.appearance import display
from ..scene.captures import capture_objects

BOX_SIZE = 0.3  # half a side, per unit of viewing distance


class _OnCapture:
    bl_options = {"UNDO", "INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a capture that is not linked from another file")  # type: ignore[attr-defined]
        return bool((root := capture_objects.current_capture(context)) and root.is_editable)


class ResetSetting(_OnCapture, bpy.types.Operator):
    """Go back to the preset's value"""

    bl_idname = "gs.reset_training_setting"
    bl_label = "Reset"

    name: StringProperty(name="Setting", description="Its name in `gs_training`")

    def execute(self, context: bpy.types.Context) -> set[str]:
        root = capture_objects.current_capture(context)
        assert root
        root.gs_training.property_unset(self.name)
        return {"FINISHED"}


class AddBox(_OnCapture, bpy.types.Operator):
    """Add a box at the 3D cursor. Move, turn and scale it around what matters most"""

    bl_idname = "gs.add_training_box"
    bl_label = "Add Training Box"

    def execute(self, context: bpy.types.Context) -> set[str]:
        root = capture_objects.current_capture(context)
        assert root
        box = bpy.data.objects.new(f"{root.name} Box", None)
        box.empty_display_type, box.show_in_front, box.parent = "CUBE", True, root
        size = BOX_SIZE * root.gs_capture.depth * root.matrix_world.median_scale
        box.matrix_parent_inverse = root.matrix_world.inverted_safe()
        box.matrix_basis = Matrix.Translation(context.scene.cursor.location) @ Matrix.Scale(size, 4)
        root.users_collection[0].objects.link(box)
        root.gs_training.box = box
        display.make_active(box, context.view_layer)
        return {"FINISHED"}

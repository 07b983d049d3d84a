"""What the operators that edit the active splat object share."""

import bpy
from bpy.props import EnumProperty

from ..core.errors import UserError
from ..scene.sequences import playback
from ..scene.splats import selection, splat_objects
from ..scene.splats.selection import Mask
from . import background


class EditsSplats:
    bl_options = {"REGISTER", "UNDO"}
    changes_data = True
    needs_object_mode = False  # undo in Edit Mode restores only the points, and not the object

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = context.view_layer.objects.active
        if not splat_objects.has_splats(obj):
            trouble = "Select a splat object"
        elif not obj.is_editable or (cls.changes_data and not obj.data.is_editable):
            trouble = "These splats are linked from another file. Make them local first"
        elif cls.changes_data and playback.is_sequence(obj):
            trouble = "A sequence's splats come from its files on each frame. Use Crop and Look on it"
        elif cls.needs_object_mode and obj.mode != "OBJECT":
            trouble = "Leave Edit Mode first"
        else:
            return True
        cls.poll_message_set(trouble)  # type: ignore[attr-defined]
        return False

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            message = self.edit(context, context.view_layer.objects.active)
        except UserError as error:
            return background.refuse(self, str(error))
        if message:
            self.report({"INFO"}, message)  # type: ignore[attr-defined]
        return {"FINISHED"}

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> str | None:
        raise NotImplementedError


class SelectsSplats(EditsSplats):
    mode: EnumProperty(
        name="Mode",
        description="What becomes of the splats that are selected already",
        items=[
            ("SET", "Set", "Replace the selection", "SELECT_SET", 0),
            ("ADD", "Extend", "Add to the selection", "SELECT_EXTEND", 1),
            ("SUB", "Subtract", "Take from the selection", "SELECT_SUBTRACT", 2),
            ("AND", "Intersect", "Keep only those that were selected already", "SELECT_INTERSECT", 3),
        ],
        options={"SKIP_SAVE"},
    )

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> str:
        # Blender's point tools act on all objects in Edit Mode, so none may keep an old selection.
        together = {each.data: each for each in context.view_layer.objects if each.mode == "EDIT"}
        objects = filter(splat_objects.has_splats, (together | {obj.data: obj}).values())
        count = sum(selection.select(each, self.choose(context, each), self.mode) for each in objects)
        return f"{count:,} splats selected"

    def choose(self, context: bpy.types.Context, obj: bpy.types.Object) -> Mask:
        raise NotImplementedError

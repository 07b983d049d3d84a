"""Adding the Isolate, Crop, Look and Hide Sky modifiers."""

import bpy
from bpy.props import BoolProperty, EnumProperty

from ..core.errors import UserError
from ..scene import subjects
from ..scene.modifiers import crop, isolate, look, sky, stack
from ..scene.modifiers.node_builder import modifiers_of
from ..scene.splats.point_data import point_count
from .splat_edit import EditsSplats


class AddsModifier(EditsSplats):
    changes_data = False
    needs_object_mode = True


class IsolateSubject(AddsModifier, bpy.types.Operator):
    """Hide the floor and the background, and leave the main object. To choose another, crop round it first"""

    bl_idname = "gs.isolate_subject"
    bl_label = "Isolate Subject"
    changes_data = True

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> str:
        if modifiers_of(obj, isolate.ROLE):
            raise UserError(f'"{obj.name}" is isolated already. Remove its Isolate modifier to begin again.')
        context.view_layer.update()
        subject = subjects.subject_of(context, obj)
        if not subject.is_distinct:
            raise UserError("No one object stands out here. Crop round the one that you want, and try again.")
        stack.sort_in(obj, isolate.add_isolate(obj, subjects.world_splats(context, obj), subject))
        return "Isolated the subject. Margin and Floor adjust it"


class AddCrop(AddsModifier, bpy.types.Operator):
    """Hide the splats outside a shape, which you can then move, scale and animate"""

    bl_idname = "gs.crop"
    bl_label = "Crop"

    shape: EnumProperty(
        name="Shape",
        description="What bounds the splats",
        items=[
            ("BOX", "Box", "A new box", "CUBE", 0),
            ("SPHERE", "Sphere", "A new sphere", "SPHERE", 1),
            (
                "MESH",
                "Mesh",
                "The closed mesh that is selected too, or one that you choose later",
                "MESH_MONKEY",
                2,
            ),
        ],
    )
    invert: BoolProperty(
        name="Keep Outside",
        description="Hide the splats inside the shape, and keep those outside",
        options={"SKIP_SAVE"},
    )

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        shape = self.shape.title()
        context.view_layer.update()
        if shape in crop.EMPTY_DISPLAYS:
            bounds = crop.new_shape(obj, shape)
            if point_count(obj.data):
                crop.fit_shape(bounds, subjects.subject_of(context, obj))
        elif bounds := next(
            (each for each in context.view_layer.objects.selected if each.type == "MESH"), None
        ):
            bounds.display_type, bounds.hide_render = "WIRE", True
        stack.sort_in(obj, crop.add_crop(obj, shape, bounds, invert=self.invert))
        if bounds:
            select_for_editing(self, context, bounds)


class AddLook(AddsModifier, bpy.types.Operator):
    """Add tint, exposure, saturation, opacity and size to this object, each of which can be animated"""

    bl_idname = "gs.add_look"
    bl_label = "Add Look"

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> None:
        if modifiers_of(obj, look.ROLE):
            raise UserError(f'"{obj.name}" has a Look modifier already.')
        stack.sort_in(obj, look.add_look(obj))


class HideSky(AddsModifier, bpy.types.Operator):
    """Hide or show the far dome of splats that training made for the sky. Hidden, it is not exported"""

    bl_idname = "gs.hide_sky"
    bl_label = "Hide Sky"

    hide: BoolProperty(
        name="Hide", description="Untick to show the sky again", default=True, options={"SKIP_SAVE"}
    )

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> None:
        if self.hide and not sky.has_sky(obj):
            raise UserError(f'"{obj.name}" has no splats that are marked as sky.')
        sky.set_hidden(obj, self.hide)


def select_for_editing(
    operator: bpy.types.Operator, context: bpy.types.Context, helper: bpy.types.Object
) -> None:
    """Selects the helper object, so that G, R and S move it. The splats stay active, so their panel stays."""
    if operator.options.is_invoke:
        context.view_layer.update()
        for each in context.view_layer.objects:
            each.select_set(each == helper)

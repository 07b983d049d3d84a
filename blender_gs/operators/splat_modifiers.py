"""Adding the Crop, Look and Hide Sky modifiers."""

import bpy
from bpy.props import BoolProperty, EnumProperty

from ..core.errors import UserError
from ..scene.modifiers import crop, look, sky
from ..scene.modifiers.node_builder import modifiers_of
from .splat_edit import EditsSplats


class _AddsModifier(EditsSplats):
    changes_data = False
    needs_object_mode = True


class AddCrop(_AddsModifier, bpy.types.Operator):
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
    invert: BoolProperty(name="Keep Outside", description="Cut a hole instead", options={"SKIP_SAVE"})

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        shape = self.shape.title()
        context.view_layer.update()
        if shape in crop.EMPTY_DISPLAYS:
            bounds = crop.new_shape(obj, shape)
        elif bounds := next(
            (each for each in context.view_layer.objects.selected if each.type == "MESH"), None
        ):
            bounds.display_type, bounds.hide_render = "WIRE", True
        crop.add_crop(obj, shape, bounds, invert=self.invert)
        look.keep_after_crops(obj)
        # The splats stay active, so that the panel stays. G, R and S go to the shape.
        if bounds and self.options.is_invoke:
            context.view_layer.update()
            for each in context.view_layer.objects:
                each.select_set(each == bounds)


class AddLook(_AddsModifier, bpy.types.Operator):
    """Add tint, exposure, saturation, opacity and size to this object, each of which can be animated"""

    bl_idname = "gs.add_look"
    bl_label = "Add Look"

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> None:
        if modifiers_of(obj, look.ROLE):
            raise UserError(f'"{obj.name}" has a Look modifier already.')
        look.add_look(obj)


class HideSky(_AddsModifier, bpy.types.Operator):
    """Hide or show the far dome of splats that training made for the sky. Hidden, it is not exported"""

    bl_idname = "gs.hide_sky"
    bl_label = "Hide Sky"

    hide: BoolProperty(name="Hide", default=True, options={"SKIP_SAVE"})

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> None:
        if self.hide and not sky.has_sky(obj):
            raise UserError(f'"{obj.name}" has no splats that are marked as sky.')
        sky.set_hidden(obj, self.hide)

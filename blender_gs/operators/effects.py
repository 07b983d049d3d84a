"""Adding the modifiers that move splats: Reveal, Dissolve and Deform."""

import bpy
import numpy as np
from bpy.props import EnumProperty

from ..core.errors import UserError
from ..scene import subjects
from ..scene.modifiers import cage, deform, deformers, stack, transitions
from ..scene.splats import selection
from .splat_modifiers import AddsModifier, select_for_editing


class AddReveal(AddsModifier, bpy.types.Operator):
    """Make the splats appear, from a point or in a sweep. Key its Factor from 0 to 1"""

    bl_idname = "gs.add_reveal"
    bl_label = "Reveal"

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> None:
        stack.sort_in(obj, transitions.add_reveal(obj))


class AddDissolve(AddsModifier, bpy.types.Operator):
    """Blow the splats away like dust. Key its Factor from 0 to 1"""

    bl_idname = "gs.add_dissolve"
    bl_label = "Dissolve"

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> None:
        stack.sort_in(obj, transitions.add_dissolve(obj))


class AddDeform(AddsModifier, bpy.types.Operator):
    """Bend the splats by a lattice, a curve or an armature. Their shapes follow their centers"""

    bl_idname = "gs.add_deform"
    bl_label = "Deform"

    deformer: EnumProperty(
        name="By",
        description="What bends the splats",
        items=[
            ("LATTICE", "Lattice", "The lattice that is selected too, or a new one", "MOD_LATTICE", 0),
            ("CURVE", "Curve", "The curve that is selected too, or a new one", "MOD_CURVE", 1),
            ("ARMATURE", "Armature", "The armature that is selected too", "MOD_ARMATURE", 2),
        ],
    )

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        context.view_layer.update()
        deformer = next(
            (each for each in context.view_layer.objects.selected if each.type == self.deformer), None
        )
        if self.deformer == "ARMATURE" and not (
            deformer and any(bone.use_deform for bone in deformer.data.bones)
        ):
            raise UserError("Select an armature with deforming bones, and then the splats with Shift.")
        subject, splats = subjects.subject_of(context, obj), subjects.world_splats(context, obj)
        positions = splats.positions[selection.shown(context, obj) & splats.is_finite].astype(np.float64)
        if not deformer:
            deformer = deformers.new_deformer(obj, self.deformer, subject)
            select_for_editing(self, context, deformer)
        radius = np.abs(subject.axes) @ subject.half_sizes
        stack.sort_in(
            obj, deform.add_deform(obj, cage.new_cage(obj, deformer, positions, subject.centre, radius))
        )

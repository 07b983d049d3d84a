"""Selecting splats by their properties, and what is then done with them in any mode."""

from contextlib import suppress

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty

from ..core.errors import UserError
from ..core.splats import sigmoid
from ..editing import traits
from ..editing.connected import connected
from ..scene import subjects
from ..scene.appearance import display
from ..scene.splats import selection
from ..scene.splats.point_data import keep_points, point_count
from ..scene.splats.selection import Mask, Seen
from .splat_edit import EditsSplats, SelectsSplats

LARGEST_SHARE = 0.01  # Size starts at a length that selects this share, as scenes have any scale


class SelectBy(SelectsSplats, bpy.types.Operator):
    """Select splats by a property, as it is after modifiers"""

    bl_idname = "gs.select_by"
    bl_label = "Select Splats By"

    trait: EnumProperty(
        name="Property",
        description="What to select splats by",
        items=[
            ("SIZE", "Size", "Large splats, such as blurs"),
            ("ELONGATION", "Elongation", "Long, thin splats, which show as needles"),
            ("OPACITY", "Opacity", "Faint splats, such as haze"),
            ("COLOR", "Color", "Close to a color"),
        ],
    )
    size: FloatProperty(
        name="Longer Than",
        description="Select splats that are longer than this, such as large blurs",
        default=0.5,
        min=0,
        step=1,
        precision=3,
        subtype="DISTANCE",
        options={"SKIP_SAVE"},
    )
    elongation: FloatProperty(
        name="More Than",
        description="Select splats that are this many times as long as they are wide, such as needles",
        default=20,
        min=1,
        step=50,
        precision=1,
    )
    opacity: FloatProperty(
        name="Fainter Than",
        description="Select splats whose opacity is below this, such as haze",
        default=0.05,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    color: FloatVectorProperty(
        name="Color",
        description="The color to look for",
        default=(1, 1, 1),
        min=0,
        max=1,
        subtype="COLOR_GAMMA",
    )
    tolerance: FloatProperty(
        name="Tolerance",
        description="How far a color may differ. Black to white is 1",
        default=0.15,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    invert: BoolProperty(name="Invert", description="Select the others", options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if self.trait == "SIZE" and not self.properties.is_property_set("size"):
            with suppress(UserError):  # which `execute` reports
                for part in selection.seen_splats(context, context.view_layer.objects.active, others=False)[
                    :1
                ]:
                    self.size = np.nanquantile(traits.sizes(*part.placed)[::7], 1 - LARGEST_SHARE)
        return self.execute(context)

    def draw(self, _context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        for name in (
            "trait",
            self.trait.lower(),
            *(["tolerance"] if self.trait == "COLOR" else []),
            "invert",
            "mode",
        ):
            self.layout.prop(self, name)

    def choose(self, context: bpy.types.Context, obj: bpy.types.Object) -> Mask:
        seen = selection.seen_splats(context, obj, others=False)
        chosen = [self._matches(part) != self.invert for part in seen]
        return selection.source_mask(seen, chosen, point_count(obj.data))

    def _matches(self, part: Seen) -> Mask:
        match self.trait:
            case "SIZE":
                return traits.sizes(*part.placed) > self.size
            case "ELONGATION":
                return traits.elongations(*part.placed) > self.elongation
            case "OPACITY":
                return sigmoid(part.splats.opacity_logits) < self.opacity
            case _:
                return traits.color_distances(part.splats, self.color[:]) <= self.tolerance


class SelectConnected(SelectsSplats, bpy.types.Operator):
    """Add all the splats that are connected to the selected ones, as Select Linked does for a mesh"""

    bl_idname = "gs.select_connected"
    bl_label = "Select Connected"

    reach: FloatProperty(
        name="Reach",
        description="How wide a gap still counts as connected. 2 bridges gaps twice as wide",
        default=1,
        min=0.1,
        max=20,
        step=10,
    )
    stop_at_floor: BoolProperty(
        name="Stop at the Floor",
        description="Do not spread along the floor to all that stands on it",
        default=True,
    )

    def draw(self, _context: bpy.types.Context) -> None:
        self.layout.prop(self, "reach")
        self.layout.prop(self, "stop_at_floor")

    def choose(self, context: bpy.types.Context, obj: bpy.types.Object) -> Mask:
        seeds = selection.selected(obj)
        if not seeds.any():
            if obj != context.view_layer.objects.active:
                return seeds
            raise UserError("Select a few splats first, with the brush for instance.")
        splats, usable = subjects.world_splats(context, obj), selection.shown(context, obj)
        if self.stop_at_floor and (floor := subjects.subject_of(context, obj).floor):
            is_raised = floor.heights(splats.positions) > floor.thickness
            if 2 * np.count_nonzero(seeds & is_raised) > np.count_nonzero(seeds):
                usable &= is_raised
        seeds[usable] = connected(splats.take(usable), seeds[usable], self.reach)
        return seeds


class SelectAll(EditsSplats, bpy.types.Operator):
    """Change the selection of all the splats that are shown"""

    bl_idname = "gs.select_all"
    bl_label = "Select All Splats"

    action: EnumProperty(
        name="Action",
        description="How the selection changes",
        items=[
            ("SELECT", "All", "Select all"),
            ("DESELECT", "None", "Deselect all"),
            ("INVERT", "Invert", "Select the others"),
        ],
    )

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        if self.action == "DESELECT":
            selection.select(obj, np.zeros(point_count(obj.data), bool))
        else:
            selection.select(obj, selection.shown(context, obj), "XOR" if self.action == "INVERT" else "SET")


class DeleteSelected(EditsSplats, bpy.types.Operator):
    """Delete the selected splats"""

    bl_idname = "gs.delete_selected"
    bl_label = "Delete Splats"

    def edit(self, _context: bpy.types.Context, obj: bpy.types.Object) -> str:
        mask = _some_selected(obj)
        keep_points(obj.data, np.flatnonzero(~mask))
        return f"Deleted {np.count_nonzero(mask):,} splats"


class SeparateSelected(EditsSplats, bpy.types.Operator):
    """Move the selected splats to an object of their own"""

    bl_idname = "gs.separate_selected"
    bl_label = "Separate Splats"
    needs_object_mode = True

    def edit(self, context: bpy.types.Context, obj: bpy.types.Object) -> str:
        mask, cloud = _some_selected(obj), obj.data.copy()
        keep_points(cloud, np.flatnonzero(mask))
        keep_points(obj.data, np.flatnonzero(~mask))
        part = obj.copy()
        part.data = cloud
        selection.select(part, np.zeros(point_count(cloud), bool))
        for collection in obj.users_collection:
            collection.objects.link(part)
        display.make_active(part, context.view_layer)
        return f"Separated {point_count(cloud):,} splats"


def _some_selected(obj: bpy.types.Object) -> Mask:
    mask = selection.selected(obj)
    if not mask.any():
        raise UserError("No splats are selected.")
    return mask

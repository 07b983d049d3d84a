"""Landing the 3D cursor on splats, which Blender's own depth pick does not see.

Blender still handles the click, so the user's keymap and tool decide whether it places the cursor. If it did,
the cursor then slides along the pointer's ray to the splats that are seen there.
"""

from contextlib import suppress

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

from ..core.errors import UserError
from ..scene import cameras
from ..scene.modifiers.sky import has_sky
from ..scene.splats import visibility
from .pick_object import splats_at

NEAR_PIXELS = 3  # between the pointer and a cursor that this click has placed
SKY_DEPTHS = 50  # Splats that are this many times as far as the cursor was are the sky, where it does not go.


class PlaceCursor(bpy.types.Operator):
    """Put the 3D cursor on the splats under the pointer"""

    bl_idname = "gs.place_cursor"
    bl_label = "Place Cursor"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("There are no splats")
        return visibility.may_have_splats(context.view_layer.depsgraph)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        before, pointer = context.scene.cursor.location.copy(), (event.mouse_region_x, event.mouse_region_y)
        place = {"window": context.window, "area": context.area, "region": context.region}

        def after_blender() -> None:
            if bpy.context.scene.cursor.location != before:
                # The viewport shows an error of the splats itself, and the click may have closed it.
                with suppress(UserError, TypeError), bpy.context.temp_override(**place):
                    _land(bpy.context, pointer)

        if context.region_data:
            bpy.app.timers.register(after_blender)
        return {"PASS_THROUGH"}


def _land(context: bpy.types.Context, pointer: tuple[int, int]) -> None:
    cursor, region, view = context.scene.cursor, context.region, context.region_data
    shown_at = location_3d_to_region_2d(region, view, cursor.location)
    if (
        shown_at
        and (shown_at - Vector(pointer)).length < NEAR_PIXELS
        and (hit := splats_at(context, *pointer))
    ):
        camera, (depth, owner) = cameras.viewport_camera(view, 1, 1), hit
        x, y, z, _ = camera.world_to_camera @ cursor.location.to_4d()
        if has_sky(owner) and depth > SKY_DEPTHS * z:
            return
        spread = 1 if camera.orthographic else depth / z
        cursor.location = (camera.camera_to_world @ (x * spread, y * spread, depth, 1))[:3]

"""A viewport's settings, as far as they bear on how splats are painted into it."""

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d

from ..core.pixels import to_linear
from ..scene.appearance.colors import film_background
from ..scene.settings import ENGINE_ID
from ..scene.splats.splat_objects import has_splats
from .painter import Look, Triple

CURSOR_RADIUS = 11  # pixels: its ring, at interface scale 1


def is_splat_engine(context: bpy.types.Context) -> bool:
    return bool(context.space_data.shading.type == "RENDERED" and context.engine == ENGINE_ID)


def lacks_mesh_depth(context: bpy.types.Context) -> bool:
    """EEVEE, Cycles and the like leave the meshes' depth in the viewport only for the overlays' sake."""
    space = context.space_data
    is_rendered = space.shading.type == "RENDERED" and context.engine != "BLENDER_WORKBENCH"
    return bool((is_rendered or space.shading.type == "MATERIAL") and not space.overlay.show_overlays)


def read_look(context: bpy.types.Context) -> Look:
    space, view, theme = context.space_data, context.region_data, context.preferences.themes[0].view_3d
    background = film_background(context.scene) if space.shading.type == "RENDERED" else None
    cursor = location_3d_to_region_2d(context.region, view, context.scene.cursor.location)
    radius = CURSOR_RADIUS * context.preferences.system.ui_scale
    return Look(
        x_ray=_x_ray(space.shading),
        is_editing=context.mode == "EDIT_POINTCLOUD" and has_splats(context.edit_object),
        is_side_view=view.is_orthographic_side_view and not view.is_perspective,
        backdrop=(*_linear(background), 1) if background else (0, 0, 0, 0),
        cursor=(cursor.x, cursor.y, radius) if cursor and space.overlay.show_cursor else (0, 0, 0),
        selection=(_linear(theme.object_active), _linear(theme.object_selected)),
    )


def _x_ray(shading: bpy.types.View3DShading) -> float | None:
    if shading.type == "WIREFRAME":
        return shading.xray_alpha_wireframe if shading.show_xray_wireframe else None
    is_on = shading.type == "SOLID" and shading.show_xray and shading.xray_alpha < 1
    return shading.xray_alpha if is_on else None


def _linear(srgb: Triple) -> Triple:
    red, green, blue = to_linear(np.array(srgb, np.float32)).tolist()
    return red, green, blue

"""How viewports show splats."""

import bpy
from bpy.props import EnumProperty

from .. import cameras
from . import display


class ViewSettings(bpy.types.PropertyGroup):
    style: EnumProperty(
        name="Display As",
        description="How viewports draw splats. Renders are not affected",
        items=[
            ("splats", "Splats", "As they are rendered", 0),
            ("ellipsoids", "Ellipsoids", "Each splat as a solid shape", 1),
            ("centres", "Centers", "Each splat as a dot", 2),
        ],
        options=set(),
        update=lambda _self, _context: display.redraw_viewports(),
    )


def _show_comparison(comparison: "ComparisonSettings", context: bpy.types.Context) -> None:
    if comparison.shows != "SCENE" and context.area and context.area.type == "VIEW_3D":
        context.space_data.region_3d.view_perspective = "CAMERA"
    display.redraw_viewports()


class ComparisonSettings(bpy.types.PropertyGroup):
    """These are stored on the window manager, so that flipping to the photo is neither saved nor an undo
    step.
    """

    shows: EnumProperty(
        name="Compare",
        description="Switch between the photo and the splats, while you look through a capture's camera",
        items=[
            ("SCENE", "Scene", "The viewport as it is"),
            ("PHOTO", "Photo", "The camera's photo, without lens distortion"),
            ("RENDER", "Render", "The splats alone, at the training's size and with the lens's vignette"),
        ],
        update=_show_comparison,
    )


def viewed_photo_camera(context: bpy.types.Context) -> bpy.types.Object | None:
    """The capture's camera that the context's viewport looks through."""
    space = context.space_data
    if not space or space.type != "VIEW_3D":
        return None
    view = context.region_data or space.region_3d
    camera = space.camera if space.use_local_camera else context.scene.camera
    return camera if view.view_perspective == "CAMERA" and cameras.is_photo_camera(camera) else None


def compared_camera(context: bpy.types.Context) -> bpy.types.Object | None:
    return None if context.window_manager.gs_comparison.shows == "SCENE" else viewed_photo_camera(context)

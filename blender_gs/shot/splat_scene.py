"""The hidden scene that draws the splats. Blender renders it after the meshes and before the compositor.

The user's scene is its background set, so it has the same objects with no copies to keep in step.
"""

from typing import NamedTuple, cast

import bpy

from ..core.camera import Camera
from ..core.errors import UserError
from ..scene.appearance.colors import has_colored_world
from ..scene.cameras import render_camera
from ..scene.temporary_settings import assign
from .lamps import shows_world_apart

SHOT_ENGINE_ID = "GAUSSIAN_SPLAT_SHOT"
COPIED = (
    *("use_motion_blur", "motion_blur_shutter", "motion_blur_position", "use_multiview"),
    *("pixel_aspect_x", "pixel_aspect_y", "fps", "fps_base", "frame_map_old", "frame_map_new"),
    *("resolution_x", "resolution_y", "resolution_percentage", "use_border", "use_crop_to_border"),
    *("border_min_x", "border_min_y", "border_max_x", "border_max_y"),
)


class Pass(NamedTuple):
    name: str
    channels: str
    socket: str  # of a Render Layers node
    role: str  # the input of the shot's node group
    file: str  # the start of a baked file's name


# In the order of compositing.layers.Layers. No other engine has a pass named Splat Depth.
PASSES = (
    Pass("Combined", "RGBA", "Image", "Splats", "splats_"),
    Pass("Front", "RGBA", "Front", "Front", "front_"),
    Pass("Splat Depth", "Z", "Splat Depth", "Splat Depth", "depth_"),
    Pass("Splat Holdout", "RGBA", "Splat Holdout", "Holdout", "holdout_"),
)
# By this, a Blender without the add-on sees whether the meshes still are where they were baked.
MESH_DEPTH = Pass("Depth", "Z", "Depth", "Baked Mesh Depth", "mesh_depth_")
BAKED = (*PASSES, MESH_DEPTH)


def new_splat_scene(scene: bpy.types.Scene) -> bpy.types.Scene:
    hidden = bpy.data.scenes.new(".Splats, which need the add-on or a bake")  # Blender's error names it
    hidden.render.engine = SHOT_ENGINE_ID
    hidden.background_set = scene
    return hidden


def allow_render(scene: bpy.types.Scene, is_allowed: bool = True) -> None:
    """Allows or blocks rendering.

    While the hidden scene has no camera, any Blender exits with 1 before it writes a frame.
    """
    if hidden := scene.gs_shot.splat_scene:
        assign(
            hidden, "camera", hidden.background_set and hidden.background_set.camera if is_allowed else None
        )


def shot_camera(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> Camera:
    if not scene.camera:
        raise UserError("A shot needs a camera. Add one, or use Camera Path.")
    if scene.render.use_multiview:
        raise UserError("A shot cannot be in stereo. Turn Stereoscopy off in the Output properties.")
    if scene.camera.type != "CAMERA" or scene.camera.data.type not in {"PERSP", "ORTHO"}:
        raise UserError("A shot needs a perspective or orthographic camera.")
    size = scene.render.resolution_x, scene.render.resolution_y
    return cast("Camera", render_camera(scene.camera.evaluated_get(depsgraph), depsgraph, *size))


def film_names(scene: bpy.types.Scene) -> list[str]:
    fields = scene.gs_film.bl_rna.properties
    return [each.identifier for each in fields if each.is_runtime and not each.is_hidden]


def match(scene: bpy.types.Scene, evaluated: bpy.types.Scene, layer: bpy.types.ViewLayer) -> None:
    """Gives the hidden scene this frame's camera and settings."""
    shot = scene.gs_shot
    hidden = shot.splat_scene
    assign(hidden, "camera", scene.camera)
    for name in COPIED:
        assign(hidden.render, name, getattr(evaluated.render, name))
    for name in film_names(scene):
        assign(hidden.gs_film, name, getattr(evaluated.gs_film, name))
    assign(hidden.view_layers[0], "use_motion_blur", layer.use_motion_blur)
    _copy_curve(scene.render.motion_blur_shutter_curve, hidden.render.motion_blur_shutter_curve)
    # Splats blend over one colour as they do in their own engine.
    assign(hidden.render, "film_transparent", shot.use_transparent or shows_world_apart(scene))
    assign(hidden, "world", scene.world if has_colored_world(evaluated) else None)


def _copy_curve(source: bpy.types.CurveMapping, target: bpy.types.CurveMapping) -> None:
    wanted, present = (
        [(tuple(point.location), point.handle_type) for point in mapping.curves[0].points]
        for mapping in (source, target)
    )
    if wanted != present:
        points = target.curves[0].points
        while len(points) > len(wanted):
            points.remove(points[1])
        while len(points) < len(wanted):
            points.new(0.5, 0.5)
        for point, (location, handle_type) in zip(points, wanted, strict=True):
            point.location, point.handle_type = location, handle_type
        target.update()
        target.id_data.update_tag()

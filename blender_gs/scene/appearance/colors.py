"""Colour management and the world, as far as they affect splats."""

from collections.abc import Callable

import bpy
import numpy as np
from mathutils import Color

from ...core.pixels import to_srgb
from ...film.light import Pixels
from ...raster.pipeline import BLACK, Colour
from ..settings import ENGINE_ID

DEFAULT_WORLD_GREY = 0.05  # the grey of the start-up file and of a new world, to within 2%


def has_default_colors(scene: bpy.types.Scene) -> bool:
    view = scene.view_settings
    graded = view.exposure != 0 or view.gamma != 1 or view.use_curve_mapping or view.use_white_balance
    chosen = scene.gs_film.has_chosen_colors or scene.display_settings.display_device != "sRGB"
    return view.view_transform == "AgX" and view.look == "None" and not graded and not chosen


def use_photo_colors(scene: bpy.types.Scene) -> None:
    """Splats hold finished sRGB colours, which any other view transform would grade a second time."""
    scene.view_settings.view_transform = "Standard"
    if scene.render.dither_intensity == scene.render.bl_rna.properties["dither_intensity"].default:
        scene.render.dither_intensity = 0
    scene.gs_film.has_chosen_colors = True


def prepare_colors(scene: bpy.types.Scene) -> list[str]:
    """Sets the view transform and the world up for splats, if they are at Blender's defaults.

    Returns the changes.
    """
    changes = []
    if has_default_colors(scene):
        use_photo_colors(scene)
        changes.append("the Standard view transform")
    # Training had black behind the splats, and grey would show through wherever they are thin.
    world = scene.world
    if (
        world
        and world.is_editable
        and is_default_grey(world_color(world))
        and (shader := plain_shader(world))
    ):
        _source(shader.inputs["Color"]).default_value = (*BLACK, 1)
        changes.append("a black world")
    return changes


def follow_engine(scene: bpy.types.Scene, *_: object) -> None:
    """Sets the colours up once for a user who picks the splat engine by hand, since AgX would wash the frames
    out.
    """
    is_settled = scene.gs_film.has_chosen_colors or scene.gs_shot.is_set_up  # a shot restores the colours
    if scene.render.engine == ENGINE_ID and scene.is_editable and not is_settled:
        if has_default_colors(scene):
            use_photo_colors(scene)
        scene.gs_film.has_chosen_colors = True


def to_working_space(pixels: Pixels) -> None:
    """Converts linear Rec. 709 to the scene's working space, in place."""
    _convert(pixels, Color.from_rec709_linear_to_scene_linear)


def from_working_space(pixels: Pixels) -> None:
    """Converts the scene's working space to linear Rec. 709, in place."""
    _convert(pixels, Color.from_scene_linear_to_rec709_linear)


def _convert(pixels: Pixels, conversion: Callable[[Color], Color]) -> None:
    primaries = np.eye(4, dtype=np.float32)
    primaries[:3, :3] = [conversion(Color(row)) for row in np.eye(3)]
    if not np.allclose(primaries, np.eye(4), atol=1e-3):
        for rows in np.array_split(pixels, len(pixels) // 16 + 1):  # a few at a time stay in the cache
            rows[:] = rows @ primaries


def film_background(scene: bpy.types.Scene) -> Colour | None:
    """Returns the world's colour in sRGB, in which splats blend over it, or None for a transparent film.

    During a render, pass the evaluated scene, since only its world is animated.
    """
    if scene.render.film_transparent:
        return None
    if scene.world is None:
        return BLACK
    linear = Color(world_color(scene.world)).from_scene_linear_to_rec709_linear()
    red, green, blue = to_srgb(np.array(linear, np.float32)).tolist()
    return red, green, blue


def world_color(world: bpy.types.World) -> Colour:
    """Returns the world's scene-linear colour. For a textured world, that is its viewport colour."""
    red, green, blue = world.color
    if shader := plain_shader(world):
        color, strength = (_source(shader.inputs[name]).default_value for name in ("Color", "Strength"))
        shaded = [strength * value for value in color[:3]]
        # Scripts often set the viewport colour alone.
        if not is_default_grey(shaded) or is_default_grey(world.color):
            red, green, blue = shaded
    elif is_default_grey(world.color):
        return BLACK
    return red, green, blue


def has_textured_world(scene: bpy.types.Scene) -> bool:
    return scene.world is not None and plain_shader(scene.world) is None


def has_colored_world(scene: bpy.types.Scene) -> bool:
    """Tells whether the world has one plain colour.

    Blender's default grey does not count, since nobody chose it and training had black behind the splats.
    """
    if scene.world is None or has_textured_world(scene):
        return False
    color = world_color(scene.world)
    return any(color) and not is_default_grey(color)


def plain_shader(world: bpy.types.World) -> bpy.types.Node | None:
    output = world.node_tree and world.node_tree.get_output_node("ALL")
    links = output.inputs["Surface"].links if output else ()
    shader = links[0].from_node if links else None
    is_plain = shader and shader.type in {"BACKGROUND", "EMISSION"} and not shader.mute
    return shader if shader and is_plain and all(map(_is_constant, shader.inputs)) else None


def _source(socket: bpy.types.NodeSocket) -> bpy.types.NodeSocket:
    return socket.links[0].from_socket if socket.is_linked else socket


def _is_constant(socket: bpy.types.NodeSocket) -> bool:
    """Tells whether a socket's value is typed in, or taken from a Color or Value node."""
    source = _source(socket)
    return bool(source == socket or (source.node.type in {"RGB", "VALUE"} and source.type == socket.type))


def is_default_grey(color: Colour | list[float]) -> bool:
    return all(abs(value / DEFAULT_WORLD_GREY - 1) < 0.02 for value in color)

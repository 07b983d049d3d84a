"""The toolbar's Splat Box, Splat Lasso and Splat Brush, in Object Mode and in Edit Mode."""

import itertools
from typing import Any

import bpy
from gpu_extras.presets import draw_circle_2d

MODES = ("OBJECT", "EDIT_POINTCLOUD")
# An icon of Blender's own for each, by the name of the operator.
SHAPES = {
    "box": "ops.generic.select_box",
    "lasso": "ops.generic.select_lasso",
    "brush": "ops.generic.select_circle",
}
type _Key = tuple[str, dict[str, Any], dict[str, Any]]  # an operator, its event and its properties
_KEYS: tuple[_Key, ...] = (
    ("gs.delete_selected", {"type": "X"}, {}),
    ("gs.delete_selected", {"type": "DEL"}, {}),
    ("gs.select_all", {"type": "A"}, {"action": "SELECT"}),
    ("gs.select_all", {"type": "A", "alt": True}, {"action": "DESELECT"}),
    ("gs.select_all", {"type": "I", "ctrl": True}, {"action": "INVERT"}),
)
_CONNECTED: _Key = ("gs.select_connected", {"type": "L", "ctrl": True}, {})
_BRUSH_KEYS: list[_Key] = [
    (
        "wm.context_scale_int",
        {"type": key, "repeat": True},
        {"data_path": "scene.gs_editing.radius", "value": factor},
    )
    for key, factor in (("LEFT_BRACKET", 0.8), ("RIGHT_BRACKET", 1.25))
]
_DRAGS = {"SET": {}, "ADD": {"shift": True}, "SUB": {"ctrl": True}, "AND": {"shift": True, "ctrl": True}}


def tool_name(shape: str) -> str:
    return f"gs.{shape}_tool"


def _draw_settings(
    context: bpy.types.Context, layout: bpy.types.UILayout, tool: bpy.types.WorkSpaceTool
) -> None:
    layout.prop(context.scene.gs_editing, "through")
    if tool.idname == tool_name("brush"):
        layout.prop(context.scene.gs_editing, "radius")


def _draw_brush(context: bpy.types.Context, _tool: object, pointer: tuple[int, int]) -> None:
    draw_circle_2d(pointer, (1, 1, 1, 1), context.scene.gs_editing.radius, segments=48)


def _tool(shape: str, mode: str) -> Any:
    drags = [
        (f"gs.select_{shape}", {"type": "LEFTMOUSE", **keys}, {"mode": name}) for name, keys in _DRAGS.items()
    ]
    # Edit Mode has these keys already. In Object Mode they would act on the whole object.
    entries: list[_Key] = [
        *drags,
        _CONNECTED,
        *(_KEYS if mode == "OBJECT" else ()),
        *(_BRUSH_KEYS if shape == "brush" else ()),
    ]
    fields = {
        "bl_space_type": "VIEW_3D",
        "bl_context_mode": mode,
        "bl_idname": tool_name(shape),
        "bl_label": f"Splat {shape.title()}",
        "bl_description": f"Select the splats seen under a {shape}. Shift extends, and Ctrl subtracts",
        "bl_icon": SHAPES[shape],
        "bl_keymap": tuple(
            (operator, {"value": "PRESS", **event}, {"properties": list(values.items())})
            for operator, event, values in entries
        ),
        "draw_settings": _draw_settings,
        "draw_cursor": _draw_brush if shape == "brush" else None,
    }
    return type(f"Splat{shape.title()}Tool", (bpy.types.WorkSpaceTool,), fields)


_TOOLS = [[_tool(shape, mode) for shape in SHAPES] for mode in MODES]


def add_tools() -> None:
    for group in _TOOLS:
        bpy.utils.register_tool(group[0], separator=True, group=True)
        for before, tool in itertools.pairwise(group):
            bpy.utils.register_tool(tool, after={before.bl_idname})


def remove_tools() -> None:
    for group in _TOOLS:
        for tool in reversed(group):
            bpy.utils.unregister_tool(tool)

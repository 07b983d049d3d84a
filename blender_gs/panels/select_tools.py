"""The toolbar's Splat Box and Splat Lasso, in Object Mode and in Edit Mode."""

from typing import Any

import bpy

MODES = ("OBJECT", "EDIT_POINTCLOUD")
# An icon of Blender's own for each, by the name of the operator.
SHAPES = {"box": "ops.generic.select_box", "lasso": "ops.generic.select_lasso"}
_KEYS: tuple[tuple[str, dict[str, Any], dict[str, str]], ...] = (
    ("gs.delete_selected", {"type": "X"}, {}),
    ("gs.delete_selected", {"type": "DEL"}, {}),
    ("gs.select_all", {"type": "A"}, {"action": "SELECT"}),
    ("gs.select_all", {"type": "A", "alt": True}, {"action": "DESELECT"}),
    ("gs.select_all", {"type": "I", "ctrl": True}, {"action": "INVERT"}),
)
_DRAGS = {"SET": {}, "ADD": {"shift": True}, "SUB": {"ctrl": True}, "AND": {"shift": True, "ctrl": True}}


def tool_name(shape: str) -> str:
    return f"gs.{shape}_tool"


def _draw_settings(context: bpy.types.Context, layout: bpy.types.UILayout, _tool: object) -> None:
    layout.prop(context.scene.gs_editing, "through")


def _tool(shape: str, mode: str) -> Any:
    drags = [
        (f"gs.select_{shape}", {"type": "LEFTMOUSE", **keys}, {"mode": name}) for name, keys in _DRAGS.items()
    ]
    # Edit Mode has these keys already. In Object Mode they would act on the whole object.
    entries = [*drags, *(_KEYS if mode == "OBJECT" else ())]
    fields = {
        "bl_space_type": "VIEW_3D",
        "bl_context_mode": mode,
        "bl_idname": tool_name(shape),
        "bl_label": f"Splat {shape.title()}",
        "bl_description": f"Select the splats that are seen in a {shape}. Shift extends, and Ctrl subtracts",
        "bl_icon": SHAPES[shape],
        "bl_keymap": tuple(
            (operator, {"value": "PRESS", **event}, {"properties": list(values.items())})
            for operator, event, values in entries
        ),
        "draw_settings": _draw_settings,
    }
    return type(f"Splat{shape.title()}Tool", (bpy.types.WorkSpaceTool,), fields)


_TOOLS = [(_tool("box", mode), _tool("lasso", mode)) for mode in MODES]


def add_tools() -> None:
    for box, lasso in _TOOLS:
        bpy.utils.register_tool(box, separator=True, group=True)
        bpy.utils.register_tool(lasso, after={box.bl_idname})


def remove_tools() -> None:
    for box, lasso in _TOOLS:
        bpy.utils.unregister_tool(lasso)
        bpy.utils.unregister_tool(box)

"""The side panel as Blender would draw it, but into a list."""

from contextlib import contextmanager
from types import SimpleNamespace

import bpy

from blender_gs.addon import PARTS

CLASSES = [cls for part in PARTS for cls in part.classes]


class Layout:
    """Checks that each operator, property and icon exists."""

    def __init__(self, drawn, unfolded):
        self.drawn, self.unfolded = drawn, unfolded

    def __getattr__(self, name):
        assert name in bpy.types.UILayout.bl_rna.functions
        return lambda *_, **__: Layout(self.drawn, self.unfolded)

    def panel(self, _name, default_closed):
        return self, self if self.unfolded or not default_closed else None

    def label(self, text="", icon="NONE", **_):
        assert icon in bpy.types.UILayout.bl_rna.functions["label"].parameters["icon"].enum_items
        self.drawn.texts.append(text)

    def progress(self, text, **_):
        self.label(text)

    def prop(self, owner, name, **_):
        self.drawn.properties.append(owner.bl_rna.properties[name].identifier)

    def operator(self, name, text=None, icon="NONE", **_):
        label = operator_named(name).get_rna_type().name
        self.label(label if text is None else text, icon)
        self.drawn.buttons.append(button := SimpleNamespace(operator=name))
        return button


def operator_named(name):
    group, _, action = name.partition(".")
    return getattr(getattr(bpy.ops, group), action)


@contextmanager
def drawing(*, unfolded=False):
    """Gives a layout, whose `drawn` then tells what was put into it."""
    drawn = SimpleNamespace(texts=[], buttons=[], properties=[])
    area = next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    with bpy.context.temp_override(area=area, region=area.regions[-1]):
        yield Layout(drawn, unfolded)
    drawn.text, drawn.operators = " ".join(drawn.texts), [button.operator for button in drawn.buttons]


def side_panel(*, unfolded=False):
    with drawing(unfolded=unfolded) as layout:
        for panel in CLASSES:
            if getattr(panel, "bl_category", "") == "Splats":
                parent = getattr(bpy.types, getattr(panel, "bl_parent_id", panel.bl_idname))
                is_open = unfolded or "DEFAULT_CLOSED" not in getattr(parent, "bl_options", ())
                if is_open and all(
                    each.poll(bpy.context) for each in (parent, panel) if hasattr(each, "poll")
                ):
                    panel.draw(SimpleNamespace(layout=layout), bpy.context)
    return layout.drawn


def click(name):
    """That operator's button. Of several, the one that names most."""
    properties = max((vars(button) for button in side_panel().buttons if button.operator == name), key=len)
    operator_named(properties.pop("operator"))(**properties)

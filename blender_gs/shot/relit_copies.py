"""Whether frames show Bake Light's copies or their originals.

The viewport shows the copies. A shot needs the originals, which it lights anew in each frame. Where no shot
does so, frames show what the viewport does.
"""

import bpy

from ..scene.settings import ENGINE_ID
from ..scene.temporary_settings import is_borrowed, restore, set_temporarily
from .shadows import mesh_layer

KEY = "gs_relit"  # true on the copies, and false on their originals


def follow_engine(scene: bpy.types.Scene) -> None:
    """Renders the copies for as long as the splat engine stands in for the shot's."""
    wanted = _swapped(scene) if scene.render.engine == ENGINE_ID else []
    for obj in (obj for obj in scene.objects if KEY in obj):
        if obj in wanted and not is_borrowed(obj, "hide_render"):
            set_temporarily(obj, "hide_render", not obj[KEY])
        elif obj not in wanted and is_borrowed(obj, "hide_render"):
            restore(obj)


def hand_over(scene: bpy.types.Scene) -> str:
    """Makes the copies ordinary splats as the shot goes. Returns a sentence on that, if there are any."""
    swapped = _swapped(scene)
    for obj in (obj for obj in scene.objects if KEY in obj and obj.is_editable):
        restore(obj)
        if obj in swapped:
            obj.hide_render = not obj[KEY]
        del obj[KEY]
    return "Frames now show the relit copies, as the viewport does." if swapped else ""


def _swapped(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """The copies that the viewport shows and the originals that it hides, unless it shows no copy."""
    layer = mesh_layer(scene)
    marked = (obj for obj in scene.objects if KEY in obj and obj.name in layer.objects)
    found = [obj for obj in marked if obj.hide_get(view_layer=layer) != bool(obj[KEY])]
    return found if any(obj[KEY] for obj in found) else []

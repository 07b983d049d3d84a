"""The order of the add-on's modifiers on an object."""

import bpy

from ..transforms.moved_centres import OWN_NODES_KEY
from . import crop, deform, isolate, look, transitions

# Modifiers that hide splats come first, to save the others work and so that a crop does not cut splats that
# an effect has moved.
ORDER = (isolate.ROLE, crop.ROLE, look.ROLE, deform.ROLE, transitions.REVEAL, transitions.DISSOLVE)


def role_of(modifier: bpy.types.Modifier) -> str | None:
    return (
        modifier.node_group.get(OWN_NODES_KEY) if modifier.type == "NODES" and modifier.node_group else None
    )


def sort_in(obj: bpy.types.Object, new: bpy.types.Modifier) -> None:
    """Moves a modifier that was just added up, past those of ours that should follow it.

    Isolate and Look also pass the user's own nodes, which might hide the splats in instances.
    """
    role, index = role_of(new), obj.modifiers.find(new.name)
    passes_others = role in {isolate.ROLE, look.ROLE}
    for place, other in reversed(list(enumerate(obj.modifiers))[:index]):
        other_role = role_of(other)
        if (other_role in ORDER and ORDER.index(other_role) > ORDER.index(role)) or (
            passes_others and not other_role
        ):
            index = place
        elif not passes_others:
            break
    obj.modifiers.move(obj.modifiers.find(new.name), index)

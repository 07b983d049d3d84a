"""The Isolate modifier: hides all but the subject, by attributes that say how far each splat is from it."""

import bpy

from ...core.splats import Splats
from ...framing import isolation
from ...framing.subject import Subject
from ..splats.point_data import write_columns
from .node_builder import Nodes, add_modifier
from .node_graph import Socket

ROLE = "Isolate"
GAP, DEPTH = "gs_subject_gap", "gs_subject_depth"  # splats that are joined later have zeros, and so are kept


def add_isolate(obj: bpy.types.Object, splats: Splats, subject: Subject) -> bpy.types.Modifier:
    """Adds the modifier and its attributes. `splats` are the object's own, in world space."""
    columns = {GAP: isolation.gaps(splats, subject), DEPTH: isolation.depths(splats, subject)}
    write_columns(obj.data, columns, dict.fromkeys(columns, "FLOAT"))
    return add_modifier(obj, ROLE, _build)


def _build(nodes: Nodes) -> Socket:
    geometry = nodes.input("Geometry", "Geometry")
    margin = nodes.number(
        "Margin", isolation.MARGIN, 0, 10, "How much of the surroundings stays. 1 is the subject's radius"
    )
    floor = nodes.number("Floor", 0, -2, 2, "Raises the cut over the floor. Below zero, the floor comes back")
    is_far = nodes.math("GREATER_THAN", nodes.read(GAP, "FLOAT"), margin)
    is_low = nodes.math("GREATER_THAN", nodes.math("ADD", nodes.read(DEPTH, "FLOAT"), floor), 0)
    return nodes.out("GeometryNodeDeleteGeometry", geometry, nodes.logic("OR", is_far, is_low))

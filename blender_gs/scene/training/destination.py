"""Where a run's splats go in a scene."""

import bpy

from ..appearance import display
from ..captures import capture_objects
from ..splats.attributes import Columns, Provenance
from . import trained_objects


class Destination:
    """It keeps none of Blender's data, which the user may undo, rename or delete while a run trains."""

    def __init__(self, root: bpy.types.Object, earlier: bpy.types.Object | None, *, follows: bool) -> None:
        """`earlier` lends its transform and modifiers. If the result `follows` it, also its place."""
        self._root_uid, self._earlier_uid = root.session_uid, earlier and earlier.session_uid
        self._name, self._placement, self._follows = root.name, root.matrix_world.copy(), follows

    def put(
        self,
        columns: Columns,
        provenance: Provenance,
        scene: bpy.types.Scene,
        view_layer: bpy.types.ViewLayer,
        *,
        may_replace: bool = False,
    ) -> bpy.types.Object:
        objects = {obj.session_uid: obj for obj in scene.objects}
        root, earlier = objects.get(self._root_uid), objects.get(self._earlier_uid)
        follows = bool(earlier and self._follows)
        in_place = follows and may_replace and trained_objects.is_replaceable(earlier)
        name = f"{root.name if root else self._name} Splats"
        obj = trained_objects.new_result(name, columns, provenance, earlier, in_place=in_place)
        if root and root.is_editable and not follows:
            capture_objects.adopt_splats(root, obj, view_layer)
        if earlier and not in_place:
            trained_objects.succeed(earlier, obj, view_layer)
        if not obj.users_collection:
            obj.matrix_world = self._placement
            scene.collection.objects.link(obj)
        display.make_active(obj, view_layer)
        return obj

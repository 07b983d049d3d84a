"""Handlers that run after each change to a scene.

Blender's own tools move only the splats' centres, so these update their scales, rotations and SH to match.
"""

import bpy

from ..splats import splat_objects
from ..splats.undo_memory import history
from . import apply, crop_shapes, moved_centres
from .dragging import is_dragging

POLL_SECONDS = 0.05


def after_update(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT" or not scene.is_editable or not bpy.data.pointclouds:
        return
    objects = [obj for obj in scene.objects if obj.type == "POINTCLOUD"]
    has_written = crop_shapes.follow_duplicates(objects, depsgraph.view_layer)
    if is_dragging():
        # The rest waits until the drag is confirmed, since a scale that passed through zero could not be
        # undone.
        if not bpy.app.timers.is_registered(_after_drag):
            bpy.app.timers.register(_after_drag)
    else:
        applied, has_moved_crops = _complete_apply(scene, depsgraph)
        clouds = _splat_data()
        has_written |= (
            _follow_centres(clouds - applied, objects, depsgraph) or bool(applied) or has_moved_crops
        )
        history.watch(clouds)
    if has_written:
        # Blender would update the graph too, but without calling handlers, and the viewport's handler must
        # run.
        depsgraph.update()


def remember_places(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph | None) -> None:
    """Renews the snapshots of `apply` after objects have moved without a call of `after_update`, as in
    animation.
    """
    if depsgraph and depsgraph.mode == "VIEWPORT" and scene.is_editable and bpy.data.pointclouds:
        _complete_apply(scene, depsgraph)


def mark_for_nodes(*_: object) -> None:
    """Adds the attributes of `moved_centres` that are missing.

    A render needs them for nodes that no viewport has evaluated, and linked data loses them whenever it is
    loaded.
    """
    for cloud in moved_centres.moved_by_nodes(_splat_data()):
        moved_centres.add_missing_marks(cloud)


def after_undo(*_: object) -> None:
    history.note_undo()


def after_load(*_: object) -> None:
    history.clear()
    splat_objects.mark_native_splats()
    mark_for_nodes()
    if bpy.data.pointclouds and apply.SNAPSHOT_KEY not in bpy.context.scene:
        remember_places(bpy.context.scene, bpy.context.evaluated_depsgraph_get())


def _splat_data() -> set[bpy.types.PointCloud]:
    return {cloud for cloud in bpy.data.pointclouds if cloud.users and splat_objects.is_whole(cloud)}


def _complete_apply(
    scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph
) -> tuple[set[bpy.types.PointCloud], bool]:
    """Completes any Apply or Join.

    Returns the data that was rewritten, and whether a crop shape was moved.
    """
    objects = [obj for obj in scene.objects if obj.type == "POINTCLOUD"]
    applied = apply.complete(scene, depsgraph, objects)
    moves = [crop_shapes.keep_in_place(obj, applied.get(obj.data)) for obj in objects if obj.modifiers]
    return set(applied), any(moves)


def _follow_centres(
    clouds: set[bpy.types.PointCloud], objects: list[bpy.types.Object], depsgraph: bpy.types.Depsgraph
) -> bool:
    """Updates the shapes of splats whose centres Edit Mode or nodes have moved.

    Returns whether any data changed.
    """
    changed = {update.id.original for update in depsgraph.updates if update.is_updated_geometry}
    if not (changed and clouds):
        return False
    for_nodes = moved_centres.moved_by_nodes(clouds)
    in_edit_mode = {obj.data for obj in objects if obj.mode == "EDIT"} & clouds
    has_written = False
    for cloud in for_nodes | ({obj.data for obj in objects if obj.data.is_editable} & clouds):
        is_edited, is_marked = cloud in in_edit_mode, moved_centres.MARK in cloud.attributes
        if in_edit_mode and is_marked and not is_edited and not cloud.keys():
            splat_objects.inherit(cloud, next(iter(in_edit_mode)))
        keep_marks = cloud in for_nodes or is_edited
        if cloud in changed or keep_marks != is_marked:
            has_written |= moved_centres.complete(
                cloud, depsgraph, keep_marks=keep_marks, by_selection=is_edited
            )
            has_written |= cloud in for_nodes and moved_centres.number_splats(cloud, depsgraph)
    return has_written


def _after_drag() -> float | None:
    if is_dragging():
        return POLL_SECONDS
    for obj in bpy.data.objects:
        if obj.type == "POINTCLOUD" and obj.mode == "EDIT":
            obj.data.update_tag()
    for window in bpy.context.window_manager.windows:
        window.view_layer.update()
        remember_places(window.scene, window.view_layer.depsgraph)
    return None

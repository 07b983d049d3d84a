"""Cleaning up and changing splats."""

import bpy
from bpy.app import handlers

from ..operators import (
    clean_up,
    free_undo_memory,
    make_mesh,
    place_splats,
    select_outline,
    select_splats,
    splat_modifiers,
)
from ..panels import editing, select_tools
from ..scene.splats import edit_settings
from ..scene.splats.splat_objects import mark_native_splats
from ..scene.transforms.handlers import after_load, after_undo, after_update, mark_for_nodes, remember_places
from .part import Part

PART = Part(
    classes=(
        edit_settings.EditSettings,
        clean_up.Reduce,
        clean_up.RemoveFloaters,
        free_undo_memory.FreeUndoMemory,
        make_mesh.MakeMesh,
        place_splats.ApplyTransform,
        place_splats.Level,
        place_splats.SetScale,
        select_outline.SelectBox,
        select_outline.SelectBrush,
        select_outline.SelectLasso,
        select_splats.SelectConnected,
        splat_modifiers.IsolateSubject,
        select_splats.DeleteSelected,
        select_splats.SelectAll,
        select_splats.SelectBy,
        select_splats.SeparateSelected,
        splat_modifiers.AddCrop,
        splat_modifiers.AddLook,
        splat_modifiers.HideSky,
        editing.EditPanel,
        editing.SelectPanel,
        editing.CropPanel,
        editing.LookPanel,
    ),
    properties=((bpy.types.Scene, "gs_editing", edit_settings.EditSettings),),
    handlers=(
        (handlers.depsgraph_update_post, after_update),
        (handlers.frame_change_post, remember_places),
        (handlers.render_init, mark_for_nodes),
        (handlers.undo_post, after_undo),
        (handlers.redo_post, after_undo),
        (handlers.load_post, after_load),
        (handlers.blend_import_post, mark_native_splats),
    ),
    start=select_tools.add_tools,
    stop=select_tools.remove_tools,
)

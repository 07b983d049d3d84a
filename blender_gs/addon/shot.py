"""Splats with Cycles and EEVEE."""

import bpy

from ..operators import bake_light, shot
from ..panels.shot import ShotPanel
from ..shot.engine import ShotEngine
from ..shot.handlers import before_saving, begin, begin_frame, draw_live, end, follow_edits, prepare_frame
from ..shot.settings import ObjectSettings, ShotSettings
from ..shot.splat_cache import free_cache
from .part import Part

PART = Part(
    classes=(
        ShotSettings,
        ObjectSettings,
        ShotEngine,
        shot.SetUpShot,
        shot.RemoveShot,
        shot.BakeLayers,
        shot.FreeBake,
        bake_light.BakeLight,
        ShotPanel,
    ),
    properties=((bpy.types.Scene, "gs_shot", ShotSettings), (bpy.types.Object, "gs_shot", ObjectSettings)),
    handlers=(
        (bpy.app.handlers.depsgraph_update_post, follow_edits),
        (bpy.app.handlers.render_init, begin),
        (bpy.app.handlers.render_pre, begin_frame),
        (bpy.app.handlers.frame_change_post, prepare_frame),
        (bpy.app.handlers.render_complete, end),
        (bpy.app.handlers.render_cancel, end),
        (bpy.app.handlers.render_complete, shot.show_failures),
        (bpy.app.handlers.render_cancel, shot.show_failures),
        (bpy.app.handlers.save_pre, before_saving),
        (bpy.app.handlers.save_post, draw_live),
        (bpy.app.handlers.save_post_fail, draw_live),
        (bpy.app.handlers.load_pre, free_cache),
        (bpy.app.handlers.load_post, draw_live),
    ),
    releases=(free_cache,),
)

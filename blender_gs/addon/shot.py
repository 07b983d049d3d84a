"""Splats with Cycles and EEVEE."""

import bpy

from ..engine import shot_run, shot_stage
from ..engine.shot_engine import ShotEngine
from ..operators import shot
from ..panels.shot import ShotPanel
from ..scene.shot import rig
from ..scene.shot.settings import ShotSettings
from .part import Part

PART = Part(
    classes=(
        ShotSettings,
        ShotEngine,
        shot.SetUpShot,
        shot.RemoveShot,
        shot.BakeLayers,
        shot.FreeBake,
        ShotPanel,
    ),
    properties=((bpy.types.Scene, "gs_shot", ShotSettings),),
    handlers=(
        (bpy.app.handlers.depsgraph_update_post, rig.follow_edits),
        (bpy.app.handlers.render_init, shot_run.begin),
        (bpy.app.handlers.render_pre, shot_run.begin_frame),
        (bpy.app.handlers.frame_change_post, shot_run.prepare_frame),
        (bpy.app.handlers.render_complete, shot_run.end),
        (bpy.app.handlers.render_cancel, shot_run.end),
        (bpy.app.handlers.save_pre, shot_run.before_saving),
        (bpy.app.handlers.load_pre, shot_stage.free_stage),
    ),
    stop=shot_stage.free_stage,
)

"""Splats that move: sequences of files, and the Reveal, Dissolve and Deform modifiers."""

import bpy
from bpy.app import handlers

from ..operators import effects, import_sequence
from ..panels import animation
from ..scene.sequences import playback
from .part import Part

PART = Part(
    classes=(
        playback.SequenceSettings,
        effects.AddDeform,
        effects.AddDissolve,
        effects.AddReveal,
        import_sequence.ImportSequence,
        animation.AnimatePanel,
    ),
    properties=((bpy.types.PointCloud, "gs_sequence", playback.SequenceSettings),),
    handlers=(
        (handlers.frame_change_pre, playback.follow_timeline),
        (handlers.animation_playback_pre, playback.start_playing),
        (handlers.animation_playback_post, playback.stop_playing),
        (handlers.render_init, playback.stop_playing),
        (handlers.load_pre, playback.forget_files),
    ),
    menu_entries=((bpy.types.OBJECT_MT_modifier_add, animation.draw_add_modifier),),
    releases=(playback.forget_files,),
)

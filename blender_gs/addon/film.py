"""The render engine and its final frames."""

import bpy

from ..engine import persistence, render_engine
from ..panels import render, sidebar
from ..scene import colors
from ..scene.film_settings import FilmSettings
from ..scene.settings import ENGINE_ID
from .part import Part


def _show_common_panels() -> None:
    for panel in render.common_panels():
        panel.COMPAT_ENGINES.add(ENGINE_ID)


def _hide_common_panels() -> None:
    for panel in render.common_panels():
        panel.COMPAT_ENGINES.discard(ENGINE_ID)


PART = Part(
    classes=(
        FilmSettings,
        render_engine.SplatEngine,
        sidebar.RenderPanel,
        render.QualityPanel,
        render.MotionBlurPanel,
        render.FilmPanel,
        render.PanoramaPanel,
    ),
    properties=((bpy.types.Scene, "gs_film", FilmSettings),),
    handlers=(
        (bpy.app.handlers.depsgraph_update_post, colors.follow_engine),
        (bpy.app.handlers.render_init, colors.follow_engine),
        (bpy.app.handlers.depsgraph_update_post, persistence.keep_render_data),
        (bpy.app.handlers.render_init, persistence.keep_render_data),
        (bpy.app.handlers.render_pre, persistence.tag_silent_edits),
    ),
    start=_show_common_panels,
    stop=_hide_common_panels,
)

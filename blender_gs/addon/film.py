"""The render engine and its final frames."""

import bpy

from ..engine import render_engine
from ..engine.render_engine import keep_render_data, tag_silent_edits
from ..panels import output, render
from ..raster.backends import release_backends
from ..scene.appearance.colors import follow_engine
from ..scene.appearance.film_settings import FilmSettings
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
        output.RenderPanel,
        render.QualityPanel,
        render.MotionBlurPanel,
        render.FilmPanel,
        render.PanoramaPanel,
    ),
    properties=((bpy.types.Scene, "gs_film", FilmSettings),),
    handlers=(
        (bpy.app.handlers.depsgraph_update_post, follow_engine),
        (bpy.app.handlers.render_init, follow_engine),
        (bpy.app.handlers.depsgraph_update_post, keep_render_data),
        (bpy.app.handlers.render_init, keep_render_data),
        (bpy.app.handlers.render_pre, tag_silent_edits),
    ),
    start=_show_common_panels,
    stop=_hide_common_panels,
    releases=(release_backends,),
)

"""A training's loss, drawn as a preview icon: panels can show no other picture that is not in the .blend."""

from collections.abc import Sequence

import bpy
import bpy.utils.previews
import numpy as np

from ..core.progress import Measurement
from ..training.runs.chart import Line, chart

ROWS = 8  # its height in the panel; Blender keeps it square
SIDE, TEXT_SIZE = 256, 18
LIGHT_BLUE = "#6db0ff"

_previews: bpy.utils.previews.ImagePreviewCollection | None = None
_last_drawn: Measurement | None = None


def draw_loss_curve(layout: bpy.types.UILayout, curve: Sequence[Measurement]) -> None:
    global _previews, _last_drawn
    if _previews is None:
        _previews = bpy.utils.previews.new()
        _previews.new("loss")
    preview, points = _previews["loss"], list(curve)
    if points[-1] is not _last_drawn:
        text = bpy.context.preferences.themes[0].user_interface.wcol_regular.text
        red, green, blue = (round(255 * value) for value in text[:3])
        lines = [Line.of(points, "loss", "Loss", LIGHT_BLUE)]
        picture = chart(lines, (SIDE, SIDE), TEXT_SIZE, (red, green, blue), logarithmic=True).convert("RGBa")
        preview.image_size, _last_drawn = picture.size, points[-1]
        preview.image_pixels.foreach_set(np.asarray(picture)[::-1].copy().view(np.int32).ravel())
    layout.template_icon(preview.icon_id, scale=ROWS)


def release_curve() -> None:
    global _previews, _last_drawn
    if _previews is not None:
        bpy.utils.previews.remove(_previews)
    _previews = _last_drawn = None

"""A training's loss, drawn as a preview icon: panels can show no other picture that is not in the .blend."""

from collections.abc import Sequence

import bpy
import bpy.utils.previews
import numpy as np

from ..training.curves import BLUE, line
from ..training.plot import chart
from ..training.progress import Measurement

ROWS = 7  # its height in the panel; Blender keeps it square
SIDE, TEXT_SIZE = 256, 18

_previews: bpy.utils.previews.ImagePreviewCollection | None = None
_last_drawn: Measurement | None = None


def draw_loss_curve(layout: bpy.types.UILayout, curve: Sequence[Measurement]) -> None:
    global _previews, _last_drawn
    if _previews is None:
        _previews = bpy.utils.previews.new()
        _previews.new("loss")
    preview, points = _previews["loss"], list(curve)
    if points[-1] is not _last_drawn:
        picture = chart([line(points, "loss", "Loss", BLUE)], (SIDE, SIDE), TEXT_SIZE).convert("RGBa")
        preview.image_size, _last_drawn = picture.size, points[-1]
        preview.image_pixels.foreach_set(np.asarray(picture)[::-1].copy().view(np.int32).ravel())
    layout.template_icon(preview.icon_id, scale=ROWS)


def release() -> None:
    global _previews, _last_drawn
    if _previews is not None:
        bpy.utils.previews.remove(_previews)
    _previews = _last_drawn = None

"""A test photo beside its render."""

import numpy as np
from PIL import Image, ImageDraw

from .evaluation import Comparison
from .metrics import Pixels
from .wording import described

DIFFERENCE_GAIN = 4
LEAST_TEXT_SIZE, WIDTH_PER_TEXT_SIZE = 9, 50


def side_by_side(comparison: Comparison) -> Pixels:
    """The photo, the render and their difference, with a caption below each."""
    photo, render = comparison.photo, comparison.render
    width = photo.shape[1]
    size = max(LEAST_TEXT_SIZE, width // WIDTH_PER_TEXT_SIZE)
    captions = []
    for text in ("Photo", f"Render: {described(comparison.scores)}", f"Difference x {DIFFERENCE_GAIN}"):
        caption = Image.new("RGB", (width, 2 * size))
        ImageDraw.Draw(caption).text((size // 2, size), text, "white", anchor="lm", font_size=size)
        captions.append(np.asarray(caption) / np.float32(255))
    pictures = [photo, render, DIFFERENCE_GAIN * np.abs(render - photo)]
    return np.vstack([np.hstack(pictures), np.hstack(captions)])

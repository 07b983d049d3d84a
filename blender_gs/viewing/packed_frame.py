"""A frame on its way from the device through the host to the viewport, in 6 bytes a pixel in place of 20.

Colours have a display's steps, and may be twice as bright as white. Two neighbours share a depth, which only
places lines and moving meshes, and is good to one part in 8,000. kernels/elements/packing.py has the bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..film.light import Vignette
from ..kernels.array import Array
from ..kernels.elements.packing import PackColours, PackPairs
from ..raster.pipeline import Pipeline
from ..raster.renderer import DeviceFrame


class PackedFrame(NamedTuple):
    """Its rows run from the bottom, and it is valid until the next frame is packed."""

    colours: NDArray[np.float32]  # (height, width)
    pairs: NDArray[np.float32]  # half as wide, rounded up
    depth_origin: float


def packed(pipeline: Pipeline, frame: DeviceFrame, vignette: Vignette | None, origin: float) -> PackedFrame:
    """Packs a frame of premultiplied sRGB, top row first. Depths are most precise near `origin`."""
    (height, width), backend = frame.depth.shape, pipeline.backend
    half, pixels = -(-width // 2), height * width
    count = pixels + height * half
    words = Array(pipeline.buffer("packed", 4 * count), (count,), np.dtype(np.uint32))
    strength, *edges = vignette or (0, 0, 0, 0, 0)
    backend.launch(PackColours(frame.pixels, words[:pixels], strength, edges), (height, width))
    backend.launch(PackPairs(frame.pixels, frame.depth, words[pixels:], width, origin), (height, half))
    floats = words.buffer.read(words.nbytes).view(np.float32)
    return PackedFrame(floats[:pixels].reshape(height, width), floats[pixels:].reshape(height, half), origin)

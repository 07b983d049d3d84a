"""Changes to 8-bit photos, which are stored as planes of red, green and blue.

A level is an 8-bit value. Where an optional array such as a mask is missing, any array is passed in its
place.
"""

from ..element import Bytes, BytesOut, ElementKernel, Float3, Floats, FloatsOut

# The offset in sRGB's curve. Except near black, a gain in linear light multiplies (sRGB value + TOE) by a
# constant.
TOE = 0.055
CLIPPED_LEVEL = 250


class MultiplyLevels(ElementKernel):
    """Launched over (planes, height, width). A factor of 255 stands for one."""

    source: Bytes
    factors: Bytes  # one plane
    target: BytesOut


class IntersectMasks(ElementKernel):
    """Writes 255 where both masks reach the level `least`, and zero elsewhere.

    `second` may have another size.
    """

    first: Bytes
    second: Bytes
    target: BytesOut
    second_width: int
    second_height: int
    least: int


class MapLevels(ElementKernel):
    """Launched over (3, height, width). Maps each channel through a lookup table."""

    source: Bytes
    table: Floats  # (3, 256) levels
    target: BytesOut


class RemoveVignette(ElementKernel):
    """Launched over (3, height, width). Undoes `core.vignette` at the photos' mean exposure."""

    source: Bytes
    target: BytesOut
    exposure: Float3  # this photo's factors
    keeps_clipped: bool  # whether clipped highlights become white, so that the loss still knows them
    strength: float


class AddBackground(ElementKernel):
    """Launched over (3, height, width). The colours are already multiplied by alpha."""

    colors: Bytes
    alpha: Bytes
    target: BytesOut
    background: Float3


class AlignDepth(ElementKernel):
    """Writes scale * value + offset, or its inverse.

    The result is NaN where that is unknown or not positive.
    """

    source: Floats
    target: FloatsOut
    scale: float
    offset: float
    inverts: bool


class SampleColors(ElementKernel):
    """Launched over points. Samples the mean colour around each, with a tent (triangle) filter."""

    colors: Bytes
    mask: Bytes  # 255 where the photo counts
    places: Floats  # (2, points), x and y in pixels
    samples: FloatsOut  # (4, points): the colour, and the share that is neither clipped nor masked
    width: int
    height: int
    radius: float
    has_mask: bool

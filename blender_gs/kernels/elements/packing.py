"""A viewport's frame in six bytes a pixel, bottom row first. engine/splat_shader.py unpacks it.

Blender uploads only floats, and a card may change a subnormal or a NaN. So every word is a normal float.
"""

from ..element import ElementKernel, Float4, Floats, WordsOut

LEVEL_BITS = 9  # of a colour, in steps of 1/255 and so up to 2
LOW_COVERAGE_BITS = 5  # of its eight, which go with the depth
NORMAL_OFFSET = 0x20000000  # added to any 30 bits, this makes a normal float


class PackColours(ElementKernel):
    """Red, green, blue, and the high bits of the coverage. Launched over the frame."""

    pixels: Floats  # premultiplied sRGB, and coverage
    words: WordsOut
    vignette: float  # its strength, as in core/vignette.py
    edges: Float4  # the frame's left, right, bottom and top, in half diagonals from the vignette's centre


class PackPairs(ElementKernel):
    """Packs two neighbouring pixels: the nearer depth, whose lowest bits are replaced by those of their
    coverages.
    """

    pixels: Floats
    depths: Floats
    words: WordsOut
    width: int  # of the frame. The launch is half as wide
    origin: float  # that the depths are measured from

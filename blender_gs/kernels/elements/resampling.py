"""Images at another size. All are launched over the shape of their target."""

from ..element import Bytes, BytesOut, ElementKernel, Floats, FloatsOut


class FilterDown(ElementKernel):
    """The vertical half of a tent filter, which widens as the image shrinks."""

    source: Bytes
    target: FloatsOut
    source_height: int
    mixed_planes: int  # each plane of the target is the mean of this many planes of the source


class FilterAcross(ElementKernel):
    """The horizontal half of the tent filter."""

    source: Floats
    target: FloatsOut
    source_width: int


class FilterAcrossToLevels(ElementKernel):
    source: Floats
    target: BytesOut
    source_width: int
    least: int  # lower levels become zero


class NearestFloats(ElementKernel):
    source: Floats
    target: FloatsOut
    source_width: int
    source_height: int

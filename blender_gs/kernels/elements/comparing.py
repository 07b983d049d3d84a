"""How a render differs from its photo, summed over square cells of pixels."""

from ..element import Bytes, ElementKernel, Float3, Floats, FloatsOut

# The signals, all of the green channel: the render's x and y gradients, the photo's, and the render minus the
# photo.
SIGNALS = 5
# The planes of `CompareCells.cells`.
RENDER_PLANE, PHOTO_PLANE = 0, 3  # the mean red, green and blue of each
COVERAGE_PLANE, INVERSE_DEPTH_PLANE = 6, 7  # means too
MASK_PLANE = 8  # the mask's least level
COVARIANCE_PLANE = 9  # of each pair of signals: the lower triangle, row by row
CELL_PLANES = 24


class CompareCells(ElementKernel):
    """Launched over the cells, which are spread evenly over the frame. In a small frame they overlap."""

    frame: Floats  # (height, width, 4)
    depth: Floats
    photo: Bytes  # (3, height, width)
    mask: Bytes
    cells: FloatsOut  # (CELL_PLANES, rows, columns)
    gains: Float3  # with the offsets, they give the render the photo's exposure
    offsets: Float3
    width: int
    height: int
    side: int  # of a cell, in pixels; no more than the width or the height
    has_mask: bool

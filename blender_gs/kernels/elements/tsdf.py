"""Kernels that ask a stack of depth maps about points: how far is the surface, and what colour is it?"""

from ..element import ElementKernel, Floats, FloatsOut, Words

# A view is these floats: its 3x4 pose by rows, fx, fy, cx, cy, its width, its height, its near plane,
# and 1 for a perspective camera or 0 for an orthographic one.
VIEW_FLOATS = 20


class FuseDepths(ElementKernel):
    """Each point's truncated signed distance, from -1 behind the surface to 1 before it.

    Launched over the points, whose arrays hold one plane for each value.
    """

    views: Floats
    starts: Words  # of each view's pixels
    depths: Floats
    points: Floats  # x, y, z, and the least truncation distance
    field: FloatsOut  # the signed distance, how many views vote on it, and how many it is hidden from
    view_count: int
    truncation: float  # as a share of a point's depth
    reweightings: int
    free_trust: float  # the weight of a view that sees far past the point
    hidden_trust: float  # the weight of a view that has the point well behind its surface


class BlendColors(ElementKernel):
    """Adds the colours that the views show at each surface point. Launched over the points."""

    views: Floats
    starts: Words
    depths: Floats
    colors: Words  # RGB bytes
    points: Floats  # x, y, z, the normal's x, y, z, and how far the surface may be from the depth maps
    sums: FloatsOut  # of red, green and blue times the weight, and of the weight
    view_count: int
    unit: float  # a typical pixel's size in the scene, which keeps the weights within float32's range

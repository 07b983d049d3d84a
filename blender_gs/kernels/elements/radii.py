"""How large splats are on the screen."""

from ..element import ElementKernel, Float12, FloatsOut, Words


class ScreenRadii(ElementKernel):
    """Three sigma along each splat's longest direction, in pixels; zero if it is not drawn.

    Launched over the splats, for a pinhole camera.
    """

    parameters: Words
    radii: FloatsOut
    to_camera: Float12
    antialiased: bool
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    near_depth: float
    far_depth: float

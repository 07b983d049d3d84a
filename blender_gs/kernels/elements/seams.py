"""The seams of a large scene that is trained in parts.

Each part has a box-shaped cell, whose sides are its walls.
"""

from ..element import ElementKernel, Float3, Floats, WordsOut

WALLS = 6


class NarrowAtWalls(ElementKernel):
    """Launched over (blocks, BLOCK_SPLATS). Shrinks each splat that reaches too far across a cell's wall."""

    parameters: WordsOut
    walls: Floats  # (WALLS, 4): each plane's product with a position and a one is the distance inside it
    sigmas: float  # how far a splat reaches, in standard deviations
    margin: float  # how far that may be beyond the wall
    # Farther than `radius` from `centre`, where the cameras are, the margin widens as their pixels do.
    centre: Float3
    radius: float
    widening: float

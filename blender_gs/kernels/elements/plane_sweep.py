"""Plane-sweep stereo. "Texture" is a photo's high-pass contrast in grey levels, and a cell is 2x2 of its
pixels.
"""

from ..element import ElementKernel, Float12, Floats, FloatsOut, Words, WordsOut

NOISE_LEVELS = 1.5  # fainter texture than this does not count as a match


class BoxMean(ElementKernel):
    """The mean over 3x3 pixels."""

    source: Floats
    target: FloatsOut


class AddBlurred(ElementKernel):
    """Writes own_weight * image + blurred_weight * blurred image. The blur is a tent filter of 5x5 pixels."""

    source: Floats
    target: FloatsOut
    own_weight: float
    blurred_weight: float


class ClearMasked(ElementKernel):
    """Zeroes a texture wherever the blurred mask is under 255."""

    texture: FloatsOut
    mask: Floats


class PackQuads(ElementKernel):
    """Launched over (height + 2, width + 2). Packs each 2x2 pixels into a word, with zeros around them.

    A bilinear sample then takes one load instead of four.
    """

    texture: Floats
    quads: WordsOut


class CellEnergies(ElementKernel):
    """Launched over cells: the mean square of the texture."""

    texture: Floats
    energies: FloatsOut


class WarpSource(ElementKernel):
    """Launched over (depths, cell rows, cell columns). Samples a source view at the reference's pixels.

    Their inverse depth is first + z x step, added to the surface's if there is one.
    """

    reference: Floats
    surface: Floats
    source: Words  # the source view's texture, from PackQuads
    products: FloatsOut  # each cell's mean of reference x source
    energies: FloatsOut  # and of source x source
    warp: (
        Float12  # from the reference's (column, row, 1, inverse depth) to homogeneous places among the quads
    )
    quad_columns: int
    quad_rows: int
    has_surface: bool
    first: float
    step: float


class AddCorrelation(ElementKernel):
    """Launched as WarpSource. Adds the squared positive correlation over 3x3 cells, times a weight."""

    products: Floats
    energies: Floats
    reference_energies: Floats  # already a mean over those cells
    scores: FloatsOut
    weight: float


class BestDepth(ElementKernel):
    """Launched over cells: the inverse depth at the peak of a parabola through the best scores."""

    scores: Floats
    surface: Floats
    inverse: FloatsOut
    best: FloatsOut
    depths: int
    has_surface: bool
    first: float
    step: float
    least: float


class KeepNearer(ElementKernel):
    """Takes a second sweep's depth wherever that scores better, and is nearer than the first could look."""

    inverse: FloatsOut
    best: FloatsOut
    near_inverse: Floats
    near_best: Floats
    least: float  # inverse depth


class MedianOfNine(ElementKernel):
    source: Floats
    target: FloatsOut


class EnlargeBilinear(ElementKernel):
    source: Floats
    target: FloatsOut
    source_width: int
    source_height: int


class WeighMatches(ElementKernel):
    """Launched over cells.

    Makes the finest level of the pull-push pyramid that fills the gaps between matches.
    """

    inverse: Floats
    best: Floats
    blurred_best: Floats
    sums: FloatsOut  # three planes: weighted inverse depths, their weights, and 1 where there is a match
    least_score: float
    least: float


class HalveSums(ElementKernel):
    """Launched over the target's (3, height, width): means of 2x2, with zeros beyond the source."""

    source: Floats
    target: FloatsOut
    source_width: int
    source_height: int


class FillGaps(ElementKernel):
    """Blends the coarser level's estimate toward this level's weighted mean, by the weight that this level
    has.
    """

    sums: Floats
    coarser: Floats
    target: FloatsOut
    coarser_width: int
    coarser_height: int

"""Which splats stay, which grow, and the shapes of their children. All are launched over the splats.

`stays` is 1 or 0. Those with the highest `needs` grow, and none whose need is zero.
ResolveCopies gives `sides`.
"""

from ..element import ElementKernel, Float12, Floats, FloatsOut, Words, WordsOut


class RateByGradient(ElementKernel):
    """As Kerbl et al. 2023: by the mean screen gradient. Sizes are logs of the longest scale."""

    parameters: Words
    statistics: Floats
    stays: FloatsOut
    needs: FloatsOut
    to_cube: Float12  # of the box, outside which nothing grows
    least_logit: float
    least_gradient: float
    split_size: float
    split_shrink: float
    largest_size: float


class CloneOrSplit(ElementKernel):
    """A small parent stays as it was beside its clone. Both children of a large one are drawn from it."""

    parameters: WordsOut
    moments: WordsOut
    sides: Floats
    split_size: float
    split_shrink: float
    seed: int


class RateByAbsoluteGradient(ElementKernel):
    """By the gradient of Ye et al. 2024, weighted toward solid splats that are large on screen."""

    parameters: Words
    statistics: Floats
    stays: FloatsOut
    needs: FloatsOut
    uselessness: FloatsOut  # highest for those that change the pictures least
    least_logit: float


class NeedsOutside(ElementKernel):
    """Positive, in the order of their needs, for the splats that stay outside a box. Else zero."""

    parameters: Words
    stays: Floats
    needs: Floats
    outside: FloatsOut
    to_cube: Float12


class SplitLongestAxis(ElementKernel):
    """As Deng et al. 2025, which leaves the picture nearly as it was. The shrinks are logs."""

    parameters: WordsOut
    moments: WordsOut
    sides: Floats
    offset: float  # in standard deviations
    longest_shrink: float
    other_shrink: float


class CarrySensitivity(ElementKernel):
    earlier: Floats  # the statistics from before the splats were rearranged
    sources: Words
    statistics: FloatsOut
    factor: float

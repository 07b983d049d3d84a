"""Densification and pruning: which splats stay, which are split or cloned, and the shapes of their children.

All kernels are launched over the splats. `stays` is 1 for a splat that is kept and 0 for one that is pruned.
`needs` are the densification scores: the highest grow, and a zero never does. `sides`, from ResolveCopies, is
1 for a parent's first child, -1 for its second, and 0 for any other splat.
"""

from ..element import ElementKernel, Float12, Floats, FloatsOut, Words, WordsOut


class RateByGradient(ElementKernel):
    """Scores splats by their mean screen gradient, as Kerbl et al. 2023 do.

    Sizes are logs of the longest scale.
    """

    parameters: Words
    statistics: Floats
    stays: FloatsOut
    needs: FloatsOut
    to_cube: Float12  # maps the training box, outside which nothing grows, to a cube
    least_logit: float
    least_gradient: float
    split_size: float
    split_shrink: float
    largest_size: float


class CloneOrSplit(ElementKernel):
    """Clones a small parent, which stays as it was.

    A large parent is split into two children sampled from it.
    """

    parameters: WordsOut
    moments: WordsOut
    sides: Floats
    split_size: float
    split_shrink: float
    seed: int


class RateByAbsoluteGradient(ElementKernel):
    """Scores splats by the absolute gradient (AbsGS, Ye et al. 2024), favouring opaque ones that are large on
    screen.
    """

    parameters: Words
    statistics: Floats
    stays: FloatsOut
    needs: FloatsOut
    uselessness: FloatsOut  # highest for those that change the pictures least
    least_logit: float


class NeedsOutside(ElementKernel):
    """Ranks the kept splats outside a box: their values are positive and ordered as their needs.

    Others get zero.
    """

    parameters: Words
    stays: Floats
    needs: Floats
    outside: FloatsOut
    to_cube: Float12


class SplitLongestAxis(ElementKernel):
    """Splits along the longest axis (Deng et al. 2025), which barely changes the picture.

    The shrinks are logs.
    """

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

"""The splats between training steps. All but the last three are launched over (blocks, BLOCK_SPLATS)."""

from .. import constants
from ..element import ElementKernel, Float3, Floats, FloatsOut, Words, WordsOut

MORTON_AXIS_BITS = 20
# The number of floats in a splat. One half of word SH_REST_WORD is left out, as it holds the last Adam step.
SUM_WORDS = 2 * constants.SPLAT_WORDS - constants.SH_REST_WORD - 1


class GatherSplats(ElementKernel):
    """Copies splat sources[i] to splat i of the target, if it lies in `run`, the range of splats that is
    bound.

    It serves for both parameters and moments.
    """

    run: Words
    sources: Words
    target: WordsOut  # zero at first
    count: int
    run_start: int
    run_length: int


class CapOpacities(ElementKernel):
    """Lowers opacity logits to at most `most_logit`, and resets Adam's moments for opacity."""

    parameters: WordsOut
    moments: WordsOut
    most_logit: float


class FindBroken(ElementKernel):
    """1 for a splat with any value that is not a number, and otherwise 0."""

    parameters: Words
    moments: Words
    statistics: Floats
    is_broken: FloatsOut
    count: int


class ReplaceBroken(ElementKernel):
    """Makes each broken splat a transparent copy of a sound one."""

    parameters: WordsOut
    moments: WordsOut
    statistics: FloatsOut
    is_broken: Floats
    sound_block: Words
    sound_lane: int


class AddToSums(ElementKernel):
    parameters: Words
    sums: FloatsOut  # (blocks, SUM_WORDS, BLOCK_SPLATS)


class SetToMeans(ElementKernel):
    parameters: WordsOut
    sums: Floats
    samples: float


class MortonCodes(ElementKernel):
    """Launched over the splats. Pruned ones get the highest code, so that they sort to the end."""

    parameters: Words
    stays: Floats  # positive for the splats that are kept
    low: WordsOut  # each half of a code has 3 x MORTON_AXIS_BITS / 2 bits
    high: WordsOut
    centre: Float3
    cells_per_unit: float


class CopyCodes(ElementKernel):
    """Launched over the parents.

    Appends a copy of each one's code, so that its new child sorts next to it.
    """

    parents: Words
    low: WordsOut
    high: WordsOut
    count: int  # of the splats


class ResolveCopies(ElementKernel):
    """Launched over the new splats, in Morton order. Finds the old splat that each comes from."""

    order: Words
    parents: Words
    is_parent: Floats
    sources: WordsOut  # the old splat that it comes from
    sides: FloatsOut  # 1 for a parent's first child, -1 for its second, and 0 for any other splat
    count: int

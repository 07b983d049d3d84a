"""From depth maps to points on the scene's surfaces.

Unless it says otherwise, each kernel is launched over one map's pixels.
`to_world` takes a map's (column, row, 1) x depth to a position.
"""

from enum import IntEnum

from ..element import Bytes, BytesOut, ElementKernel, Float12, Floats, FloatsOut, Words, WordsOut

NOTHING = 0.0  # in place of a matched inverse depth: the photo shows empty space
UNMATCHED = -1.0  # stereo found no match
IGNORED = -2.0  # the photo is masked out
# The table of depth maps has a row for each: its 3x4 projection to pixels, and then these columns.
WIDTH_COLUMN, HEIGHT_COLUMN, FOCAL_AREA_COLUMN, SLACK_COLUMN, MAP_COLUMNS = 12, 13, 14, 15, 16
POINT_VALUES = 10  # a position, a normal, a colour, and the area that falls to the point


class Support(IntEnum):
    """How well the other depth maps agree with a pixel's depth."""

    NONE = 0  # more of them see through the point than agree, or there is no point
    DOUBTFUL = 1
    CONFIRMED = 2  # more of them agree
    SURE = 3  # over twice as many agree, and the pixel was itself matched


class FinishDepthMap(ElementKernel):
    filled: Floats  # the inverse depth, with guesses where there was no match
    is_matched: Floats  # 1 or 0
    mask: Bytes
    alpha: Bytes
    matched: FloatsOut
    has_mask: bool
    has_alpha: bool


class GuessFromPrior(ElementKernel):
    """Puts a given depth map's inverse depth wherever stereo found none."""

    prior: Floats
    matched: Floats
    inverse: FloatsOut
    prior_width: int
    prior_height: int


class CheckDepths(ElementKernel):
    """Projects each pixel's 3D point into the other depth maps, to see whether they agree with it."""

    inverse: Floats
    matched: Floats
    all_matched: Floats  # of every map, one after another
    maps: Floats
    starts: Words  # of each map in all_matched
    others: Words  # the numbers of the maps to ask
    support: BytesOut
    coverage: FloatsOut  # the points that all maps together put on the surface under this pixel
    to_world: Float12
    focal_area: float
    other_count: int


class PickTwoViews(ElementKernel):
    """Launched over points. Picks at random two of the maps that agree with each."""

    positions: Floats  # (3, points)
    all_matched: Floats
    maps: Floats
    starts: Words
    pixels: WordsOut  # (2, points), in all_matched; the second is 2^32 - 1 if there are no two
    map_count: int


class DescribePoints(ElementKernel):
    """Launched over chosen pixels. Gives each one's 3D position, normal, colour and surface area."""

    pixels: Words
    inverse: Floats
    smooth_inverse: Floats
    colors: Bytes
    coverage: Floats
    points: FloatsOut  # (POINT_VALUES, pixels)
    to_world: Float12
    focal_area: float
    width: int
    height: int


class WeighPoints(ElementKernel):
    """How much each pixel deserves a splat, and its priority in a sampling by those weights."""

    inverse: Floats
    energies: Floats
    coverage: Floats
    support: Bytes
    weights: FloatsOut
    priorities: FloatsOut
    to_world: Float12
    to_cube: Float12  # maps the training box to a cube
    detail_gain: float
    detail_power: float
    coverage_power: float
    doubt_weight: float
    outside_weight: float
    map_number: int

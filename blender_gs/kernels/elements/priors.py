"""What training assumes of a scene beyond what its photos show."""

from ..element import Bytes, BytesOut, ElementKernel, Float3, Floats, FloatsOut, Words, WordsOut

NO_PLANE = 0  # in place of a plane's number, which counts from 1
SOLID, UNSURE = -1.0, -2.0  # in place of the number of a cell that shows the sky


class RewardCoverage(ElementKernel):
    """Launched over a photo: the gradient of a loss on the light that passes through all the splats."""

    mask: Bytes
    gradient: FloatsOut
    reward: float
    has_mask: bool


class RewardSolidity(ElementKernel):
    """As RewardCoverage, for a frame that is drawn without the sky's dome.

    Each cell of a guide map is SOLID, UNSURE, or names the nearest cell of sky. A pixel that has that cell's
    colour is sky too, and there coverage is a loss. Only SOLID pixels are left unmasked, since the others
    may show some of the missing sky.
    """

    contents: Floats
    photo: Bytes
    mask: Bytes
    gradient: FloatsOut
    narrowed_mask: BytesOut
    width: int  # of the map
    height: int
    reward: float
    penalty: float
    has_mask: bool


class FollowGuides(ElementKernel):
    """Launched over (blocks, BLOCK_SPLATS). Looks each splat up in some of the guide maps.

    It fades where a map sees through it, and lies down flat where most that frame it have a plane.
    """

    parameters: WordsOut
    projections: Floats  # a 3x4 matrix for each map, from a position to its cells
    clearances: Floats  # (maps, height, width): nothing lies at a greater inverse depth than this
    plane_numbers: Words  # the same shape
    planes: Floats  # (planes + 1, 4): a unit normal, and its product with the plane's points
    map_count: int
    first_map: int
    maps_asked: int  # evenly spread among them
    width: int
    height: int
    fade: float  # of the opacity's logit, for each map that sees through the splat
    pull: float  # the share of the way to the plane, and to lying flat in it


class LimitShapes(ElementKernel):
    """Launched over (blocks, BLOCK_SPLATS). Widens needles, and holds the sky's splats on their dome."""

    parameters: WordsOut
    most_stretch: float  # the log of a splat's longest scale over its second longest
    dome_centre: Float3
    sky_from: float  # the distance from that centre beyond which a splat is sky
    nearest_sky: float
    farthest_sky: float

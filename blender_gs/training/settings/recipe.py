"""Every training setting, declared once: its default, its range and its help."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ...core.constants import MAX_SH_DEGREE
from ...core.errors import UserError
from .schedule import SCHEDULES, schedule_of

MOST_SPLATS = 30_000_000
# The shares of the pixels that stereo is unsure of, in an easy capture and in a hard one.
EASY, HARD = 0.28, 0.45
MASK_MEANINGS = ("auto", "ignore", "empty")
GROWTHS = ("budget", "threshold")


def _group(name: str) -> Callable[..., Any]:
    def setting(default: float, description: str, least: float = 0, most: float = math.inf) -> Any:
        return field(
            default=default, metadata={"description": description, "range": (least, most), "group": name}
        )

    return setting


def _choice(default: str, description: str, choices: Sequence[str], group: str) -> Any:
    return field(default=default, metadata={"description": description, "choices": choices, "group": group})


_size, _photos, _loss, _start, _rates, _growth = map(
    _group, ("Size", "Photos", "Loss", "Start", "Rates", "Growth")
)


@dataclass(frozen=True)
class Recipe:
    """The defaults train as Kerbl et al. 2023 do. Lengths are in scene extents.

    The command line, runs and .blend files all know a setting by its name here.
    """

    steps: int = _size(30_000, "steps to train", 1)
    schedule: str = _choice(
        "fixed",
        "whether changing the steps rescales the schedule, or only moves its end",
        tuple(SCHEDULES),
        "Size",
    )
    least_rounds: int = _size(0, "unless steps are given, train for at least this many epochs")
    least_looks: int = _size(0, "unless steps are given, train on each part of the scene this often or more")
    most_rounds: int = _size(0, "unless steps are given, train for at most this many epochs; 0 is no limit")
    most_effort: float = _size(
        1.0, "the most that the steps are multiplied by when stereo finds few surfaces", 1, 10
    )
    max_splats: int = _size(MOST_SPLATS, "limit on the splats, and on any budget", 1, MOST_SPLATS)
    splat_density: float = _size(
        0.1085, "the splat budget is this, times a photo's pixels, times the root of the photo count"
    )
    ground_density: float = _size(
        0.25, "least splat budget per pixel of as many photos as would show each part of the scene once"
    )
    least_budget: int = _size(20_000, "the budget for the smallest captures", 1)
    outside_share: float = _size(
        0.15, "with a box, the share of splats and steps for what lies outside it", 0, 0.9
    )
    sh_degree: int = _size(MAX_SH_DEGREE, "highest degree of view-dependent colour", 0, MAX_SH_DEGREE)
    sh_interval: int = _size(1_000, "steps between one SH degree and the next", 1)
    antialias: bool = _size(False, "fade splats that are smaller than a pixel")

    exposure: bool = _photos(False, "even out exposure and white balance, if they vary between photos")
    vignette: bool = _photos(False, "measure the lens's vignette by stereo, and train without it")
    refine_cameras: bool = _photos(False, "correct poses and focal lengths that do not fit the photos")
    find_blur: bool = _photos(False, "find blurred photos, and keep them out of the fine steps")
    find_transients: bool = _photos(False, "find passers-by in the photos, and train without them")
    mask_meaning: str = _choice(
        "auto",
        "what alpha and masks say of a pixel: ignore it, or it shows empty space",
        MASK_MEANINGS,
        "Photos",
    )
    random_background: bool = _photos(
        False, "put random colours behind transparent photos, unless one is given"
    )
    background_noise: float = _photos(
        0.0, "strength of random colours behind opaque photos, which close holes", 0, 1
    )
    warmup_steps: int = _photos(250, "steps at quarter resolution, followed by as many at half")
    coarse_steps: int = _photos(0, "steps over which the photos grow to their full size")
    coarse_size: float = _photos(
        0.3, "share of their width at which the photos start the coarse steps", 0.05, 1
    )
    coarse_curve: float = _photos(3.2, "power of time by which the photos grow in the coarse steps", 0.1, 20)

    ssim_weight: float = _loss(0.2, "share of 1 - SSIM in the loss; the rest is L1", 0, 1)
    l2_weight: float = _loss(0.0, "weight of the mean squared error, added to the loss")
    settle_l2: float = _loss(1.0, "factor by which the L2 weight rises over the last steps")
    depth_weight: float = _loss(0.2, "weight at the start of the error against depth maps, if any are given")
    depth_decay: float = _loss(0.01, "what training multiplies the depth weight by, in all", 0, 1)
    solid_weight: float = _loss(
        0.0, "weight of the light that passes through the splats where a photo is opaque"
    )
    plane_weight: float = _loss(
        0.0, "weight of the error in depth against the plain surfaces that stereo found"
    )
    guide_fade: float = _loss(
        0.0, "how fast splats fade where stereo found empty space, as a factor on the opacity rate"
    )
    guide_pull: float = _loss(
        0.0, "how firmly splats are laid onto the plain surfaces that stereo found", 0, 1
    )
    most_stretch: float = _loss(0.0, "if above zero, the most that a splat may be longer than wide", 0, 1000)

    stereo_photos: int = _start(0, "photos to find depth for, to start from their surfaces", 0, 256)
    sky: bool = _start(False, "put the sky or a plain backdrop on a far dome of splats")
    stereo_pixels: int = _start(280_000, "pixels in the copies that stereo matches", 1000, 4_000_000)
    dense_share: float = _start(0.86, "share of the budget that starts on stereo's surfaces", 0, 1)
    sparse_share: float = _start(0.35, "share of the remaining budget that sparse points may take", 0, 1)
    start_size: float = _start(
        0.7, "size of the first splats on a surface, relative to their spacing", 0.01, 10
    )
    start_thickness: float = _start(
        0.3, "thickness of the first splats on a surface, relative to their width", 0.001, 1
    )
    detail_power: float = _start(
        2.0, "the first splats' density follows the photos' contrast to this power", 0, 4
    )
    coverage_power: float = _start(
        0.45, "the first splats' density is divided by the depth maps' overlap to this power", -1, 2
    )
    doubt_weight: float = _start(
        0.005, "factor on the first splats' density where no second depth map agrees", 1e-6, 1
    )
    random_points: int = _start(100_000, "splats to start from if the capture has no points", 4, MOST_SPLATS)
    start_opacity: float = _start(0.1, "opacity of the first splats", 0.01, 0.99)

    position_rate: float = _rates(1.6e-4, "learning rate of positions at the start")
    position_decay: float = _rates(
        0.01, "what training multiplies the learning rate of positions by, in all", 0, 1
    )
    decay_steps: int = _rates(30_000, "steps over which rates fall, exponentially", 1)
    size_power: float = _rates(0.0, "a splat's position rate follows its size to this power", 0, 1)
    scale_rate: float = _rates(5e-3, "learning rate of log scales")
    rotation_rate: float = _rates(1e-3, "learning rate of rotations")
    opacity_rate: float = _rates(0.05, "learning rate of opacity logits")
    color_rate: float = _rates(2.5e-3, "learning rate of SH degree 0")
    sh_rate: float = _rates(1.25e-4, "learning rate of the higher SH degrees")
    sh_photos: int = _rates(0, "the SH rate falls if fewer photos than this show each part of the scene")
    shape_decay: float = _rates(
        1.0, "what training multiplies the learning rates of scale and rotation by, in all", 0, 10
    )
    color_decay: float = _rates(
        1.0, "what training multiplies the learning rates of opacity and colour by, in all", 0, 10
    )
    settle_steps: int = _rates(0, "last steps, over which the learning rates fall further")
    settle_shape: float = _rates(
        1.0, "what the last steps multiply the learning rates of position, scale and rotation by", 0, 1
    )
    settle_color: float = _rates(
        1.0, "what the last steps multiply the learning rates of opacity and colour by", 0, 1
    )
    average_steps: int = _rates(0, "last steps, whose splats are averaged for the result")
    beta1: float = _rates(0.9, "Adam's decay of its mean gradient", 0.01, 0.94)
    beta2: float = _rates(0.999, "Adam's decay of its mean squared gradient", 0.9, 0.9999)
    epsilon: float = _rates(1e-15, "gradients far under this barely move a splat", 1e-18, 1)

    growth: str = _choice(
        "threshold", "whether splats grow to a budget, or wherever their gradient is high", GROWTHS, "Growth"
    )
    grow_from: int = _growth(500, "splats grow after this step")
    grow_until: int = _growth(15_000, "splats grow before this step")
    grow_interval: int = _growth(100, "steps between growths", 1)
    grow_curve: float = _growth(2.0, "power of time by which splats grow to the budget", 0.1, 10)
    turnover: float = _growth(
        0.058, "share of the splats, those that matter least, removed at a growth", 0, 0.5
    )
    grow_threshold: float = _growth(
        2e-4, "mean screen gradient from which a splat grows, with the screen running from -1 to 1"
    )
    split_size: float = _growth(
        0.01, "a growing splat splits if it is over this share of the scene's extent, or else is cloned"
    )
    split_shrink: float = _growth(1.6, "divisor of a split splat's scales; under a budget, of the longest", 1)
    split_offset: float = _growth(0.95, "how far a split moves each half, in standard deviations", 0, 3)
    split_narrowing: float = _growth(1.1, "divisor of the shorter scales of each half of a split splat", 1)
    prune_opacity: float = _growth(0.005, "splats fainter than this are removed at each growth", 0, 0.99)
    prune_size: float = _growth(
        0.1, "splats over this share of the scene's extent are removed, after the first opacity reset"
    )
    reset_interval: int = _growth(3_000, "steps between opacity resets, while splats grow", 1)
    reset_opacity: float = _growth(0.01, "a reset caps opacities at this", 0.005, 0.99)
    recovery_steps: int = _growth(500, "steps that a model needs after a reset before it is worth keeping")

    # This is not a setting, but the names of those that the user gave. Rescaling the schedule leaves them as
    # they are.
    pinned: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "pinned", tuple(self.pinned))  # JSON gives a list
        for setting in RECIPE_FIELDS.values():
            value = getattr(self, setting.name)
            if choices := setting.metadata.get("choices"):
                is_valid, limits = value in choices, f"one of {', '.join(choices)}"
            else:
                least, most = setting.metadata["range"]
                is_valid = least <= value <= most and value != math.inf
                limits = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            if not is_valid:
                raise UserError(f"The setting {setting.name} is {value}, and must be {limits}.")

    @classmethod
    def from_stored(cls, values: Mapping[str, Any]) -> "Recipe":
        """Makes a recipe from what `asdict` gave in any release.

        In 0.1.0, only a schedule with settling steps was rescaled.
        """
        implied: dict[str, Any] = {"schedule": "scaled" if values.get("settle_steps") else "fixed"}
        return cls(**{**implied, **with_implied_growth(values)})

    @property
    def has_budget(self) -> bool:
        return self.growth == "budget"

    def budget(self, pixels: float, photos: int, ground: float = 0.0) -> int:
        """Returns the number of splats to grow to, if memory allows, for photos of that many pixels each.

        More photos mostly show the same parts again. `ground` is how many would show each part once.
        """
        if not self.has_budget:
            return self.max_splats
        wanted = round(pixels * max(self.splat_density * photos**0.5, self.ground_density * ground))
        return min(max(wanted, self.least_budget), self.max_splats)

    def lasting(self, steps: int) -> "Recipe":
        """Returns the recipe for exactly that many steps, whatever the capture."""
        return replace(
            schedule_of(self).lasting(steps), least_rounds=0, least_looks=0, most_rounds=0, most_effort=1.0
        )

    def for_photos(self, count: int, ground: float = 0.0, unsure: float = 0.0) -> "Recipe":
        """Fits the number of steps to the capture: more for very many photos or much `ground`, and fewer for
        few photos.

        It is longer too if stereo is `unsure` of a large share of the pixels. Those show plain, thin or
        glossy things, which the first splats miss, and which training takes long to find by itself.
        """
        difficulty = min(max((unsure - EASY) / (HARD - EASY), 0), 1)
        effort = 1 + difficulty * (self.most_effort - 1)
        steps = max(round(effort * self.steps), round(self.least_looks * ground))
        steps = min(steps, self.most_rounds * count or steps)
        steps = max(steps, self.least_rounds * count)
        return self if steps == self.steps else self.lasting(steps)


RECIPE_FIELDS = {setting.name: setting for setting in fields(Recipe) if setting.metadata}


def with_implied_growth(values: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the growth strategy to settings from release 0.1.0, in which a splat density above zero implied a
    budget.
    """
    if "splat_density" not in values:
        return dict(values)
    return {"growth": "budget" if values["splat_density"] else "threshold", **values}

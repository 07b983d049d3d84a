"""The recipes that users choose between."""

from dataclasses import dataclass, replace

from .recipe import Recipe


@dataclass(frozen=True)
class Preset:
    description: str
    recipe: Recipe
    width: int | None = None  # that photos are shrunk to, unless another is given
    limits_each_block: bool = False  # Its max_splats is no limit for a wide capture, which is split instead.


# Found with benchmarks.recipes, and judged by benchmarks.suite.
STANDARD = Recipe(
    steps=2900,
    schedule="scaled",
    least_rounds=10,
    least_looks=240,
    most_rounds=150,
    most_effort=2.2,
    max_splats=4_000_000,
    sh_interval=90,
    warmup_steps=0,
    coarse_steps=940,
    ssim_weight=0.16,
    l2_weight=4.0,
    depth_decay=0.5,
    antialias=True,
    exposure=True,
    vignette=True,
    refine_cameras=True,
    find_blur=True,
    find_transients=True,
    random_background=True,
    stereo_photos=96,
    sky=True,
    solid_weight=0.025,
    plane_weight=0.3,
    guide_fade=0.4,
    guide_pull=0.2,
    most_stretch=5.5,
    start_opacity=0.08,
    position_rate=3.2e-4,
    position_decay=0.08,
    decay_steps=2900,
    size_power=0.55,
    scale_rate=0.023,
    rotation_rate=0.017,
    shape_decay=0.75,
    opacity_rate=0.044,
    color_rate=4.7e-3,
    sh_rate=1.8e-3,
    sh_photos=50,
    color_decay=0.65,
    settle_steps=950,
    settle_shape=0.39,
    settle_color=0.5,
    settle_l2=2.5,
    average_steps=270,
    beta1=0.68,
    beta2=0.99,
    epsilon=1e-11,
    growth="budget",
    grow_from=150,
    grow_until=2100,
    split_shrink=1.85,
    prune_opacity=0.016,
    reset_interval=10**9,  # never
)
PREVIEW = replace(STANDARD.lasting(700), least_rounds=3, least_looks=60, most_rounds=60, max_splats=200_000)
BEST = replace(
    STANDARD.lasting(9000),
    least_rounds=30,
    least_looks=600,
    most_rounds=300,
    most_effort=2.0,
    max_splats=6_000_000,
    splat_density=2 * STANDARD.splat_density,
    ground_density=2 * STANDARD.ground_density,
    grow_interval=180,
)

PRESETS = {
    "preview": Preset("A quick look, at 480 pixels wide", PREVIEW, width=480),
    "standard": Preset("High quality in little time", STANDARD, limits_each_block=True),
    "best": Preset("Twice the splats, for about six times as long", BEST, limits_each_block=True),
    "paper": Preset("The recipe of Kerbl et al. 2023: 30,000 steps", Recipe()),
}
DEFAULT_PRESET = "standard"

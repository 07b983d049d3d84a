"""What a run reports. These are plain dicts, as metrics.json and the public API have them."""

from typing import Any, Literal, TypedDict

from ...raster.pipeline import Colour


class Verdict(TypedDict):
    """How well the finished splats show the photos that they were trained on."""

    fit: Literal["good", "partial", "poor"]
    psnr: float  # the median, of small copies of the photos
    bad_photos: list[str]  # the worst first
    text: str


class CameraChange(TypedDict):
    """How a training refined a photo's camera."""

    order: int  # of the photo in the capture
    matrix: list[list[float]]  # 4x4, from the given camera's axes to the refined one's
    zoom: float  # the factor on its focal length


class TestScores(TypedDict, total=False):
    psnr: float
    ssim: float
    psnr_without_vignette: float
    psnr_matched: float
    psnr_unaligned: float
    lpips: float
    per_view: dict[str, dict[str, float]]


class Metrics(TestScores, total=False):
    """docs/reference/runs.md describes each. A folder that holds no result has none of them."""

    steps: int
    splats: int
    stopped: bool
    splat_steps: int
    loop_seconds: float
    total_seconds: float
    device: str
    device_reason: str
    width: int
    height: int
    near: float
    origin: list[float]
    vignette: float
    background: Colour | Literal["random"] | None
    cutouts_are_empty: tuple[bool, bool]
    held_out: bool
    seed: int
    recipe: dict[str, Any]  # the fields of `Recipe`
    tests: dict[str, dict[str, float | None]]
    blocks: int
    kept_step: int
    verdict: Verdict
    refined_cameras: dict[str, CameraChange]


class TrainResult(Metrics):
    run: str
    ply: str


def summary(result: Metrics) -> str:
    outcome = "Stopped with" if result["stopped"] else "Trained"
    return f"{outcome} {result['splats']:,} splats in {result['steps']:,} steps"

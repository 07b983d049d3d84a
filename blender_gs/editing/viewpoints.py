"""Where splats are likely to be seen from, when no cameras are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera, axes_towards
from ..raster.renderer import Instance, Model, Renderer

SAMPLE = 10_000
THUMBNAIL = 64
FOCAL = 0.8  # in widths of the frame
CANDIDATES = 3  # for each view that is kept


@dataclass(frozen=True, eq=False)
class Spread:
    """Robust statistics of how points are distributed, which a few outliers do not move."""

    sample: NDArray[np.float64]  # some of the points, sorted from the centre outward
    centre: NDArray[np.float64]
    distance: float  # a typical viewing distance from the centre
    # A place, such as a garden, thins out into the distance and is seen from within. An object ends, and is
    # seen from outside.
    is_place: bool

    @classmethod
    def of(cls, positions: NDArray[np.floating]) -> Self:
        sample = positions[:: len(positions) // SAMPLE + 1].astype(np.float64)
        sample = sample[np.isfinite(sample).all(axis=1)]
        if not len(sample):
            sample = np.zeros((1, 3))
        centre = np.median(sample, axis=0)
        radii = np.linalg.norm(sample - centre, axis=1)
        tenth, quarter, most = np.percentile(radii, (10, 25, 95))
        is_place = bool(most > 5 * tenth)
        return cls(sample[radii.argsort()], centre, float(quarter if is_place else 4 * most) or 1.0, is_place)


def likely_cameras(spread: Spread, sketch: Model, renderer: Renderer, count: int) -> list[Camera]:
    """Training leaves most splats where most photos looked, so these look at splats picked at random.

    `sketch` is enough of the splats for a thumbnail. In a place, views from under the ground or from inside
    a bush are blurs, and only the sharpest are kept.
    """
    random, sample = np.random.default_rng(0), spread.sample
    tries = count * CANDIDATES if spread.is_place else count
    offsets = random.normal(size=(tries, 3))
    offsets *= spread.distance / np.linalg.norm(offsets, axis=1, keepdims=True)
    targets = sample[random.integers(len(sample), size=tries)]
    if spread.is_place:
        anchors = sample[random.integers(len(sample) // 4 + 1, size=tries)]
        eyes = anchors + offsets * random.uniform(1.5, 2.5, (tries, 1))
    else:
        eyes, targets = spread.centre + 0.45 * offsets, (targets + spread.centre) / 2
    cameras = [_looking_at(*pair, near=spread.distance / 20) for pair in zip(eyes, targets, strict=True)]
    if not spread.is_place:
        return cameras

    def sharpness(camera: Camera) -> float:
        pixels = renderer.render([Instance(sketch)], camera)[..., :3]
        return float(np.sqrt(np.abs(np.diff(pixels, 2, axis=0))).mean())

    return sorted(cameras, key=sharpness)[-count:]


def _looking_at(eye: NDArray[np.float64], target: NDArray[np.float64], near: float) -> Camera:
    forward = (target - eye) / np.linalg.norm(target - eye)
    pose = np.eye(4)
    pose[:3, :3] = axes_towards(forward, up=-np.eye(3)[np.abs(forward).argmin()])
    pose[:3, 3] = -pose[:3, :3] @ eye
    focal, middle = FOCAL * THUMBNAIL, THUMBNAIL / 2
    return Camera(THUMBNAIL, THUMBNAIL, focal, focal, middle, middle, pose, near)

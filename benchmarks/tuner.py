"""A search for the best settings in few trials: a Bayesian quadratic model, probed around its peak."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from blender_gs.training.settings.recipe import RECIPE_FIELDS, Recipe

type Settings = dict[str, float]
type Points = NDArray[np.float64]

# What is expected, in dB, of moving a setting by one stride.
SLOPE, BEND, BEND_SPREAD, INTERACTION, NOISE = 0.03, -0.01, 0.01, 0.0025, 0.02
PROBED_SHARE = 0.45  # of the settings, in each trial
REACH = 4  # strides from the start
SCALES: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "odds": (lambda share: math.log(share / (1 - share)), lambda logit: 1 / (1 + math.exp(-logit))),
}
SETTINGS = RECIPE_FIELDS


class Tuner:
    def __init__(self, start: Recipe, strides: Mapping[str, tuple[str, float]], seed: int = 0) -> None:
        """A stride is a key of SCALES, and a length on that scale that should make a slight difference."""
        self._start, self._strides = start, strides
        self._random = np.random.default_rng(seed)
        self._peak = np.zeros(len(strides))
        self._points: list[Points] = []
        self._scores: list[float] = []

    def best(self) -> Settings:
        return self._settings(self._peak)

    def ask(self) -> Settings:
        count = len(self._peak)
        probe = self._random.choice((-1, 1), count) * (self._random.random(count) < PROBED_SHARE)
        return self._settings(self._peak + probe)

    def tell(self, settings: Settings, score: float) -> None:
        self._points.append(self._point(settings))
        self._scores.append(score)
        points, scores = np.array(self._points), np.array(self._scores)
        scores = scores.clip(min=np.median(scores) - 0.7)  # a collapse says only that this way is wrong
        gram = _kernel(points, points) + NOISE**2 * np.eye(len(points))
        weights = np.linalg.solve(gram, scores - scores.mean() - _prior(points))
        for axis in self._random.permutation(len(self._peak)):
            nearby = self._peak + np.outer((0, -0.1, 0.1), np.arange(len(self._peak)) == axis)
            nearby = np.array([self._point(self._settings(point, exact=True)) for point in nearby])
            self._peak = nearby[(_prior(nearby) + _kernel(nearby, points) @ weights).argmax()]

    def _point(self, settings: Settings) -> Points:
        return np.array(
            [
                (SCALES[scale][0](settings[name]) - SCALES[scale][0](getattr(self._start, name))) / stride
                for name, (scale, stride) in self._strides.items()
            ]
        )

    def _settings(self, point: Points, *, exact: bool = False) -> Settings:
        settings = {}
        for (name, (scale, stride)), strides in zip(self._strides.items(), point, strict=True):
            forth, back = SCALES[scale]
            least, most = SETTINGS[name].metadata["range"]
            value = back(forth(getattr(self._start, name)) + stride * min(max(strides, -REACH), REACH))
            value = min(max(value, least), most)
            settings[name] = round(value) if SETTINGS[name].type is int and not exact else value
        return settings


def _prior(points: Points) -> Points:
    bends: Points = BEND * np.square(points).sum(axis=1)
    return bends


def _kernel(left: Points, right: Points) -> Points:
    products = left @ right.T
    bends = np.square(left) @ np.square(right).T
    return 1 + SLOPE**2 * products + BEND_SPREAD**2 * bends + INTERACTION**2 / 2 * products**2

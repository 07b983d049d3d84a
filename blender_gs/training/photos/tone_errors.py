"""The differences between photos that remain after exposure, such as flare or a change of contrast.

The splats would otherwise explain those with haze before the cameras.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .pair_fit import fit_pairs

TYPICAL_ERROR = 0.025  # between a point's colours in two photos, from 0 to 1
LEAST_SPREAD = 0.006  # of the errors between photos; slighter ones are as likely the fit's own
LEAST_SIGNIFICANCE = 3  # standard errors
DOUBT = 20  # A photo with this many pairs of one brightness is corrected by half of the error that they show.


@dataclass(frozen=True, eq=False)
class ToneErrors:
    """How much too bright each photo is at the mean exposure, among its dark colours and its light ones."""

    levels: NDArray[np.float64]  # the typical dark and light value, from 0 to 1
    errors: NDArray[np.float64]  # (photos, dark and light, channels)

    def at(self, index: int, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """One photo's errors at values (channels, n). They fade toward white, which must stay white."""
        (dark, light), (at_dark, at_light) = self.levels, self.errors[index]
        levels = (2 * dark - light, dark, light, 1)  # the trend goes on for as far again into the shadows
        errors = np.array([2 * at_dark - at_light, at_dark, at_light, np.zeros(3)]).T
        return np.array([np.interp(own, levels, each) for own, each in zip(values, errors, strict=True)])


def fit_tone_errors(
    photos: NDArray[np.integer], radii: NDArray[np.floating], colors: NDArray[np.floating], count: int
) -> ToneErrors | None:
    """Returns None unless the errors are significant.

    The arguments are as for `fit_pairs`, with colours at the mean exposure.
    """
    brightness = colors.mean(axis=(0, 2))
    levels, errors, noises = [], [], []
    for half in np.array_split(brightness.argsort(), 2):
        fit = fit_pairs(photos[:, half], radii[:, half], colors[:, half], count, TYPICAL_ERROR)
        pairs = np.bincount(photos[:, half].ravel(), minlength=count)[:, None]
        own = fit.exposures - np.median(fit.exposures, axis=0)
        levels.append(np.median(brightness[half]))
        errors.append(own * pairs / (pairs + DOUBT))
        noises.append(fit.scatter * (count / len(half)) ** 0.5)
    found = ToneErrors(np.array(levels, np.float64), np.stack(errors, axis=1))
    is_clear = found.errors.std() > max(LEAST_SPREAD, LEAST_SIGNIFICANCE * max(noises))
    return found if is_clear and levels[0] < levels[1] < 1 else None

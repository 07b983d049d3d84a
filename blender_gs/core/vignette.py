"""A lens's darkening toward the frame's corners, as it shows through a camera's tone curve.

It is a factor on the odds v / (1 - v) of each sRGB value v. Highlights thus darken less than shadows, as they
do in photos, and taking the vignette out never clips.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def squared_radius(x: Any, y: Any, aspect: Any) -> Any:
    """Returns the squared distance from the frame's centre, which is 1 in the corners.

    The arrays x and y run from -1 to 1, and `aspect` is the width over the height.
    """
    return ((aspect * x) ** 2 + y**2) / (aspect**2 + 1)


def falloff(strength: float, width: int, height: int) -> NDArray[np.float32]:
    """Returns factors of shape (height, width), which are 1 at the frame's mean squared radius of a third.

    Splats learnt without the vignette are thus as bright as the photos are on average.
    """
    x, y = ((np.arange(side, dtype=np.float32) * 2 + 1) / side - 1 for side in (width, height))
    return falloff_at(strength, squared_radius(x, y[:, None], width / height))


def falloff_at(strength: float, squared_radii: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.exp(strength * (1 / 3 - squared_radii))


def shade(values: Any, factors: Any) -> Any:
    """Multiplies the odds of an array or tensor of values from 0 to 1."""
    scaled = values * factors
    return scaled / (1 - values + scaled)


def vignetted(image: NDArray[np.float32], strength: float) -> NDArray[np.float32]:
    """The colours of a (height, width, channels) image, as that lens would show them."""
    colors = image[..., :3]
    if strength:
        colors = shade(colors.clip(0, 1), falloff(strength, image.shape[1], image.shape[0])[..., None])
    return colors

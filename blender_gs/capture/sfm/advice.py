"""What to shoot differently, when few photos could be placed."""

from collections.abc import Sequence

import numpy as np

from .features import Keypoints

FEW_FEATURES = 300
LITTLE_PARALLAX = 5  # pixels
STEP_SIDEWAYS = (
    "The camera turns on the spot, so nothing shows how far things are. Step sideways between pictures."
)


def advice(keypoints: Sequence[Keypoints], parallax: float) -> str:
    if np.percentile([len(each.places) for each in keypoints], 25) < FEW_FEATURES:
        return (
            "Many show too little detail. Keep furniture, the floor or other texture in view beside plain "
            "walls and sky, add light, and move slowly to avoid blur."
        )
    if parallax < LITTLE_PARALLAX:
        return STEP_SIDEWAYS
    return (
        "Too few overlap. Let each picture share two thirds of its view with the last, "
        "take corners and doorways in small steps, and keep the scene still."
    )

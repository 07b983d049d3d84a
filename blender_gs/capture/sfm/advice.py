"""What to shoot differently, when few photos could be placed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pycolmap

from ..capture import listed

FEW_FEATURES = 300
TURNING_ONLY = {"PANORAMIC", "PLANAR_OR_PANORAMIC", "WATERMARK"}  # what pycolmap makes of such a pair


def advice(database: Any, models: Sequence[Any]) -> str:
    counts = [database.num_keypoints_for_image(key) for key in range(1, database.num_images() + 1)]
    geometries = database.read_two_view_geometries()[1]
    kinds = [
        pycolmap.TwoViewGeometryConfiguration(each.config).name
        for each in geometries
        if len(each.inlier_matches)
    ]
    if np.percentile(counts, 25) < FEW_FEATURES:
        return (
            "Many show too little detail. Keep furniture, the floor or other texture in view beside plain "
            "walls and sky, add light, and move slowly to avoid blur."
        )
    if len(kinds) >= len(counts) - 1 and np.mean([kind in TURNING_ONLY for kind in kinds]) > 0.7:
        return "The camera turns on the spot, or sees one flat surface. Step sideways between pictures."
    groups = [model.num_reg_images() for model in models]
    parts = (
        f"They fall into groups of {listed([str(size) for size in groups], 5)}. " if len(groups) > 1 else ""
    )
    return (
        f"{parts}Too few overlap. Let each picture share two thirds of its view with the last, "
        "take corners and doorways in small steps, and keep the scene still."
    )

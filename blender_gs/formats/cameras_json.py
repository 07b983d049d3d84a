"""The cameras.json of Kerbl et al. 2023's trainer, with the principal point and the near plane added."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.camera import Camera
from ..core.checks import check_camera
from ..core.constants import DEFAULT_NEAR
from ..core.files import write_text
from .names import plain
from .refusals import parsing


def read_cameras(path: Path) -> dict[str, Camera]:
    """The cameras by image name, in the file's order."""
    cameras: dict[str, Camera] = {}
    with parsing(path, "cameras.json") as entries:
        if not isinstance(entries, list):
            raise TypeError("it holds no list of cameras")
        for entry in entries:
            name = plain(str(entry["img_name"]))
            # The reference trainer drops folders from names, so they can repeat.
            while name in cameras:
                name = f"{len(cameras)}_{name}"
            cameras[name] = _camera(entry)
            check_camera(name, cameras[name])
    return cameras


def write_cameras(path: Path, cameras: Mapping[str, Camera]) -> None:
    entries = [
        {
            "id": index,
            "img_name": name,
            "position": camera.position.tolist(),
            "rotation": camera.camera_to_world[:3, :3].tolist(),
            **{key: int(getattr(camera, key)) for key in ("width", "height")},
            **{key: float(getattr(camera, key)) for key in ("fx", "fy", "cx", "cy", "near")},
        }
        for index, (name, camera) in enumerate(cameras.items())
    ]
    write_text(path, "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")


def _camera(entry: dict[str, Any]) -> Camera:
    width, height = int(entry["width"]), int(entry["height"])
    camera_to_world = np.eye(4)
    camera_to_world[:3, :3] = np.reshape(entry["rotation"], (3, 3))
    camera_to_world[:3, 3] = np.reshape(entry["position"], 3)
    return Camera(
        width,
        height,
        float(entry["fx"]),
        float(entry["fy"]),
        float(entry.get("cx", width / 2)),
        float(entry.get("cy", height / 2)),
        np.asarray(np.linalg.inv(camera_to_world), np.float64),
        near=float(entry.get("near", DEFAULT_NEAR)),
        from_photo=True,
    )

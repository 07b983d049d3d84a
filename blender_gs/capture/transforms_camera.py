"""One frame of a transforms.json as a view, in the spellings of the programs that write them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.camera import Camera
from ..core.checks import check_camera
from .capture import Lens, View
from .lens import PANORAMA
from .photo_file import Size

FLIP_Y_Z = np.diag([1.0, -1.0, -1.0, 1.0])  # the file's cameras look down -z, with y up
PINHOLE_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
COEFFICIENTS = ("k1", "k2", "k3", "k4", "p1", "p2")  # in the order of nerfstudio's distortion_params
FLAGGED_MODELS = {"is_fisheye": "OPENCV_FISHEYE", "latlong": PANORAMA}  # Instant-NGP's


def frame_view(name: str, settings: Mapping[str, Any], photo_size: Size | None) -> View:
    if "w" in settings:
        width, height = round(float(settings["w"])), round(float(settings["h"]))
    elif photo_size:
        width, height = photo_size
    else:
        raise ValueError(f"the photo {name} was not found, and its size is not given")
    flagged = next((model for flag, model in FLAGGED_MODELS.items() if settings.get(flag)), "OPENCV")
    model = settings.get("camera_model", flagged).strip().upper()
    fx, fy = _focal_length(settings, "x", width), _focal_length(settings, "y", height)
    if model == PANORAMA:
        fx = fy = width / math.tau
    focal = fx or fy
    if focal is None:
        raise KeyError("fl_x")
    cx, cy = float(settings.get("cx", width / 2)), float(settings.get("cy", height / 2))
    pose = np.eye(4)
    pose[:3] = np.array(settings["transform_matrix"], np.float64).reshape(-1, 4)[:3]
    # Converters scale the whole matrix to fit a scene into a cube, and Blender's cameras may be scaled.
    lengths = np.linalg.norm(pose[:3, :3], axis=0)
    if not (lengths.all() and np.linalg.det(pose)):
        raise ValueError(f"the pose of {name} is not a rotation and a translation")
    pose[:3, :3] /= lengths
    camera = Camera(width, height, focal, fy or focal, cx, cy, np.linalg.inv(pose @ FLIP_Y_Z))
    check_camera(name, camera)
    return View(name, camera, None, _lens(model, settings, camera))


def _focal_length(settings: Mapping[str, Any], axis: str, side: int) -> float | None:
    if f"fl_{axis}" in settings:
        return float(settings[f"fl_{axis}"])
    angle = float(settings.get(f"camera_angle_{axis}", 0)) or math.radians(
        float(settings.get(f"{axis}_fov", 0))
    )
    return side / 2 / math.tan(angle / 2) if angle else None


def _lens(model: str, settings: Mapping[str, Any], camera: Camera) -> Lens | None:
    size, pinhole = (camera.width, camera.height), (camera.fx, camera.fy, camera.cx, camera.cy)
    row = [float(number) for number in settings.get("distortion_params") or ()]
    given = dict(zip(COEFFICIENTS, row, strict=False)) or settings
    k1, k2, k3, k4, p1, p2, k5, k6 = (float(given.get(key) or 0) for key in (*COEFFICIENTS, "k5", "k6"))
    if not np.isfinite([*row, k1, k2, k3, k4, p1, p2, k5, k6]).all():
        raise ValueError("a distortion coefficient is not a number")
    if model == PANORAMA:
        return Lens(model, *size, size)
    if model == "FISHEYE624" and len(row) == 12:
        return Lens("RAD_TAN_THIN_PRISM_FISHEYE", *size, (*pinhole, *row))
    if model == "OPENCV_FISHEYE":
        return Lens(model, *size, (*pinhole, k1, k2, k3, k4))
    if model not in PINHOLE_MODELS:
        raise ValueError(f"the camera model {model} is not supported")
    if k4 and not (k5 or k6 or model == "FULL_OPENCV"):
        # For nerfstudio k4 is a fourth radial term, which no model of COLMAP has. Three follow it closely.
        corner = (camera.width / camera.fx) ** 2 / 4 + (camera.height / camera.fy) ** 2 / 4
        powers = np.linspace(0, corner, 50)[:, None] ** [1, 2, 3, 4]
        k1, k2, k3 = np.linalg.lstsq(powers[:, :3], powers @ (k1, k2, k3, k4))[0].tolist()
        k4 = 0
    distortion = (k1, k2, p1, p2, k3, k4, k5, k6)
    return Lens("FULL_OPENCV", *size, (*pinhole, *distortion)) if any(distortion) else None

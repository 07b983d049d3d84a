"""A copy of a capture for a machine that has no pycolmap."""

import json
import shutil
from pathlib import Path, PurePosixPath

from PIL import Image

from blender_gs.capture.capture import Capture, View
from blender_gs.capture.photos import load_photo
from blender_gs.capture.transforms import FLIP_Y_Z
from blender_gs.core.camera import Camera
from blender_gs.core.errors import UserError
from blender_gs.core.files import write_text
from blender_gs.formats.ply import write_point_cloud


def write_transforms(capture: Capture, folder: Path) -> None:
    """Writes the capture, undistorted and less its origin, in a form that needs no pycolmap."""
    frames, test_files = [], []
    for view in capture.photographed():
        if ".." in PurePosixPath(view.name).parts:
            raise UserError(f"The photo {view.name} lies outside the capture's folder.")
        camera, file = _write_photo(view, folder)
        pose = camera.camera_to_world @ FLIP_Y_Z
        intrinsics = {"fl_x": camera.fx, "fl_y": camera.fy, "cx": camera.cx, "cy": camera.cy}
        size = {"w": camera.width, "h": camera.height}
        frames.append({"file_path": file, **size, **intrinsics, "transform_matrix": pose.tolist()})
        if view.name in capture.test_names:
            test_files.append(file)
    write_point_cloud(folder / "points.ply", capture.points, capture.colors)
    content = {"ply_file_path": "points.ply", "test_filenames": test_files, "frames": frames}
    write_text(folder / "transforms.json", json.dumps(content, indent=1))


def _write_photo(view: View, folder: Path) -> tuple[Camera, str]:
    file = f"images/{view.name}"
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    if view.photo and view.lens is None:
        shutil.copyfile(view.photo, folder / file)
        return view.camera, file
    camera, pixels = load_photo(view, 2 * view.camera.width)  # undistorting at most doubles the width
    Image.fromarray(pixels).save(folder / f"{file}.png", compress_level=1)
    return camera, f"{file}.png"

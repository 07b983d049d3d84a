"""Converting the raw exports of Polycam and Record3D to the frames of a transforms.json.

Both hold ARKit's poses, whose camera axes are those of a transforms.json.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.reshape import mapped_axes
from ..formats.refusals import parsing
from .finder import Finder

type Frames = list[dict[str, Any]]  # as JSON gives them


def phone_export(folder: Path, finder: Finder) -> Path | None:
    """Polycam's folder of cameras, or Record3D's metadata."""
    keyframes = finder.child(folder, "keyframes") or folder
    # Polycam refines the poses of a short scan, and keeps both sets.
    for name in ("corrected_cameras", "cameras") if keyframes.name.lower() == "keyframes" else ():
        if (cameras := finder.child(keyframes, name)) and any(cameras.glob("*.json")):
            return cameras
    metadata = finder.child(folder, "metadata.json") or finder.child(folder, "metadata")
    if metadata and metadata.is_file() and all(key in metadata.read_bytes() for key in (b'"poses"', b'"K"')):
        return metadata
    return None


def phone_frames(export: Path) -> Frames:
    """Reads an export's frames. Their photos' paths are relative to the folder that holds `export`."""
    return _polycam_frames(export) if export.is_dir() else _record3d_frames(export)


def _polycam_frames(cameras: Path) -> Frames:
    frames, photos = [], cameras.name.lower().replace("cameras", "images")
    for path in sorted(cameras.glob("[!.]*.json")):
        with parsing(path, "Polycam camera") as camera:
            keys = {"fl_x": "fx", "fl_y": "fy", "cx": "cx", "cy": "cy", "w": "width", "h": "height"}
            pose = [[camera[f"t_{row}{column}"] for column in range(4)] for row in range(3)]
            frame = {"file_path": f"{photos}/{path.stem}.jpg", "transform_matrix": pose}
            frames.append(frame | {ours: camera[theirs] for ours, theirs in keys.items()})
    return frames


def _record3d_frames(path: Path) -> Frames:
    photos = "rgbd" if (path.parent / "rgbd").is_dir() else "rgb"
    with parsing(path, "Record3D metadata") as metadata:
        poses = np.array(metadata["poses"], np.float64).reshape(-1, 7)  # a quaternion xyzw, and a position
        turns = mapped_axes(np.eye(3), np.ones((len(poses), 3)), np.roll(poses[:, :4], 1, axis=1))
        (fx, _, _), (_, fy, _), (cx, cy, _) = np.reshape(metadata["K"], (3, 3)).tolist()  # by column
        lenses = metadata.get("perFrameIntrinsicCoeffs") or [(fx, fy, cx, cy)] * len(poses)
        return [
            {
                "file_path": f"{photos}/{index}.jpg",
                "transform_matrix": np.column_stack([turns[..., index], pose[4:]]).tolist(),
                **dict(zip(("fl_x", "fl_y", "cx", "cy"), lenses[index], strict=True)),
                "w": metadata["w"],
                "h": metadata["h"],
            }
            for index, pose in enumerate(poses)
        ]

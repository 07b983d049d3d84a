"""A capture in one npz file, for a process that must not load pycolmap, such as Blender's."""

import json
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.files import replacing
from .capture import Capture, Lens, View

FORMAT_VERSION = 1


def write_snapshot(path: Path, capture: Capture) -> None:
    warps = [view.warp for view in capture.views]
    header = {
        "format_version": FORMAT_VERSION,
        "path": capture.path,
        "model": capture.model,
        "views": [
            vars(view) | {"warp": warp is not None} for view, warp in zip(capture.views, warps, strict=True)
        ],
        "test_names": sorted(capture.test_names),
        "notes": capture.notes,
    }
    text = json.dumps(header, default=_plain)
    with replacing(path) as stream:
        np.savez(
            stream,
            header=text.encode(),
            points=capture.points,
            colors=capture.colors,
            origin=capture.origin,
            warps=[warp for warp in warps if warp is not None],
        )


def read_snapshot(path: Path) -> Capture:
    with np.load(path, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].item())
        if header["format_version"] != FORMAT_VERSION:
            raise UserError(f"{path} was written by another version of blender-gs.")
        warps = iter(arrays["warps"])
        return Capture(
            Path(header["path"]),
            tuple(
                _view(entry | {"warp": next(warps) if entry["warp"] else None}) for entry in header["views"]
            ),
            arrays["points"],
            arrays["colors"],
            arrays["origin"],
            frozenset(header["test_names"]),
            tuple(header["notes"]),
            _path(header["model"]),
        )


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    return vars(value) if is_dataclass(value) else value.tolist()


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None


def _view(entry: dict[str, Any]) -> View:
    camera, lens = entry["camera"], entry["lens"]
    entry["camera"] = Camera(**camera | {"world_to_camera": np.array(camera["world_to_camera"])})
    entry["lens"] = lens and Lens(**lens | {"params": tuple(lens["params"])})
    entry["photo"], entry["mask"] = _path(entry["photo"]), _path(entry["mask"])
    return View(**entry)

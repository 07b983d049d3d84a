"""COLMAP's binary files. pycolmap reads garbage from a cut one, and makes an object for every point."""

import mmap
import struct
from array import array
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from .capture import Lens
from .colmap_model import REDO, Points, Pose, camera_models

COUNT = struct.Struct("<Q")
CAMERA = struct.Struct("<IiQQ")  # id, model, width, height; then the parameters
IMAGE = struct.Struct("<I7dI")  # id, pose, camera; then a name and the counted observations
POINT = np.dtype([("id", "<u8"), ("position", "<f8", 3), ("color", "u1", 3), ("error", "<f8")])
OBSERVATION_SIZE, TRACK_ELEMENT_SIZE = 24, 8


def read_lenses(path: Path) -> dict[int, Lens]:
    models = {int(camera.model): (name, len(camera.params)) for name, camera in camera_models().items()}

    def parse(data: mmap.mmap, count: int, offset: int) -> tuple[dict[int, Lens], int]:
        lenses = {}
        for _ in range(count):
            key, model, width, height = CAMERA.unpack_from(data, offset)
            if model not in models:
                raise UserError(
                    f"{path} is damaged, or from a newer COLMAP: it has camera model {model}. {REDO}"
                )
            name, length = models[model]
            lenses[key] = Lens(
                name, width, height, struct.unpack_from(f"<{length}d", data, offset + CAMERA.size)
            )
            offset += CAMERA.size + 8 * length
        return lenses, offset

    return _read(path, parse)


def read_poses(path: Path, _notes: list[str]) -> list[Pose]:
    def parse(data: mmap.mmap, count: int, offset: int) -> tuple[list[Pose], int]:
        poses = []
        for _ in range(count):
            _, *numbers, camera_id = IMAGE.unpack_from(data, offset)
            if (end := data.find(b"\0", offset + IMAGE.size)) < 0:
                raise struct.error
            poses.append(Pose(data[offset + IMAGE.size : end].decode(errors="replace"), camera_id, numbers))
            offset = end + 1 + COUNT.size + OBSERVATION_SIZE * COUNT.unpack_from(data, end + 1)[0]
        return poses, offset

    return _read(path, parse)


def read_points(path: Path, _notes: list[str]) -> Points:
    def parse(data: mmap.mmap, count: int, offset: int) -> tuple[Points, int]:
        starts = array("q")
        # Only the lengths of the tracks are walked in Python, and with nothing left to look up.
        keep, unpack, fixed, whole = starts.append, COUNT.unpack_from, POINT.itemsize, POINT.itemsize + 8
        for _ in range(count):
            keep(offset)
            offset += whole + TRACK_ELEMENT_SIZE * unpack(data, offset + fixed)[0]
        at_each_byte = np.ndarray(max(len(data) - fixed, 0), f"V{fixed}", data, strides=(1,))
        points = at_each_byte[np.frombuffer(starts, np.int64)].view(POINT)
        return (points["position"].copy(), points["color"].copy()), offset

    return _read(path, parse)


def _read[Table](path: Path, parse: Callable[[mmap.mmap, int, int], tuple[Table, int]]) -> Table:
    if not path.stat().st_size:
        raise UserError(f"{path} is cut short: it is empty. {REDO}")
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            table, end = parse(data, COUNT.unpack_from(data)[0], COUNT.size)
        except (struct.error, OverflowError):
            end = -1
        if end != len(data):
            raise UserError(f"{path} is cut short or damaged. {REDO}")
    return table

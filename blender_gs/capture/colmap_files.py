"""COLMAP's cameras, images and points3D files, in their binary and their text form.

pycolmap's own readers do not serve here. They read garbage from a binary file that is cut short, make an
object for every point, and refuse the text files of many other programs: those whose tracks disagree with
their images, whose names hold spaces, or whose lines of observations are empty or absent.
"""

import mmap
import re
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycolmap
from numpy.lib.recfunctions import unstructured_to_structured

from ..core.camera import Camera
from ..core.checks import check_camera
from ..core.errors import UserError
from ..core.threads import map_ahead
from ..formats.refusals import check_not_lfs_pointer
from . import point_rows
from .capture import Lens, Points, View
from .finder import without_photo_suffix
from .repairs import is_starting_pose, unsolved, unsolved_note

REDO = "Copy or export the model again."
COUNT = struct.Struct("<Q")
CAMERA_RECORD = struct.Struct("<IiQQ")  # id, model, width, height; then the parameters
IMAGE_RECORD = struct.Struct("<I7dI")  # id, pose, camera; then a name and the counted observations
POINT_RECORD = np.dtype([("id", "<u8"), ("position", "<f8", 3), ("color", "u1", 3), ("error", "<f8")])
OBSERVATION_SIZE, TRACK_ELEMENT_SIZE = 24, 8
_NUMBER = r"(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"
# With the ways in which C libraries print what is not a number.
_ANY_NUMBER = rf"(?:{_NUMBER}|[-+]?(?i:nan(?:\(\w*\))?|inf(?:inity)?))"
_LEVEL = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.0*)?"
CAMERA_LINE = re.compile(rf"(\d+\s+\w+\s+\d+(?:\.0*)?\s+\d+(?:\.0*)?(?:\s+{_ANY_NUMBER})+)()")
POSE_LINE = re.compile(rf"(\d+(?:\s+{_ANY_NUMBER}){{7}}\s+\d+)(\s.+)")
POINT_LINE = re.compile(rf"(\d+(?:\s+(?:{_NUMBER}|-?nan|-?inf)){{3}}(?:\s+{_LEVEL}){{3}})($|\s.*)")
# Triples of x, y and a point's id. The first four tell them from a pose, whose tenth field starts a name.
OBSERVATIONS = re.compile(rf"(?:{_NUMBER}\s+{_NUMBER}\s+-?\d+(?:\.0*)?(?:\s+|$)){{1,4}}")
SEES_A_POINT = re.compile(r"(?:\S+\s+\S+\s+-\S+\s+)*+\S+\s+\S+\s+\d")  # Other features have the id -1.
STATED_COUNT = re.compile(rb"# Number of (?:images|points): (\d+)")


class Pose(NamedTuple):
    name: str
    camera_id: int
    numbers: Sequence[float]  # the world in the camera: a quaternion wxyz, and a translation
    sees_points: bool


@dataclass(frozen=True)
class ModelFiles:
    cameras: Path
    images: Path
    points: Path | None


@cache
def camera_models() -> dict[str, Any]:
    """An example of each model that pycolmap knows, by name."""
    names = pycolmap.CameraModelId.__members__.keys() - {"INVALID"}
    return {name: pycolmap.Camera.create_from_model_name(1, name, 1.0, 1, 1) for name in names}


def read_points(path: Path, notes: list[str]) -> Points:
    check_not_lfs_pointer(path)
    return _text_points(path, notes) if _is_text(path) else _binary_points(path)


def _is_text(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def read_views(files: ModelFiles, notes: list[str]) -> list[View]:
    """Reads the posed images.

    COLMAP's rigs and frames are not needed, since every image holds its own pose too.
    """
    check_not_lfs_pointer(files.cameras)
    check_not_lfs_pointer(files.images)
    if _is_text(files.cameras):
        lenses, poses = _text_lenses(files.cameras), _text_poses(files.images, notes)
    else:
        lenses, poses = _binary_lenses(files.cameras), _binary_poses(files.images)
    intrinsics, faults = {}, []
    for key in dict.fromkeys(pose.camera_id for pose in poses if pose.camera_id in lenses):
        try:
            intrinsics[key] = _intrinsics(key, lenses[key])
        except ValueError as error:  # as for a camera that the solver never calibrated
            faults.append(f"{files.cameras}: {error}. {REDO}")
    views, has_tracks = [], sum(pose.sees_points for pose in poses) > len(poses) / 2
    for name, camera_id, numbers, sees_points in poses:
        if camera_id not in lenses:
            raise UserError(f"{name} uses camera {camera_id}, which {files.cameras} does not list. {REDO}")
        length = np.hypot.reduce(numbers[:4])
        if camera_id not in intrinsics or not (np.isfinite(numbers).all() and length > 0):
            faults.append(f"{files.images}: the pose of {name} is not a rotation and a translation. {REDO}")
            continue
        pose = np.eye(4)
        pose[:3, :3] = pycolmap.Rotation3d(np.array([*numbers[1:4], numbers[0]]) / length).matrix()
        pose[:3, 3] = numbers[4:]
        pinhole, lens = intrinsics[camera_id]
        camera = Camera(*pinhole, pose)
        if sees_points or not (has_tracks and is_starting_pose(camera)):
            views.append(View(name.replace("\\", "/"), camera, None, lens))
    if faults and not views:
        raise UserError(faults[0])
    solved = {view.name for view in views} - unsolved(views, suspects_lone_identity=not has_tracks)
    if lost := [pose.name for pose in poses if pose.name.replace("\\", "/") not in solved]:
        notes.append(unsolved_note(lost))
    return [view for view in views if view.name in solved]


def _intrinsics(key: int, lens: Lens) -> tuple[tuple[int, int, float, float, float, float], Lens | None]:
    example, size = camera_models()[lens.model], (lens.width, lens.height)
    if example.is_spherical():
        fx = fy = lens.width / (2 * np.pi)
        cx, cy = lens.width / 2, lens.height / 2
    else:
        fx, fy = (lens.params[example.focal_length_idxs()[end]] for end in (0, -1))
        cx, cy = (lens.params[index] for index in example.principal_point_idxs())
    check_camera(f"camera {key}", Camera(*size, fx, fy, cx, cy, np.eye(4)))
    if not np.isfinite(lens.params).all():
        raise ValueError(f"camera {key} has no valid distortion")
    # A fisheye bends lines even when its coefficients are all zero.
    bends = not example.is_perspective_pinhole() or any(lens.params[at] for at in example.extra_params_idxs())
    return (*size, fx, fy, cx, cy), lens if bends else None


def _binary_lenses(path: Path) -> dict[int, Lens]:
    models = {int(camera.model): (name, len(camera.params)) for name, camera in camera_models().items()}

    def parse(data: mmap.mmap, count: int, offset: int) -> tuple[dict[int, Lens], int]:
        lenses = {}
        for _ in range(count):
            key, model, width, height = CAMERA_RECORD.unpack_from(data, offset)
            if model not in models:
                raise UserError(
                    f"{path} is damaged, or from a newer COLMAP: it has camera model {model}. {REDO}"
                )
            name, length = models[model]
            lenses[key] = Lens(
                name, width, height, struct.unpack_from(f"<{length}d", data, offset + CAMERA_RECORD.size)
            )
            offset += CAMERA_RECORD.size + 8 * length
        return lenses, offset

    return _read_binary(path, parse)


def _binary_poses(path: Path) -> list[Pose]:
    def parse(data: mmap.mmap, count: int, offset: int) -> tuple[list[Pose], int]:
        poses = []
        for _ in range(count):
            _, *numbers, camera_id = IMAGE_RECORD.unpack_from(data, offset)
            if (end := data.find(b"\0", offset + IMAGE_RECORD.size)) < 0:
                raise struct.error
            name, start = (
                data[offset + IMAGE_RECORD.size : end].decode(errors="replace"),
                end + 1 + COUNT.size,
            )
            offset = start + OBSERVATION_SIZE * COUNT.unpack_from(data, end + 1)[0]
            if offset > len(data):
                raise struct.error
            point_ids = np.frombuffer(data[start:offset], "<i8")[2::3]
            poses.append(Pose(name, camera_id, numbers, bool((point_ids >= 0).any())))
        return poses, offset

    return _read_binary(path, parse)


def _binary_points(path: Path) -> Points:
    def parse(data: mmap.mmap, count: int, offset: int) -> tuple[Points, int]:
        starts = array("q")
        # Python only steps over the tracks, with local names for speed. numpy then reads the points at once.
        keep, unpack, fixed, whole = (
            starts.append,
            COUNT.unpack_from,
            POINT_RECORD.itemsize,
            POINT_RECORD.itemsize + 8,
        )
        for _ in range(count):
            keep(offset)
            offset += whole + TRACK_ELEMENT_SIZE * unpack(data, offset + fixed)[0]
        at_each_byte = np.ndarray(max(len(data) - fixed, 0), f"V{fixed}", data, strides=(1,))
        points = at_each_byte[np.frombuffer(starts, np.int64)].view(POINT_RECORD)
        return (points["position"].copy(), points["color"].copy()), offset

    return _read_binary(path, parse)


def _read_binary[Table](path: Path, parse: Callable[[mmap.mmap, int, int], tuple[Table, int]]) -> Table:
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


def _text_lenses(path: Path) -> dict[int, Lens]:
    lenses = {}
    for place, key, fields, _ in _rows(
        path, _lines(path), CAMERA_LINE, "CAMERA_ID MODEL WIDTH HEIGHT PARAMS"
    ):
        name, (width, height, *params) = fields[1].upper(), map(_number, fields[2:])
        if not (example := camera_models().get(name)):
            raise UserError(f"{place}: {name} is not one of COLMAP's camera models. {REDO}")
        if len(example.params) != len(params):
            raise UserError(
                f"{place}: {name} takes {example.params_info}, but has {len(params)} numbers. {REDO}"
            )
        lenses[key] = Lens(name, int(width), int(height), tuple(params))
    if not lenses:
        raise UserError(f"{path} is empty: it lists no camera. {REDO}")
    return lenses


def _text_poses(path: Path, notes: list[str]) -> list[Pose]:
    last, sees_points = "", list[bool]()

    def pose_lines() -> Iterator[tuple[int, str]]:
        nonlocal last
        for number, last in _lines(path):
            if not _is_observations(last):
                sees_points.append(False)
                yield number, last
            elif sees_points:
                sees_points[-1] = bool(SEES_A_POINT.match(last))

    rows = list(_rows(path, pose_lines(), POSE_LINE, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME"))
    poses = [
        Pose(_unquoted(name), int(row[8]), [_number(each) for each in row[1:8]], sees)
        for (*_, row, name), sees in zip(rows, sees_points, strict=True)
    ]
    if not poses:
        raise UserError(f"{path} is empty: it lists no posed photos. {REDO}")
    _check_count(path, len(poses), "photos", notes)
    # Not every program states a count. A whole file ends in a whole observation, or a name like the others.
    bare = [pose for pose in poses if without_photo_suffix(pose.name) == pose.name]
    is_broken_off = len(last.split()) % 3 if _is_observations(last) else bare == poses[-1:] != poses
    if is_broken_off and _ends_within_a_line(path):
        raise UserError(f"{path} is cut short, at the photo {poses[-1].name}. {REDO}")
    return poses


def _text_points(path: Path, notes: list[str]) -> Points:
    try:
        parts = list(point_rows.parts(path))
        parse = point_rows.parse_elsewhere if len(parts) > 1 else point_rows.parse
        tables = map_ahead(lambda part: parse(path, *part), parts)
        table = np.concatenate([np.empty(0, point_rows.ROW), *tables])
    except ValueError:
        # Line by line is slow, but names the fault.
        rows = _rows(path, _lines(path), POINT_LINE, "POINT3D_ID X Y Z R G B")
        numbers = np.array([fields for _, _, fields, _ in rows], np.float64)
        table = unstructured_to_structured(numbers, point_rows.ROW)
    _check_count(path, len(table), "points", notes)
    return table["position"].copy(), table["color"].copy()


def _check_count(path: Path, count: int, what: str, notes: list[str]) -> None:
    """Compares the row count with the heading's.

    People delete rows by hand, so a short file is refused only if it also ends within a line.
    """
    with path.open("rb") as stream:
        stated = STATED_COUNT.search(stream.read(1000))
    if stated and count < int(stated[1]):
        problem = f"holds {count:,} of the {int(stated[1]):,} {what} that its heading states"
        if _ends_within_a_line(path):
            raise UserError(f"{path} is cut short: it {problem}. {REDO}")
        notes.append(f"{path} {problem}. If it was cut short, export it again.")


def _ends_within_a_line(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(-1, 2)
        return stream.read() not in b"\r\n"


def _number(text: str) -> float:
    return float(text.partition("(")[0])  # Windows prints -nan(ind).


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name


def _is_observations(text: str) -> bool:
    match = OBSERVATIONS.match(text)
    return match is not None and (match.end() == len(text) or len(match[0].split()) == 12)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and the text of each line that holds data."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            for number, line in enumerate(stream, start=1):
                if (text := line.strip()) and not text.startswith("#"):
                    yield number, text
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _rows(
    path: Path, lines: Iterable[tuple[int, str]], pattern: re.Pattern[str], layout: str
) -> Iterator[tuple[str, int, list[str], str]]:
    """Each line's place, its id, the fields that are kept, and the rest of its text."""
    seen = set()
    for number, text in lines:
        place = f"{path}, line {number}"
        if not (match := pattern.fullmatch(text)):
            raise UserError(
                f"{place}: expected {layout}, separated by spaces, but found {text[:80]!r}. {REDO}"
            )
        fields = match[1].split()
        if (key := int(fields[0])) in seen:
            raise UserError(f"{place}: the id {key} is used twice. {REDO}")
        seen.add(key)
        yield place, key, fields, match[2].strip()

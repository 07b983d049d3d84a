"""COLMAP's text files, also as other programs write them and pycolmap refuses them.

Those have tracks that disagree with their images, names with spaces, and observation lines that are empty
or absent. Training uses neither tracks nor observations, so both are passed over.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from ..core.errors import UserError
from ..core.threads import map_ahead
from . import point_rows
from .capture import Lens
from .colmap_model import REDO, Points, Pose, camera_models
from .finder import without_photo_suffix

_NUMBER = r"(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"
_LEVEL = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.0*)?"
CAMERA = re.compile(rf"(\d+\s+\w+\s+\d+(?:\.0*)?\s+\d+(?:\.0*)?(?:\s+{_NUMBER})+)()")
POSE = re.compile(rf"(\d+(?:\s+{_NUMBER}){{7}}\s+\d+)(\s.+)")
POINT = re.compile(rf"(\d+(?:\s+(?:{_NUMBER}|-?nan|-?inf)){{3}}(?:\s+{_LEVEL}){{3}})($|\s.*)")
# Triples of x, y and a point's id. The first four tell them from a pose, whose tenth field starts a name.
OBSERVATIONS = re.compile(rf"(?:{_NUMBER}\s+{_NUMBER}\s+-?\d+(?:\.0*)?(?:\s+|$)){{1,4}}")
STATED_COUNT = re.compile(rb"# Number of (?:images|points): (\d+)")


def read_lenses(path: Path) -> dict[int, Lens]:
    lenses = {}
    for place, key, fields, _ in _rows(path, _lines(path), CAMERA, "CAMERA_ID MODEL WIDTH HEIGHT PARAMS"):
        name, (width, height, *params) = fields[1].upper(), map(float, fields[2:])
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


def read_poses(path: Path, notes: list[str]) -> list[Pose]:
    last = ""

    def pose_lines() -> Iterator[tuple[int, str]]:
        nonlocal last
        for number, last in _lines(path):
            if not _is_observations(last):
                yield number, last

    rows = _rows(path, pose_lines(), POSE, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME")
    poses = [Pose(_unquoted(name), int(row[8]), [float(each) for each in row[1:8]]) for *_, row, name in rows]
    if not poses:
        raise UserError(f"{path} is empty: it lists no posed photos. {REDO}")
    _check_count(path, len(poses), "photos", notes)
    # Not every program states a count. A whole file ends in a whole observation, or a name like the others.
    bare = [pose for pose in poses if without_photo_suffix(pose.name) == pose.name]
    is_broken_off = len(last.split()) % 3 if _is_observations(last) else bare == poses[-1:] != poses
    if is_broken_off and _ends_within_a_line(path):
        raise UserError(f"{path} is cut short, at the photo {poses[-1].name}. {REDO}")
    return poses


def read_points(path: Path, notes: list[str]) -> Points:
    try:
        parts = list(point_rows.parts(path))
        parse = point_rows.parse_elsewhere if len(parts) > 1 else point_rows.parse
        tables = map_ahead(lambda part: parse(path, *part), parts)
        table = np.concatenate([np.empty(0, point_rows.ROW), *tables])
    except ValueError:
        # Line by line is slow, but names the fault.
        rows = _rows(path, _lines(path), POINT, "POINT3D_ID X Y Z R G B")
        numbers = np.array([fields for _, _, fields, _ in rows], np.float64)
        table = unstructured_to_structured(numbers, point_rows.ROW)
    _check_count(path, len(table), "points", notes)
    return table["position"].copy(), table["color"].copy()


def _check_count(path: Path, count: int, what: str, notes: list[str]) -> None:
    """People delete rows and leave the heading, so only a file that also ends within a line is refused."""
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

"""Numbered sequences of splat files, such as dance_0001.ply, dance_0002.ply and so on."""

import re
from pathlib import Path

from ..core.errors import UserError
from .splat_files import format_of, model_name

DIGITS = 4


def sequence_of(path: Path) -> dict[int, str]:
    """The names of the files that differ from this one only in a number, by that number, in rising order."""
    format_of(path)  # which refuses other files
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    names = [each.name for each in path.parent.iterdir()]
    best: list[tuple[int, str]] = []
    # A name may hold several numbers, as take2_0001_v3.ply does. The frame's is the one that varies most.
    for number in re.finditer(r"[0-9]+", model_name(path)):
        before, after = (re.escape(part) for part in (path.name[: number.start()], path.name[number.end() :]))
        matches = filter(None, map(re.compile(f"{before}([0-9]+){after}", re.IGNORECASE).fullmatch, names))
        best = max(sorted((int(match[1]), match[0]) for match in matches), best, key=len)
    if len(best) < 2:
        raise UserError(f"{path.name} is not one of several files whose names differ only in a number.")
    files: dict[int, str] = {}
    for frame, name in best:
        if files.setdefault(frame, name) != name:
            raise UserError(f"{files[frame]} and {name} both have the number {frame}. Move one of them away.")
    return files


def file_for_each_frame(files: dict[int, str]) -> list[str]:
    """Returns a file name for each frame. A missing number repeats the file before it, to keep the timing.

    Numbers that mostly skip, as steps of ten or time stamps do, only give the order.
    """
    first, last = min(files), max(files)
    if last - first >= 1.5 * len(files):
        return list(files.values())
    names = [files[first]]
    for number in range(first + 1, last + 1):
        names.append(files.get(number, names[-1]))
    return names


def numbered(path: Path, frame: int) -> Path:
    """As in Blender's output paths, the number takes the place of the last run of #, or goes at the end."""
    if not format_of(path).suffix.startswith("."):
        raise UserError(f"Each frame needs a file of its own, and {path.name} stands for a folder. Use .sog.")
    stem = model_name(path)
    ending = path.name[len(stem) :]
    if marks := re.fullmatch(r"(.*?)(#+)([^#]*)", stem):
        return path.with_name(f"{marks[1]}{frame:0{len(marks[2])}}{marks[3]}{ending}")
    return path.with_name(f"{stem}{'' if stem.endswith(('_', '-', '.')) else '_'}{frame:0{DIGITS}}{ending}")

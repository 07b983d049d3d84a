"""A setting's value from what a user types, a script passes or a run's file holds."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ...core.errors import UserError
from ...raster.pipeline import Colour
from .box import Box
from .presets import PRESETS

RANDOM: Literal["random"] = "random"


def at_least(least: int, most: int | None = None) -> Callable[[Any], int]:
    def whole_number(value: Any) -> int:
        text = str(value).strip().replace("_", "")
        if not text.isdecimal() or int(text) < least:
            raise UserError(f"{value!r} is not a whole number of at least {least}")
        if most is not None and int(text) > most:
            raise UserError(f"{value!r} is more than {most}")
        return int(text)

    return whole_number


def path(value: Any) -> Path:
    return Path(os.path.expanduser(value))  # noqa: PTH111  (Path's own fails on a file named ~x.ply)


def absolute_path(value: Any) -> Path:
    return path(value).absolute()


def preset_name(value: Any) -> str:
    if (name := str(value).strip().lower()) not in PRESETS:
        raise UserError(f"{value!r} is none of {', '.join(PRESETS)}")
    return name


def color(value: Any) -> Colour:
    from PIL import ImageColor

    try:
        values = [level / 255 for level in ImageColor.getrgb(str(value).strip())]
    except ValueError:
        values = _numbers(value)
    if len(values) != 3 or not all(0 <= each <= 1 for each in values):
        raise UserError(f"{value!r} is no colour: give a name, #rrggbb, or three values from 0 to 1")
    return values[0], values[1], values[2]


def background(value: Any) -> Colour | Literal["random"]:
    return RANDOM if str(value).strip().lower() == RANDOM else color(value)


def steps(value: Any) -> tuple[int, ...]:
    words = _words(value)
    if any(re.fullmatch(r"0\d\d", word) for word in words):
        raise UserError("write steps without commas between their thousands, as in 1000 2000")
    return tuple(sorted({at_least(1)(word) for word in words}))


def box(value: Any) -> tuple[float, ...]:
    numbers = _numbers(value)
    Box.from_numbers(numbers)
    return tuple(numbers)


def _words(value: Any) -> list[str]:
    items = [value] if isinstance(value, str | int | float) else value
    return [word for item in items for word in re.split(r"[\s,;]+", str(item)) if word]


def _numbers(value: Any) -> list[float]:
    """Returns the numbers in a value, or an empty list if any of its words is not a number."""
    try:
        return [float(word) for word in _words(value)]
    except ValueError:
        return []

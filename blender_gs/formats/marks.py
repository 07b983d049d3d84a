"""A model's metadata, such as its up axis, as comment lines. Every format but .splat has a place for them.

Other programs write such lines too, and those that change the picture are read here.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats
from .pieces import SplatSource, first_of, sky_of
from .refusals import Note, ignore
from .values import FLAT, from_linear_colors

# The anti-aliasing flags of Brush and Postshot. All are written, so that each program sees its own.
ANTIALIASED = ("SplatRenderMode: mip", "antialiased 1", "postshot.anti_aliasing=1")
ORIGIN, VIGNETTE, PHOTO_SIZE = "blender_gs_origin", "blender_gs_vignette", "blender_gs_photo_size"
SKY = "blender_gs_sky"  # followed by the number of the sky's splats, which come last, and the number of all
SURFEL_MODES = ("2dgs", "surfel")  # The third scale of such splats means nothing.
PLY_UP = (0, -1, 0)
# Brush's "Vertical axis" vector is the up direction with its z negated (`estimate_up` in its source).
BRUSH_SIGNS = (1, 1, -1)


def comments_of(source: SplatSource) -> list[str]:
    """Returns the comment lines for these splats' metadata.

    Sky splats can be recorded only if they come last: see `pieces.with_sky_last`.
    """
    splats, is_sky = first_of(source), sky_of(source)
    comments = list(ANTIALIASED) if splats.antialiased else []
    if is_sky[-1:].any():
        comments.append(f"{SKY} {np.logical_and.accumulate(is_sky[::-1]).sum()} {len(source)}")
    if splats.up is not None:
        vector = " ".join(str(each + 0.0) for each in (splats.up * BRUSH_SIGNS).tolist())
        comments.append(f"Vertical Axis: {'z' if np.allclose(splats.up, (0, 0, 1)) else vector}")
    numbers = {ORIGIN: splats.origin.tolist(), VIGNETTE: [splats.vignette], PHOTO_SIZE: [splats.photo_size]}
    return comments + [" ".join([name, *map(str, values)]) for name, values in numbers.items() if any(values)]


def marked(splats: Splats, comments: Iterable[str], antialiased: bool = False, note: Note = ignore) -> Splats:
    """Freshly read splats, as their file's comments describe them. Their arrays may be changed in place.

    `antialiased` is the format's own flag, if it has one.
    """
    lines = [" ".join(comment.casefold().split()) for comment in comments]
    mode = _setting(lines, "splatrendermode").replace("antialiased", "mip") or "default"
    if mode in SURFEL_MODES:
        splats.log_scales[:, 2] = FLAT
    elif mode not in ("default", "mip"):
        note(f'The splats were trained in the render mode "{mode}". They are drawn as ordinary ones.')
    if _setting(lines, "colou?r[ _]?space").startswith("lin"):
        from_linear_colors(splats, note)
    stated = _setting(lines, r"(?:postshot\.)?anti[-_ ]?alias(?:ed|ing)?") in ("1", "true", "yes", "on")
    scanner_offset = [_numbers(lines, f"offset{axis}", 1)[0] for axis in "xyz"]  # XGRIDS's geo-reference
    return replace(
        splats,
        antialiased=antialiased or stated or mode == "mip",
        origin=splats.origin + _numbers(lines, ORIGIN, 3) + scanner_offset,
        vignette=_numbers(lines, VIGNETTE, 1)[0],
        photo_size=int(np.clip(_numbers(lines, PHOTO_SIZE, 1)[0], 0, 2**20)),
        up=_stated_up(lines, note),
        sky=_marked_sky(lines, len(splats)),
    )


def upright_matrix(splats: Splats) -> NDArray[np.float64]:
    """The smallest turn that takes the splats' stated up direction to the PLY's, as a 4x4 matrix."""
    matrix = np.eye(4)
    if splats.up is not None:
        cross, cosine = np.cross(np.eye(3), np.cross(splats.up, PLY_UP)), splats.up @ PLY_UP
        if cosine < -1 + 1e-9:
            return np.diag([1.0, -1, -1, 1])
        matrix[:3, :3] += cross + cross @ cross / (1 + cosine)
    return matrix


def _setting(lines: list[str], key: str) -> str:
    """What follows the key, a regular expression, in the last line that starts with it."""
    found = (re.fullmatch(rf"(?:{key})(?: ?[:=] ?| )(.+)", line) for line in reversed(lines))
    return next((match[1] for match in found if match), "")


def _numbers(lines: list[str], name: str, count: int) -> list[float]:
    """Returns the numbers in the comment of that name, or zeros if there is no such comment."""
    try:
        numbers = [float(word) for word in _setting(lines, name).split()] or [0.0] * count
    except ValueError:
        numbers = []
    if len(numbers) != count or not math.isfinite(sum(numbers)):
        raise ValueError(f"{count} finite number(s) should follow its comment {name}")
    return numbers


def _marked_sky(lines: list[str], count: int) -> NDArray[np.bool_] | None:
    """Returns the sky's mask.

    It is None if there is no sky comment, or if another program has kept the comment but added or removed
    splats.
    """
    sky, total = _numbers(lines, SKY, 2)
    return np.arange(count) >= count - sky if total == count and sky > 0 else None


def _stated_up(lines: list[str], note: Note) -> NDArray[np.float64] | None:
    """Returns the up direction that the comments state, or None if they state none or the usual -y."""
    if text := _setting(lines, "vertical[ _]axis"):  # nerfstudio's and Brush's key
        # Brush writes a bare y for a scene in COLMAP's axes, whose y points down.
        up = _direction("-y" if text == "y" else text, BRUSH_SIGNS)
    elif text := _setting(lines, "up[-_ ]?(?:axis|vector|direction)|up(?= ?[:=])"):
        up = _direction(text)
    else:
        pattern = r"(?:[\w ]+[:= ] ?)?([-+]?[xyz][-_ ](?:up|down)|[lr][ud][fb]|[lr][fb][ud])"
        named = (re.fullmatch(pattern, line) for line in lines if not re.search(r"\b(from|to)\b", line))
        if not (text := next((match[1] for match in named if match), "")):
            return None
        up = _direction(text)
    if up is None:
        note(f'The file\'s up axis, "{text}", is not understood. The splats may lie on their side.')
    return None if up is None or np.allclose(up, PLY_UP) else up


def _direction(text: str, vector_signs: tuple[int, int, int] = (1, 1, 1)) -> NDArray[np.float64] | None:
    """The up direction that "-y", "z-up", "RUB" (right, up, back) or three numbers stand for."""
    if match := re.fullmatch(r"([-+]?)([xyz])(?:[-_ ]?(up|down))?", text):
        sign = -1 if (match[1] == "-") != (match[3] == "down") else 1
        return np.asarray(sign * np.eye(3)["xyz".index(match[2])])
    if re.fullmatch("[lr]([ud][fb]|[fb][ud])", text):
        return np.array([{"u": 1.0, "d": -1.0}.get(letter, 0.0) for letter in text])
    vector = np.array(re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", text), np.float64)
    if len(vector) == 3 and 0 < (length := np.linalg.norm(vector)) < np.inf:
        return np.asarray(vector * vector_signs / length)
    return None

"""The ways of storing opacities, colours and rotations that several formats share."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.pixels import to_srgb
from ..core.splats import SH_DC, Splats
from .pieces import in_pieces
from .refusals import Note

type Floats = NDArray[np.float32]
type Bytes = NDArray[np.uint8]

FLAT = -20.0  # the log scale of an axis with no extent
MOST_OPACITY = 1.25**2  # that PlayCanvas draws
OPAQUE_LOGIT = 20.0  # its sigmoid is 1 in float32
# The axes that each SH coefficient changes its sign with.
_SH_AXES = ("", "y", "z", "x", "xy", "yz", "", "xz", "", "y", "xyz", "y", "z", "x", "z", "x")


def to_bytes(levels: NDArray[Any]) -> Bytes:
    result: Bytes = np.rint(levels).clip(0, 255).astype(np.uint8)
    return result


def logits(opacities: NDArray[Any]) -> Floats:
    shares = opacities.astype(np.float32).clip(0, 1)
    with np.errstate(divide="ignore"):
        result: Floats = np.log(shares / (1 - shares)).clip(-OPAQUE_LOGIT, OPAQUE_LOGIT)
    return result


def set_opacities(splats: Splats, opacities: Floats, note: Note) -> None:
    """Stores opacities in place. They may exceed 1, as those of splat-transform's merged splats do.

    PlayCanvas gives such a splat an opaque core. Here it is widened to cover as much.
    """
    if count := np.count_nonzero(opacities > 1):
        splats.log_scales[:] += np.log(opacities.clip(1, MOST_OPACITY))[:, None] / 2
        note(f"{count:,} splats have an opacity above 1. They were widened to cover the same area.")
    splats.opacity_logits[:] = logits(opacities)


LOGIT_OF_BYTE = logits(np.arange(256) / 255)


def base_colors(splats: Splats) -> Floats:
    return splats.sh[:, 0] * np.float32(SH_DC) + np.float32(0.5)


def base_sh(colors: NDArray[Any]) -> Floats:
    return np.asarray((colors - 0.5) / SH_DC, np.float32)


def from_linear_colors(splats: Splats, note: Note) -> None:
    """Converts linear colours to sRGB in place.

    The base colour goes through the curve, and the higher SH are scaled by its slope.
    """

    def convert(part: slice) -> None:
        piece, step = splats.take(part), np.float32(1e-3)
        linear = base_colors(piece)
        piece.sh[:] *= ((to_srgb(linear + step) - to_srgb(linear - step)) / (2 * step))[:, None]
        piece.sh[:, 0] = base_sh(to_srgb(linear))

    list(in_pieces(len(splats), convert))
    note("The file's colours are linear. They were turned to sRGB, where splats blend a bit differently.")


def unit_planes(rotations: Floats) -> Floats:
    """Unit quaternions, as a row for each component. One of no length counts as no rotation."""
    planes = np.array(rotations.T, np.float32, order="C")
    lengths = np.sqrt(np.einsum("ij,ij->j", planes, planes))
    planes /= np.maximum(lengths, 1e-30)
    planes[0, ~((lengths > 0) & (lengths < np.inf))] = 1
    return planes


def smallest_three(rotations: Floats) -> tuple[Bytes, Floats]:
    """Encodes quaternions by the "smallest three" method.

    Returns the index of the largest component, whose sign is made positive, and three rows of the others,
    scaled to run from -1 to 1.
    """
    planes = unit_planes(rotations)
    sizes = np.abs(planes)
    largest = sizes.argmax(axis=0).astype(np.uint8)
    signs = np.copysign(np.float32(2**0.5), np.take_along_axis(planes, largest[None], axis=0))
    return largest, np.where(largest <= np.arange(3, dtype=np.uint8)[:, None], planes[1:], planes[:3]) * signs


def from_smallest_three(largest: NDArray[Any], three: Floats) -> Floats:
    """The reverse of `smallest_three`: a row for each quaternion."""
    planes = np.empty((4, len(largest)), np.float32)
    planes[:3] = three * np.float32(0.5**0.5)
    planes[3] = np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", planes[:3], planes[:3]), 0))
    sources = np.array([[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]]) * len(largest)
    return np.asarray(planes.take(sources.take(largest, axis=0) + np.arange(len(largest))[:, None]))


def half_turn_signs(axis: str, coefficient_count: int) -> tuple[Floats, Floats]:
    """Returns the signs that a half turn about an axis gives to positions and to SH.

    Unlike a matrix, they are exact.
    """
    position = [1 if name == axis else -1 for name in "xyz"]
    sh = [[(-1) ** len(axes.replace(axis, ""))] * 3 for axes in _SH_AXES[:coefficient_count]]
    return np.array(position, np.float32), np.array(sh, np.float32)


def flipped(splats: Splats) -> Splats:
    """Rotates the splats by 180 degrees about X, from Y down to Y up or back."""
    signs, sh_signs = half_turn_signs("x", splats.sh.shape[1])
    return replace(
        splats,
        positions=splats.positions * signs,
        rotations=splats.rotations * np.array([1, *signs], np.float32),
        sh=splats.sh * sh_signs,
        origin=splats.origin * signs,
    )

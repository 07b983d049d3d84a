"""A set of Gaussians, as the standard PLY stores them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .constants import ARRAYS, MAX_SH_DEGREE
from .errors import UserError

# The constant spherical harmonic: colour = 0.5 + SH_DC * sh[:, 0].
SH_DC = 0.28209479177387814


def sigmoid(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    opacities: NDArray[np.float32] = 1 / (1 + np.exp(-logits.clip(-80, 80)))
    return opacities


def sh_coefficient_count(degree: int) -> int:
    return (degree + 1) ** 2


@dataclass(frozen=True, eq=False)
class Splats:
    positions: NDArray[np.float32]  # (n, 3), relative to `origin`
    log_scales: NDArray[np.float32]  # (n, 3)
    rotations: NDArray[np.float32]  # (n, 4), wxyz, of any length
    opacity_logits: NDArray[np.float32]  # (n,)
    sh: NDArray[np.float32]  # (n, 1 | 4 | 9 | 16, 3)
    antialiased: bool = False
    # Geo-referenced coordinates do not fit float32, so their offset is kept apart.
    origin: NDArray[np.float64] = field(default_factory=lambda: np.zeros(3))
    # The strength of the lens's vignette that training left out. Only comparisons with the photos apply it.
    vignette: float = 0.0
    photo_size: int = 0  # the long side of the photos as trained, in pixels; 0 if unknown
    # The unit vector that points up, if the splats' file stated another than the PLY's usual -y.
    up: NDArray[np.float64] | None = None
    # (n,): true for the splats of the far dome that stands for the sky. None if there is no dome.
    sky: NDArray[np.bool_] | None = None

    def __post_init__(self) -> None:
        count = len(self)
        shapes = [a.shape for a in (self.positions, self.log_scales, self.rotations, self.opacity_logits)]
        sh_shapes = [(count, sh_coefficient_count(degree), 3) for degree in range(MAX_SH_DEGREE + 1)]
        if shapes != [(count, 3), (count, 3), (count, 4), (count,)] or self.sh.shape not in sh_shapes:
            raise UserError(f"Splat arrays of these shapes do not fit together: {[*shapes, self.sh.shape]}")
        if self.sky is not None and self.sky.shape != (count,):
            raise UserError(f"There are {count} splats, but the sky marks have the shape {self.sky.shape}.")

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def sh_degree(self) -> int:
        return math.isqrt(self.sh.shape[1]) - 1

    def take(self, which: slice | ArrayLike) -> Self:
        """The splats that a slice, indices or a mask name. A slice shares its memory with these."""
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ARRAYS}
        if self.sky is not None:
            arrays["sky"] = self.sky
        if isinstance(which, slice):
            arrays = {name: array[which] for name, array in arrays.items()}
        else:
            indices = np.asarray(which, None if np.size(which) else int)
            if indices.dtype == bool:
                indices = np.arange(len(self))[indices]  # which refuses a mask of another length
            arrays = {name: array.take(indices, axis=0) for name, array in arrays.items()}
        return replace(self, **arrays)

    @property
    def is_finite(self) -> NDArray[np.bool_]:
        """For each splat, whether its position, scale and rotation are finite and its opacity is not NaN."""
        values = (self.positions, self.log_scales, self.rotations)
        is_finite = np.isfinite(np.hstack(values)).all(axis=1)
        return np.asarray(is_finite & ~np.isnan(self.opacity_logits))

    @property
    def is_sky(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), bool) if self.sky is None else self.sky

    def without_sky(self) -> Self:
        return self if self.sky is None else replace(self.take(~self.sky), sky=None)

    def with_sh_degree(self, degree: int) -> Self:
        """Returns the splats with their SH cut down, or padded with zeros, to `degree`."""
        if degree == self.sh_degree:
            return self
        sh = np.zeros((len(self), sh_coefficient_count(degree), 3), np.float32)
        shared = min(sh.shape[1], self.sh.shape[1])
        sh[:, :shared] = self.sh[:, :shared]
        return replace(self, sh=sh)


def joined(parts: Sequence[Splats]) -> Splats:
    """Concatenates splats at their highest SH degree.

    Metadata, such as the origin, comes from the largest part.
    """
    if len(parts) == 1:
        return parts[0]
    degree = max(part.sh_degree for part in parts)
    parts = [part.with_sh_degree(degree) for part in parts]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in ARRAYS
    }
    if any(part.sky is not None for part in parts):
        arrays["sky"] = np.concatenate([part.is_sky for part in parts])
    return replace(max(parts, key=len), **arrays)

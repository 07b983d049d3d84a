"""Splats to and from the point attributes of Blender 5.3's native splats. Needs numpy alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core.constants import MAX_SH_DEGREE
from ...core.splats import SH_DC, Splats, sh_coefficient_count
from ...core.threads import map_ahead

type Columns = dict[str, NDArray[Any]]

BASE = "radiance:base"
HIGHER_SH = tuple(f"radiance:sh_{index}" for index in range(sh_coefficient_count(MAX_SH_DEGREE) - 1))
ANTIALIASED, SKY = "antialiased", "gs_sky"
REQUIRED = {"position": "FLOAT_VECTOR", BASE: "FLOAT4", "scale": "FLOAT_VECTOR", "rotation": "QUATERNION"}
TYPES = {**REQUIRED, **dict.fromkeys(HIGHER_SH, "FLOAT_VECTOR"), ANTIALIASED: "BOOLEAN", SKY: "BOOLEAN"}
WITHOUT_HIGHER_SH = (*REQUIRED, ANTIALIASED, SKY)

SELECTED_SRGB = (1.0, 0.5, 0.0)
SELECTED_SHARE = 0.65  # how far selected splats are tinted; less than fully, so that shapes still show
SELECTED_OPACITY = 0.1  # at least, or a selected haze would not show

_TRIPLE = np.dtype((np.void, 12))  # moves a coefficient's three channels as one item
_CHUNK = 2048  # rows whose coefficients stay in the processor's cache
_SHARE = 32 * _CHUNK  # rows that one thread takes at a time
_TINY = np.finfo(np.float32).tiny
_ALMOST_ONE = 1 - np.finfo(np.float32).epsneg


class Provenance(NamedTuple):
    """A model's metadata, as in `Splats`.

    It is kept with the object, so that an export can write it again.
    """

    origin: Sequence[float] = (0.0, 0.0, 0.0)
    vignette: float = 0.0
    photo_size: int = 0

    @classmethod
    def of(cls, splats: Splats) -> Self:
        return cls(splats.origin.tolist(), float(splats.vignette), int(splats.photo_size))


def to_columns(splats: Splats) -> Columns:
    count, coefficient_count, _ = splats.sh.shape
    lengths = np.sqrt(np.einsum("ij,ij->i", splats.rotations, splats.rotations))
    rotations = splats.rotations / np.maximum(lengths, _TINY)[:, None]
    rotations[lengths == 0] = (1, 0, 0, 0)
    with np.errstate(over="ignore"):
        columns: Columns = {
            "position": splats.positions,
            BASE: np.column_stack([splats.sh[:, 0], 1 / (1 + np.exp(-splats.opacity_logits))]),
            "scale": np.exp(splats.log_scales),
            "rotation": rotations,
        }
    higher = {name: np.empty((count, 3), np.float32) for name in HIGHER_SH[: coefficient_count - 1]}
    source, targets = (
        _triples(np.ascontiguousarray(splats.sh, np.float32)),
        list(map(_triples, higher.values())),
    )
    for start in range(0, count, _CHUNK):
        for index, target in enumerate(targets, 1):
            target[start : start + _CHUNK] = source[start : start + _CHUNK, index]
    columns |= higher
    if splats.antialiased:
        columns[ANTIALIASED] = np.ones(count, bool)
    if splats.sky is not None:
        columns[SKY] = splats.sky
    return columns


def from_columns(columns: Columns, provenance: Provenance) -> Splats:
    """Makes splats from attributes. SH coefficients that are missing below the highest one count as zero."""
    base = columns[BASE]
    present = {index: columns[name] for index, name in enumerate(HIGHER_SH, 1) if name in columns}
    degree = int(np.sqrt(max(present, default=0)))
    sh = np.zeros((len(base), sh_coefficient_count(degree), 3), np.float32)
    target, sources = _triples(sh), {index: _triples(column) for index, column in present.items()}

    def interleave(first: int) -> None:
        for start in range(first, min(first + _SHARE, len(base)), _CHUNK):
            sh[start : start + _CHUNK, 0] = base[start : start + _CHUNK, :3]
            for index, source in sources.items():
                target[start : start + _CHUNK, index] = source[start : start + _CHUNK]

    list((map_ahead if len(base) > _SHARE else map)(interleave, range(0, len(base), _SHARE)))
    opacities = base[:, 3].clip(_TINY, _ALMOST_ONE)
    return Splats(
        columns["position"],
        np.log(np.maximum(np.abs(columns["scale"]), _TINY)),
        columns["rotation"],
        np.log(opacities / (1 - opacities)),
        sh,
        antialiased=is_mostly_set(columns.get(ANTIALIASED, ())),
        origin=np.array(provenance.origin, np.float64),
        vignette=provenance.vignette,
        photo_size=provenance.photo_size,
        sky=columns.get(SKY),
    )


def is_mostly_set(flags: NDArray[np.bool_] | Sequence[bool]) -> bool:
    """Tells whether most flags are set.

    Join can mix anti-aliased splats with others, but a model is of one kind.
    """
    return bool(2 * np.count_nonzero(flags) > len(flags))


def tinted(columns: Columns, selection: NDArray[np.bool_] | None) -> Columns:
    if selection is None or not selection.any():
        return columns
    base, indices = columns[BASE].copy(), np.flatnonzero(selection)
    chosen = base.take(indices, axis=0)
    chosen *= np.array([*[1 - SELECTED_SHARE] * 3, 1], np.float32)
    chosen += np.array([*(SELECTED_SHARE * (np.array(SELECTED_SRGB) - 0.5) / SH_DC), 0], np.float32)
    chosen[:, 3] = np.maximum(chosen[:, 3], SELECTED_OPACITY)
    base[indices] = chosen
    return columns | {BASE: base}


def dots(positions: NDArray[np.float32], radii: NDArray[np.float32], srgb: NDArray[np.float32]) -> Splats:
    """Plain points as small, round, opaque splats."""
    count = len(positions)
    return Splats(
        positions,
        np.log(np.maximum(radii, _TINY) / 2)[:, None].repeat(3, axis=1),
        np.tile(np.array([1, 0, 0, 0], np.float32), (count, 1)),
        np.full(count, 10, np.float32),
        ((srgb[:, None] - 0.5) / SH_DC).astype(np.float32),
    )


def _triples(array: NDArray[np.float32]) -> NDArray[np.void]:
    return array.view(_TRIPLE)[..., 0]

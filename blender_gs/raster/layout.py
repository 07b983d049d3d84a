"""Splats to and from the blocks that the kernels read. kernels/constants.py describes the words."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ..core.splats import Splats, sh_coefficient_count
from ..kernels.constants import (
    BLOCK_SPLATS,
    LOG_SCALE_WORD,
    OPACITY_WORD,
    POSITION_WORD,
    ROTATION_WORD,
    SH_DC_WORD,
    SH_REST_WORD,
    SPLAT_WORDS,
)

POSITION = slice(POSITION_WORD, LOG_SCALE_WORD)
LOG_SCALE = slice(LOG_SCALE_WORD, ROTATION_WORD)
ROTATION = slice(ROTATION_WORD, OPACITY_WORD)
SH_DC = slice(SH_DC_WORD, SH_REST_WORD)
BLOCK_BYTES = 4 * SPLAT_WORDS * BLOCK_SPLATS

_CHUNK_SPLATS = 256 * BLOCK_SPLATS  # small enough to transpose within the cache


def block_count(splat_count: int) -> int:
    return -(-splat_count // BLOCK_SPLATS)


def pack(splats: Splats) -> NDArray[np.int32]:
    """Packs splats into shape (blocks, SPLAT_WORDS, BLOCK_SPLATS).

    Absent SH and the last block's tail are zero.
    """
    blocks = np.empty((block_count(len(splats)), SPLAT_WORDS, BLOCK_SPLATS), np.int32)

    def pack_chunk(start: int) -> None:
        chunk = slice(start, start + _CHUNK_SPLATS)
        target, used = (
            blocks[start // BLOCK_SPLATS : chunk.stop // BLOCK_SPLATS],
            used_words(splats.sh_degree),
        )
        target[:, :used], target[:, used:] = as_blocks(packed_rows(splats.take(chunk))[:, :used]), 0

    with ThreadPoolExecutor() as pool:
        list(pool.map(pack_chunk, range(0, len(splats), _CHUNK_SPLATS)))
    return blocks


def packed_rows(splats: Splats) -> NDArray[np.float32]:
    """The same words as `pack` gives, but with each splat's together: of shape (splats, SPLAT_WORDS)."""
    rows = np.zeros((len(splats), SPLAT_WORDS), np.float32)
    rows[:, POSITION] = splats.positions
    rows[:, LOG_SCALE] = splats.log_scales
    rows[:, ROTATION] = splats.rotations
    rows[:, OPACITY_WORD] = splats.opacity_logits
    rows[:, SH_DC] = splats.sh[:, 0]
    _higher_sh(rows, splats.sh_degree)[:] = splats.sh.reshape(len(rows), 3 * splats.sh.shape[1])[:, 3:]
    return rows


def used_words(sh_degree: int) -> int:
    """Returns how many of a splat's words hold data at this SH degree. The later ones are zero."""
    return SH_REST_WORD + _higher_sh_values(sh_degree) // 2 + 1


def as_blocks(rows: NDArray[np.float32]) -> NDArray[np.int32]:
    """Regroups packed rows into blocks, as a view that is not contiguous. The last block's tail is zero."""
    if tail := -len(rows) % BLOCK_SPLATS:
        rows = np.pad(rows, ((0, tail), (0, 0)))
    return rows.view(np.int32).reshape(-1, BLOCK_SPLATS, rows.shape[1]).transpose(0, 2, 1)


def unpack(blocks: NDArray[np.int32], count: int, sh_degree: int, antialiased: bool = False) -> Splats:
    return unpacked_rows(as_rows(blocks.view(np.float32), count), sh_degree, antialiased)


def unpacked_rows(rows: NDArray[np.float32], sh_degree: int, antialiased: bool = False) -> Splats:
    return _splats(rows, _higher_sh(rows, sh_degree), antialiased)


def unpack_gradients(blocks: NDArray[np.float32], count: int, sh_degree: int) -> Splats:
    """Each array of the result is the gradient of the parameter of that name."""
    rows = as_rows(blocks, count)
    return _splats(rows, rows[:, SH_REST_WORD:][:, : _higher_sh_values(sh_degree)], antialiased=False)


def as_rows(blocks: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    return np.ascontiguousarray(blocks.transpose(0, 2, 1)).reshape(-1, blocks.shape[1])[:count]


def _higher_sh_values(sh_degree: int) -> int:
    return 3 * (sh_coefficient_count(sh_degree) - 1)


def _higher_sh(rows: NDArray[np.float32], sh_degree: int) -> NDArray[np.float16]:
    return rows.view(np.float16)[:, 2 * SH_REST_WORD + 1 :][:, : _higher_sh_values(sh_degree)]


def _splats(rows: NDArray[np.float32], higher_sh: NDArray[np.floating], antialiased: bool) -> Splats:
    sh = np.concatenate([rows[:, SH_DC], higher_sh], axis=1, dtype=np.float32)
    return Splats(
        positions=rows[:, POSITION].copy(),
        log_scales=rows[:, LOG_SCALE].copy(),
        rotations=rows[:, ROTATION].copy(),
        opacity_logits=rows[:, OPACITY_WORD].copy(),
        sh=sh.reshape(len(rows), sh.shape[1] // 3, 3),
        antialiased=antialiased,
    )

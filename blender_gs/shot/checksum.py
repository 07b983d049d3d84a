"""Telling splats by their content."""

import zlib
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ..core.threads import map_ahead
from ..scene.splats.point_data import read_attribute

WEIGHTS = np.arange(1, 2048, 2, dtype=np.uint32) ** 3  # odd and all different


def cloud_checksum(cloud: bpy.types.PointCloud) -> str:
    """Of every attribute but the selection. Blender first copies those that another cloud shares."""
    kept = [each for each in cloud.attributes if not each.name.startswith(".") and each.data_type != "STRING"]
    kept.sort(key=lambda each: each.name)
    sums = map_ahead(_checksum, map(read_attribute, kept))
    return repr(list(zip((each.name for each in kept), sums, strict=True)))


def _checksum(values: NDArray[Any]) -> int:
    """A CRC of weighted sums, as one of all the bytes would take 60 ms a million splats."""
    blocks, rest = np.split(values.ravel().view(np.uint8), [values.nbytes - values.nbytes % WEIGHTS.nbytes])
    words = blocks.view(np.int32).reshape(-1, len(WEIGHTS))
    sums = np.einsum("ij,j", words, WEIGHTS.view(np.int32))
    signs = np.packbits(words < 0)  # two changed signs cancel in a sum
    return zlib.crc32(sums.data, zlib.crc32(signs.data, zlib.crc32(rest.data)))

"""Writing glTF's KHR_gaussian_splatting: one primitive of float32 attributes, under no transform."""

import base64
import itertools
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.files import replacing
from ..core.pixels import to_linear
from ..core.splats import Splats, sigmoid
from . import values
from .gltf import EXTENSION, OPACITY, ROTATION, SCALE, SH, TRIPLE
from .gltf_file import CHUNK, HEADER, MAGIC, TYPES
from .marks import comments_of
from .pieces import PIECE, in_pieces

type Encoder = Callable[[Splats], NDArray[Any]]

FLOAT, BYTE, VERTEX_BUFFER, POINTS = 5126, 5121, 34962, 0
MOST_GLB_BYTES = 2**32 - 1


def write_gltf(path: Path, splats: Splats) -> None:
    """A .glb, or a .gltf with its buffer inside."""
    encoders = _encoders(splats)
    document = _document(splats, encoders)
    size = document["buffers"][0]["byteLength"]

    def blocks() -> Iterator[bytes]:
        def encode(encoder: Encoder, part: slice) -> bytes:
            return encoder(splats.take(part)).tobytes()

        for encoder in encoders.values():
            yield from in_pieces(len(splats), partial(encode, encoder), 8 * PIECE)

    if path.suffix.lower() == ".gltf":
        encoded = base64.b64encode(b"".join(blocks())).decode()
        document["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{encoded}"
        with replacing(path) as stream:
            stream.write(json.dumps(document).encode())
        return
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    total = HEADER.size + 2 * CHUNK.size + len(text) + size
    if total > MOST_GLB_BYTES:
        raise UserError(f"A .glb holds 4.2 GB, and these splats take {total / 1e9:.1f}. Lower the SH degree.")
    start = HEADER.pack(MAGIC, 2, total) + CHUNK.pack(len(text), b"JSON") + text + CHUNK.pack(size, b"BIN\0")
    with replacing(path) as stream:
        stream.writelines(itertools.chain([start], blocks()))


def _encoders(splats: Splats) -> dict[str, Encoder]:
    position_signs, sh_signs = values.half_turn_signs("z", splats.sh.shape[1])

    def coefficient(index: int, piece: Splats) -> NDArray[Any]:
        triples = np.ascontiguousarray(piece.sh, np.float32).view(TRIPLE)[:, index].copy()
        return triples.view(np.float32) * float(sh_signs[index, 0])

    def rotations(piece: Splats) -> NDArray[Any]:
        w, x, y, z = values.unit_planes(piece.rotations)
        return np.stack([-y, x, w, -z], axis=1)

    return {
        "POSITION": lambda piece: piece.positions * position_signs,
        "COLOR_0": _point_colors,
        ROTATION: rotations,
        SCALE: lambda piece: np.exp(piece.log_scales.clip(max=80)),
        OPACITY: lambda piece: sigmoid(piece.opacity_logits),
        **{SH[index]: partial(coefficient, index) for index in range(splats.sh.shape[1])},
    }


def _point_colors(piece: Splats) -> NDArray[Any]:
    """For viewers without the extension, which draw points. glTF's vertex colours are linear."""
    srgb = np.linspace(0, 1, 256, dtype=np.float32)
    linear = values.to_bytes(255 * to_linear(srgb))
    colors = linear.take(values.to_bytes(255 * values.base_colors(piece)))
    return np.column_stack([colors, values.to_bytes(255 * sigmoid(piece.opacity_logits))])


def _document(splats: Splats, encoders: dict[str, Encoder]) -> dict[str, Any]:
    accessors: list[dict[str, Any]] = []
    views, size = [], 0
    for index, encoder in enumerate(encoders.values()):
        row = encoder(splats.take(slice(1)))
        kind = {"componentType": BYTE, "normalized": True} if row.itemsize == 1 else {"componentType": FLOAT}
        accessors.append({"bufferView": index, "count": len(splats), "type": TYPES[row.size], **kind})
        length = row.nbytes * len(splats)
        views.append({"buffer": 0, "byteOffset": size, "byteLength": length, "target": VERTEX_BUFFER})
        size += length
    ends = np.array([[axis.min(), axis.max()] for axis in splats.positions.T]).T * [-1, -1, 1]
    accessors[0] |= {"min": ends.min(axis=0).tolist(), "max": ends.max(axis=0).tolist()}
    primitive = {
        "attributes": {name: index for index, name in enumerate(encoders)},
        "mode": POINTS,
        "extensions": {EXTENSION: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}},
    }
    return {
        "asset": {"version": "2.0", "generator": "blender-gs", "extras": {"comments": comments_of(splats)}},
        "extensionsUsed": [EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": size}],
    }

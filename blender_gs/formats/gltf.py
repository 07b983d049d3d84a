"""glTF's KHR_gaussian_splatting. Its axes are the PLY's after half a turn about Z."""

import base64
import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import MAX_SH_DEGREE
from ..core.errors import UserError
from ..core.files import replacing
from ..core.pixels import to_linear
from ..core.reshape import transformed
from ..core.splats import Splats, joined, sigmoid
from . import values
from .gltf_file import CHUNK, HEADER, MAGIC, TYPES, GltfFile
from .marks import comments_of, marked
from .pieces import PIECE, SplatSource, bounds, decoded, first_of, in_pieces
from .refusals import Note, check_count, kept_coefficients, note_unread, reading
from .spz import decode_spz

EXTENSION = "KHR_gaussian_splatting"
SPZ_EXTENSION = f"{EXTENSION}_compression_spz_2"
ROTATION, SCALE, OPACITY = (f"{EXTENSION}:{name}" for name in ("ROTATION", "SCALE", "OPACITY"))
SH = [
    f"{EXTENSION}:SH_DEGREE_{degree}_COEF_{index}"
    for degree in range(MAX_SH_DEGREE + 2)
    for index in range(2 * degree + 1)
]
COLOR = "COLOR_0"
DRAFT_NAMES = {"_ROTATION": ROTATION, "_SCALE": SCALE, "_OPACITY": OPACITY}
USUAL_SETTINGS = {"kernel": "ellipse", "projection": "perspective", "sortingMethod": "cameraDistance"}
LINEAR, SRGB = "lin_rec709_display", "srgb_rec709_display"
# Extensions that change nothing in how the splats look.
HARMLESS = re.compile(r"KHR_(materials|texture|lights|xmp|mesh_quantization).*|EXT_texture.*|MSFT_lod")
HALF_TURN = np.diag([-1.0, -1, 1, 1])
MOST_PRIMITIVES = 10_000
FAR = 10_000  # float32 rounds a position this far from zero to a thousandth
TRIPLE = np.dtype((np.void, 12))  # moves a coefficient's three channels as one item
type Encoder = Callable[[Splats], NDArray[Any]]

FLOAT, BYTE, VERTEX_BUFFER, POINTS = 5126, 5121, 34962, 0
MOST_GLB_BYTES = 2**32 - 1


def read_gltf(path: Path, note: Note) -> Splats:
    """All the splats of the file's scene, as one model."""
    with reading(path, "glTF"):
        file = GltfFile(path)
        placed = []
        for mesh, matrix in file.placed_meshes():
            placed += [(primitive, HALF_TURN @ matrix @ HALF_TURN) for primitive in mesh["primitives"]]
            if len(placed) > MOST_PRIMITIVES:
                raise UserError(f"{path} places more than {MOST_PRIMITIVES:,} primitives, the limit.")
        found = [(each, matrix) for each, matrix in placed if EXTENSION in each.get("extensions", ())]
        if not found:
            raise UserError(f"{path} holds no Gaussian splats. For meshes, use File > Import > glTF 2.0.")
        if len(found) < len(placed):
            note("The file's meshes were left out: File > Import > glTF 2.0 reads them.")
        offset = found[0][1][:3, 3]
        origin = offset.copy() if np.abs(offset).max() > FAR else np.zeros(3)
        notes: dict[str, None] = {}
        parts, total, most = [], 0, 1
        for primitive, matrix in found:
            part = _primitive(file, primitive, notes.setdefault)
            total, most = total + len(part), max(most, part.sh.shape[1])
            check_count(path, total, most, file.size)  # one mesh may be placed many times
            matrix[:3, 3] -= origin
            parts.append(transformed(part, matrix))
        for message in notes:
            note(message)
        used = (name for name in file.json.get("extensionsUsed", ()) if not HARMLESS.fullmatch(name))
        unread = [name for name in used if name not in (EXTENSION, SPZ_EXTENSION)]
        note_unread(unread + ["animations"] * bool(file.json.get("animations")), note)
        extras = file.json["asset"].get("extras")
        comments = extras.get("comments", ()) if isinstance(extras, dict) else ()
        splats = replace(joined(parts), origin=origin)
        return marked(splats, comments, splats.antialiased, note)


def _primitive(file: GltfFile, primitive: Any, note: Note) -> Splats:
    settings = primitive["extensions"][EXTENSION]
    attributes = {
        DRAFT_NAMES.get(name, name): index for name, index in primitive.get("attributes", {}).items()
    }
    usual = USUAL_SETTINGS | {"colorSpace": LINEAR if settings.get("colorSpace") == LINEAR else SRGB}
    unread = [f"{key} {settings[key]}" for key, value in usual.items() if settings.get(key, value) != value]
    unread += [
        name
        for name in attributes
        if name not in (*SH, ROTATION, SCALE, OPACITY, "POSITION", "NORMAL", COLOR)
    ]
    note_unread(unread + ["morph targets"] * ("targets" in primitive), note)
    if packed := settings.get("extensions", {}).get(SPZ_EXTENSION):
        splats = decode_spz(file.path, file.view(packed["bufferView"]).tobytes(), note, "LUF")
    else:
        splats = _from_accessors(file, attributes, note)
        if "indices" in primitive:
            indices = file.accessor(primitive["indices"], 1).rows[:, 0]
            check_count(file.path, len(indices), splats.sh.shape[1], file.size)
            splats = splats.take(indices)
    if settings.get("colorSpace") == LINEAR:
        values.from_linear_colors(splats, note)
    return splats


def _from_accessors(file: GltfFile, attributes: Any, note: Note) -> Splats:
    coefficient_count = kept_coefficients(1 + sum(name in attributes for name in SH[1:]), note)
    # Drafts of the extension kept the base colour and the opacity in the vertex colour.
    has_rgba = SH[0] not in attributes and OPACITY not in attributes and COLOR in attributes
    widths = {"POSITION": 3, ROTATION: 4, SCALE: 3}
    widths |= ({COLOR: 4} if has_rgba else {OPACITY: 1, SH[0]: 3}) | dict.fromkeys(SH[1:coefficient_count], 3)
    positions, rotations, scales, opacities, *sh = accessors = [
        file.accessor(attributes[name], width) for name, width in widths.items()
    ]
    count = len(positions.rows)
    if any(len(accessor.rows) != count for accessor in accessors):
        raise ValueError("its attributes differ in length")
    check_count(file.path, count, coefficient_count, file.size)
    has_log_scales = (scales[:: count // 1000 + 1] < 0).mean() > 0.25  # as a draft of the extension had
    position_signs, sh_signs = values.half_turn_signs("z", coefficient_count)

    def decode(piece: Splats, part: slice) -> None:
        piece.positions[:] = positions[part] * position_signs
        x, y, z, w = rotations[part].T
        np.stack([z, y, -x, -w], axis=1, out=piece.rotations)
        piece.log_scales[:] = scales[part] if has_log_scales else np.log(np.abs(scales[part]))
        piece.opacity_logits[:] = values.logits(opacities[part][:, -1])
        triples = [each[part] for each in sh]
        if has_rgba:
            triples.insert(0, values.base_sh(opacities[part][:, :3]))
        np.concatenate([each.view(TRIPLE) for each in triples], axis=1, out=piece.sh.view(TRIPLE)[..., 0])
        piece.sh[:] *= sh_signs

    return decoded(count, coefficient_count, decode)


def write_gltf(path: Path, splats: SplatSource) -> None:
    """A .glb, or a .gltf with its buffer inside: one primitive of float32 attributes, under no transform."""
    encoders = _encoders(first_of(splats))
    document = _document(splats, encoders)
    size = document["buffers"][0]["byteLength"]

    def encode(part: slice) -> list[bytes]:
        piece = splats.take(part)
        return [encoder(piece).tobytes() for encoder in encoders.values()]

    def write_buffer(stream: IO[bytes]) -> None:
        """Each attribute has a stretch of its own, and every piece adds to all of them."""
        places = [stream.tell() + view["byteOffset"] for view in document["bufferViews"]]
        for blocks in in_pieces(len(splats), encode, 2 * PIECE):
            for index, block in enumerate(blocks):
                stream.seek(places[index])
                places[index] += stream.write(block)

    if path.suffix.lower() == ".gltf":
        document["buffers"][0]["uri"] = prefix = "data:application/octet-stream;base64,"
        before, _, after = json.dumps(document).partition(prefix)
        with replacing(path) as stream, tempfile.TemporaryFile(dir=path.parent) as buffer:
            write_buffer(buffer)
            buffer.seek(0)
            stream.write(f"{before}{prefix}".encode())
            stream.writelines(map(base64.b64encode, iter(partial(buffer.read, 3 * 2**20), b"")))
            stream.write(after.encode())
        return
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    total = HEADER.size + 2 * CHUNK.size + len(text) + size
    if total > MOST_GLB_BYTES:
        raise UserError(f"A .glb holds 4.2 GB, and these splats take {total / 1e9:.1f}. Lower the SH degree.")
    with replacing(path) as stream:
        stream.write(HEADER.pack(MAGIC, 2, total) + CHUNK.pack(len(text), b"JSON") + text)
        stream.write(CHUNK.pack(size, b"BIN\0"))
        write_buffer(stream)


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
        COLOR: _point_colors,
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


def _document(splats: SplatSource, encoders: dict[str, Encoder]) -> dict[str, Any]:
    accessors: list[dict[str, Any]] = []
    first, views, size = first_of(splats), [], 0
    for index, encoder in enumerate(encoders.values()):
        row = encoder(first)
        kind = {"componentType": BYTE, "normalized": True} if row.itemsize == 1 else {"componentType": FLOAT}
        accessors.append({"bufferView": index, "count": len(splats), "type": TYPES[row.size], **kind})
        length = row.nbytes * len(splats)
        views.append({"buffer": 0, "byteOffset": size, "byteLength": length, "target": VERTEX_BUFFER})
        size += length
    ends = bounds(splats) * [-1, -1, 1]
    accessors[0] |= {"min": ends.min(axis=0).tolist(), "max": ends.max(axis=0).tolist()}
    primitive = {
        "attributes": {name: index for index, name in enumerate(encoders)},
        "mode": POINTS,
        "extensions": {EXTENSION: {"kernel": "ellipse", "colorSpace": SRGB}},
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

"""The glTF container: JSON, buffers and the nodes' transforms."""

import base64
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from .names import companion
from .refusals import check_not_lfs_pointer
from .values import Bytes

MAGIC, HEADER, CHUNK = b"glTF", struct.Struct("<4sII"), struct.Struct("<I4s")
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}


class Accessor:
    """A table that stays in the file until a part of it is asked for."""

    def __init__(self, rows: NDArray[Any], is_normalized: bool) -> None:
        self.rows, self._is_normalized = rows, is_normalized and rows.dtype.kind != "f"

    def __getitem__(self, part: slice | NDArray[Any]) -> NDArray[np.float32]:
        numbers: NDArray[np.float32] = self.rows[part].astype(np.float32, copy=False)
        return np.maximum(numbers / np.iinfo(self.rows.dtype).max, -1) if self._is_normalized else numbers


class GltfFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        data = _mapped(path)
        self.size = len(data)  # with the other files that have been opened
        self._opened: dict[str | None, Bytes] = {}
        if data[:4].tobytes() == MAGIC:
            _, version, length = HEADER.unpack_from(data.data)
            if version != 2:
                raise UserError(f"{path} is glTF version {version}. Version 2 can be read.")
            if length > len(data):
                raise ValueError(f"its header promises {length:,} bytes, and it holds {len(data):,}")
            start = HEADER.size + CHUNK.size
            end = start + CHUNK.unpack_from(data.data, HEADER.size)[0]
            data, self._opened[None] = data[start:end], data[end + CHUNK.size : length]
        self.json = json.loads(data.tobytes())

    def item(self, kind: str, index: int) -> Any:
        if not 0 <= index < len(self.json[kind]):
            raise ValueError(f"it has no number {index} among its {kind}")
        return self.json[kind][index]

    def placed_meshes(self) -> Iterator[tuple[Any, NDArray[np.float64]]]:
        """Each mesh of the scene, with its transform."""
        if not self.json.get("scenes"):
            yield from ((mesh, np.eye(4)) for mesh in self.json.get("meshes", ()))
            return
        roots = self.item("scenes", self.json.get("scene", 0)).get("nodes", ())
        pending, seen = [(index, np.eye(4)) for index in roots], set()
        for index, parent in pending:
            if index in seen:
                raise ValueError(f"its node {index} is in the scene twice")
            seen.add(index)
            node = self.item("nodes", index)
            matrix = parent @ _matrix(node)
            pending += [(child, matrix) for child in node.get("children", ())]
            if "mesh" in node:
                yield self.item("meshes", node["mesh"]), matrix

    def view(self, index: int) -> Bytes:
        view = self.item("bufferViews", index)
        if any("meshopt" in name for name in view.get("extensions", ())):
            raise UserError(f"{self.path} is packed with meshopt. Save it without that compression.")
        buffer, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        if not 0 <= start <= start + view["byteLength"] <= len(buffer):
            raise ValueError("it promises more data than its buffer holds")
        return buffer[start : start + view["byteLength"]]

    def accessor(self, index: int, width: int) -> Accessor:
        accessor = self.item("accessors", index)
        if "sparse" in accessor or "bufferView" not in accessor:
            raise UserError(f"{self.path} has sparse or compressed attributes. Save it with plain ones.")
        if accessor["type"] != TYPES[width]:
            raise ValueError(f"its accessor {index} should be of type {TYPES[width]}")
        component, count = np.dtype(COMPONENTS[accessor["componentType"]]), accessor["count"]
        data, start, row = (
            self.view(accessor["bufferView"]),
            accessor.get("byteOffset", 0),
            width * component.itemsize,
        )
        stride = self.item("bufferViews", accessor["bufferView"]).get("byteStride", row)
        if count < 1 or start < 0 or stride < row or start + (count - 1) * stride + row > len(data):
            raise ValueError(f"its accessor {index} promises more than its buffer holds")
        rows = np.ndarray((count, width), component, data.data, start, (stride, component.itemsize))
        return Accessor(rows, accessor.get("normalized", False))

    def _buffer(self, index: int) -> Bytes:
        uri = self.item("buffers", index).get("uri")
        if uri is None and None not in self._opened:
            raise ValueError(f"its buffer {index} has no data")
        if uri not in self._opened:
            if uri.startswith("data:"):
                self._opened[uri] = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
            else:
                self._opened[uri] = _mapped(companion(self.path, unquote(uri)))
                self.size += len(self._opened[uri])
        return self._opened[uri]


def _mapped(path: Path) -> Bytes:
    check_not_lfs_pointer(path)
    return np.asarray(np.memmap(path, np.uint8, "r")) if path.stat().st_size else np.empty(0, np.uint8)


def _matrix(node: Any) -> NDArray[np.float64]:
    matrix = np.array(node.get("matrix", np.eye(4)), np.float64).reshape(4, 4).T
    if "matrix" not in node:
        *axis, w = np.array(node.get("rotation", (0, 0, 0, 1)), np.float64).reshape(4)
        cross = np.cross(np.eye(3), axis)
        scale = np.array(node.get("scale", (1, 1, 1)), np.float64).reshape(3)
        matrix[:3, :3] = (np.eye(3) + 2 * (w * cross + cross @ cross)) * scale
        matrix[:3, 3] = node.get("translation", 0)
    if not np.isfinite(matrix).all():
        raise ValueError("a node's transform is not finite")
    return matrix

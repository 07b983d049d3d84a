"""A point cloud's attributes as arrays, and the changes that rewrite them."""

from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.reshape import mapped_shapes, rigid_part, sh_mixing
from .attributes import BASE, HIGHER_SH, Columns

# Some points, and the linear map that has moved their centres.
type Piece = tuple[slice | NDArray[np.intp], NDArray[np.float64]]

SHAPE_AND_COLOR = ("scale", "rotation", BASE, *HIGHER_SH)
# How foreach_get reaches each type of attribute: the field, a point's shape, and the type it copies fastest.
_ACCESS: dict[str, tuple[str, tuple[int, ...], type]] = {
    "FLOAT": ("value", (), np.float32),
    "FLOAT2": ("vector", (2,), np.float32),
    "FLOAT_VECTOR": ("vector", (3,), np.float32),
    "FLOAT4": ("vector", (4,), np.float32),
    "FLOAT4X4": ("value", (16,), np.float32),
    "QUATERNION": ("value", (4,), np.float32),
    "FLOAT_COLOR": ("color", (4,), np.float32),
    "BYTE_COLOR": ("color_srgb", (4,), np.float32),
    "BOOLEAN": ("value", (), np.bool_),
    "INT": ("value", (), np.int32),
    "INT8": ("value", (), np.int32),
    "INT16_2D": ("value", (2,), np.int32),
    "INT32_2D": ("value", (2,), np.int32),
}
_STILL = np.eye(3)
_CHUNK = 4096  # splats whose coefficients stay in the processor's cache


def point_count(cloud: bpy.types.PointCloud) -> int:
    # len(cloud.points) would ask for write access, and so copy the positions.
    return int(cloud.attributes.domain_size("POINT"))


def bytes_per_point(cloud: bpy.types.PointCloud) -> int:
    kinds = (_ACCESS[each.data_type] for each in cloud.attributes if each.data_type in _ACCESS)
    return sum(np.empty(shape, dtype).nbytes for _, shape, dtype in kinds)


def read_attribute(attribute: bpy.types.Attribute) -> NDArray[Any]:
    field, shape, dtype = _ACCESS[attribute.data_type]
    values: NDArray[Any] = np.empty((len(attribute.data), *shape), dtype)
    attribute.data.foreach_get(field, values.reshape(-1))
    return values


def read_rows(attribute: bpy.types.Attribute, indices: range) -> list[list[float]]:
    """Reads a few points' values of an attribute that has several numbers for each."""
    field, values = _ACCESS[attribute.data_type][0], attribute.data
    return [list(getattr(values[index], field)) for index in indices]


def write_columns(cloud: bpy.types.PointCloud, columns: Columns, types: dict[str, str]) -> None:
    """Writes attributes. `types` gives the data types of those that do not exist yet."""
    for key, values in columns.items():
        attribute = cloud.attributes.get(key) or cloud.attributes.new(key, types[key], "POINT")
        field, _, dtype = _ACCESS[attribute.data_type]
        attribute.data.foreach_set(field, np.ascontiguousarray(values, dtype).reshape(-1))
    cloud.update_tag()


def keep_points(cloud: bpy.types.PointCloud, kept: NDArray[np.intp]) -> None:
    """Deletes all other points, in any mode and with no context, one attribute at a time."""
    if text := next((each for each in cloud.attributes if each.data_type not in _ACCESS), None):
        raise UserError(
            f'Remove the attribute "{text.name}" first: its type, {text.data_type}, would be lost.'
        )
    for name in cloud.attributes.keys():  # noqa: SIM118  (Blender's collection iterates its values)
        values = read_attribute(cloud.attributes[name])
        values[: len(kept)] = values.take(kept, axis=0)
        write_columns(cloud, {name: values}, {})
    cloud.resize(len(kept))


def reshape_points(
    cloud: bpy.types.PointCloud, pieces: list[Piece], frame: NDArray[np.float64] = _STILL
) -> None:
    """Turns and scales the shapes and the view-dependent colour of splats whose centres have moved."""
    columns = {
        name: read_attribute(cloud.attributes[name]) for name in SHAPE_AND_COLOR if name in cloud.attributes
    }
    reshape_columns(columns, pieces, frame)
    types = dict.fromkeys(HIGHER_SH, "FLOAT_VECTOR")
    write_columns(cloud, columns, types)


def reshape_columns(columns: Columns, pieces: list[Piece], frame: NDArray[np.float64] = _STILL) -> None:
    """As `reshape_points`, on arrays and in place.

    `frame` maps the data to the world, and affects how far the SH turn if it scales unevenly.
    """
    degree = int(
        np.sqrt(max((index for index, name in enumerate(HIGHER_SH, 1) if name in columns), default=0))
    )
    names = HIGHER_SH[: (degree + 1) ** 2 - 1]
    # A turn mixes all coefficients of a band, also those that were left out as zero.
    columns.update({name: np.zeros_like(columns["scale"]) for name in names if name not in columns})
    sh = [columns[BASE][:, :3], *(columns[name] for name in names)]
    scales, rotations = columns["scale"], columns["rotation"]
    for points, linear in pieces:
        scales[points], rotations[points] = mapped_shapes(linear, scales[points], rotations[points])
        mixing = sh_mixing(rigid_part(frame).T @ frame @ linear, len(sh)).astype(np.float32)
        for chunk in _chunks(points) if degree else ():
            parts = [column[chunk] for column in sh]
            old = np.array(parts)
            for column, new in zip(sh, np.tensordot(mixing, old, axes=1), strict=True):
                column[chunk] = new


def _chunks(points: slice | NDArray[np.intp]) -> list[slice | NDArray[np.intp]]:
    if isinstance(points, slice):
        return [
            slice(start, min(start + _CHUNK, points.stop))
            for start in range(points.start, points.stop, _CHUNK)
        ]
    return [points[start : start + _CHUNK] for start in range(0, len(points), _CHUNK)]

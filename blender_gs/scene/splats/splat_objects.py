"""Point cloud objects: splats, and a capture's coloured points."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.reshape import mapped_points
from ...core.splats import Splats
from ...core.spool import Spool
from ...editing.viewpoints import SAMPLE, Spread
from ..settings import check_format, stamp_format
from ..transforms import moved_centres
from . import attributes
from .attributes import Columns, Provenance
from .point_data import point_count, read_attribute, write_columns
from .spooled_cloud import SpooledCloud

__all__ = ["point_count", "read_attribute", "write_columns"]

ORIGIN_KEY, VIGNETTE_KEY, PHOTO_SIZE_KEY = PROVENANCE_KEYS = "gs_origin", "gs_vignette", "gs_photo_size"
APPLIED_KEY = "gs_applied"
ERROR_KEY = "gs_error"  # why a sequence's file for this frame could not be read
POINT_COLOR = "color"
SELECTION = ".selection"
MANY_SPLATS = 500_000  # Larger clouds are read in a slower way that needs less memory.


def has_splats(obj: bpy.types.Object | None) -> bool:
    return obj is not None and obj.type == "POINTCLOUD" and attributes.BASE in obj.data.attributes


def is_whole(cloud: bpy.types.PointCloud) -> bool:
    found = (cloud.attributes.get(name) for name in attributes.REQUIRED)
    types = [each and each.data_type.replace("FLOAT_COLOR", "FLOAT4") for each in found]
    return types == list(attributes.REQUIRED.values())


def has_colored_points(obj: bpy.types.Object) -> bool:
    if obj.type != "POINTCLOUD":
        return False
    color, radius = obj.data.attributes.get(POINT_COLOR), obj.data.attributes.get("radius")
    return bool(color and radius and color.data_type == "BYTE_COLOR")


def new_splat_object(name: str, columns: Columns, provenance: Provenance) -> bpy.types.Object:
    obj = _new_cloud_object(name, columns, attributes.TYPES)
    # Custom properties, because only those hold float64.
    for key, value in zip(PROVENANCE_KEYS, provenance, strict=True):
        obj.data[key] = value
    _mark_native(obj.data)
    return obj


def new_points_object(
    name: str, positions: NDArray[np.float32], radii: NDArray[np.floating], colors: NDArray[np.uint8]
) -> bpy.types.Object:
    srgba = np.ones((len(colors), 4), np.float32)
    srgba[:, :3] = colors / np.float32(255)
    columns: Columns = {"position": positions, "radius": radii, POINT_COLOR: srgba}
    obj = _new_cloud_object(
        name, columns, {"position": "FLOAT_VECTOR", "radius": "FLOAT", POINT_COLOR: "BYTE_COLOR"}
    )
    # Other engines show an attribute's colours only through a material.
    material = bpy.data.materials.new(name)
    tree = material.node_tree
    color = tree.nodes.new("ShaderNodeAttribute")
    color.attribute_name = POINT_COLOR
    tree.links.new(color.outputs["Color"], tree.get_output_node("ALL").inputs["Surface"])
    obj.data.materials.append(material)
    return obj


def read_columns(obj: bpy.types.Object, names: Collection[str] = attributes.TYPES) -> Columns:
    """The splat attributes of a point cloud object: after modifiers, if the object is an evaluated one."""
    return dict(each_column(obj, names))


def each_column(
    obj: bpy.types.Object, names: Collection[str] = attributes.TYPES
) -> Iterator[tuple[str, NDArray[Any]]]:
    """As `read_columns`, but one at a time, so that the caller need not hold them all."""
    if obj.original.data:
        check_format(obj.original.data)
        if error := obj.original.data.get(ERROR_KEY):
            raise UserError(error)
    if obj.is_evaluated and moved_centres.has_moving_nodes(obj.original):
        columns = _read_cloud(obj.data, names, obj.name)
        moved_centres.complete_columns(obj.data, columns)
        yield from columns.items()
    elif obj.is_evaluated and not obj.is_from_instancer and point_count(obj.data) > MANY_SPLATS:
        # Reading an attribute makes Blender copy it, unless nothing shares it. The evaluated data would keep
        # those copies, whereas a geometry set frees its own at once.
        for name in names:
            geometry = obj.evaluated_geometry()
            yield from _read_cloud(geometry.pointcloud, [name], obj.name).items()
    else:
        yield from _read_cloud(obj.data, names, obj.name).items()


def read_own_columns(
    obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, names: Collection[str] = attributes.TYPES
) -> Columns:
    """Reads the attributes before modifiers.

    It uses the evaluated data, since reading the original would make the next undo step copy it all.
    """
    cloud = obj.original.data
    check_format(cloud)
    return _read_cloud(cloud.evaluated_get(depsgraph), names, obj.name)


def _read_cloud(cloud: bpy.types.PointCloud, names: Collection[str], title: str) -> Columns:
    if not point_count(cloud):  # nodes that delete every point leave no attributes either
        return attributes.to_columns(
            attributes.dots(np.empty((0, 3), "f"), np.empty(0, "f"), np.empty((0, 3), "f"))
        )
    columns: Columns = {}
    for name in names:
        attribute, data_type = cloud.attributes.get(name), attributes.TYPES[name]
        # Geometry Nodes can store four numbers only as a colour, which Blender 5.3 draws alike.
        if attribute and attribute.data_type.replace("FLOAT_COLOR", "FLOAT4") == data_type:
            columns[name] = read_attribute(attribute)
        elif attribute or name in attributes.REQUIRED:
            raise UserError(f'The splats of "{title}" need an attribute "{name}" of type {data_type}.')
    return columns


def read_selection(obj: bpy.types.Object) -> NDArray[np.bool_] | None:
    """Returns the selection, or None if it has no attribute.

    Edit Mode then counts all as selected, but none is tinted.
    """
    attribute = obj.data.attributes.get(SELECTION)
    return (
        read_attribute(attribute) > 0 if attribute and attribute.data_type in {"BOOLEAN", "FLOAT"} else None
    )


def applied_matrix(obj: bpy.types.Object) -> NDArray[np.float64]:
    """Returns the product of all transforms that were applied: from the splats' first coordinates to the
    data's.
    """
    return applied_to_cloud(obj.original.data)


def applied_to_cloud(cloud: bpy.types.PointCloud | None) -> NDArray[np.float64]:
    return np.array((cloud or {}).get(APPLIED_KEY, np.eye(4)), np.float64).reshape(4, 4)


def read_provenance(obj: bpy.types.Object) -> Provenance:
    origin, *rest = map((obj.original.data or {}).get, PROVENANCE_KEYS, Provenance())
    return Provenance(tuple(origin), *rest)


def inherit(cloud: bpy.types.PointCloud, source: bpy.types.PointCloud) -> None:
    """Copies custom properties to a point cloud from Blender's Separate, which keeps only the attributes."""
    for key, value in source.items():
        cloud[key] = value
    _mark_native(cloud)


def read_for_drawing(obj: bpy.types.Object, *, tint_selection: bool = False) -> Splats:
    if has_splats(obj) or not point_count(obj.data):
        columns = attributes.tinted(read_columns(obj), read_selection(obj) if tint_selection else None)
        return attributes.from_columns(columns, Provenance())
    positions, radii, colors = (
        read_attribute(obj.data.attributes[name]) for name in ("position", "radius", POINT_COLOR)
    )
    return attributes.dots(positions, radii, colors[:, :3])


def pieces_for_drawing(obj: bpy.types.Object, *, tint_selection: bool = False) -> Callable[[slice], Splats]:
    """As `read_for_drawing`, but a slice at a time, from a copy that is kept out of memory."""
    cloud, selection = (
        SpooledCloud(each_column(obj), Spool()),
        read_selection(obj) if tint_selection else None,
    )

    def take(part: slice) -> Splats:
        columns = attributes.tinted(cloud.read(part), None if selection is None else selection[part])
        return attributes.from_columns(columns, Provenance())

    return take


def spread_of(obj: bpy.types.Object) -> Spread:
    """Returns robust statistics of the points in world space.

    A bounding box would be stretched by outliers.
    """
    positions = read_attribute(obj.data.attributes["position"])
    return Spread.of(mapped_points(np.array(obj.matrix_world), positions[:: len(positions) // SAMPLE + 1]))


def vantage(obj: bpy.types.Object) -> tuple[NDArray[np.float64], float]:
    """The middle of the points, and a distance to see them from."""
    spread = spread_of(obj)
    return spread.centre, spread.distance


def mark_native_splats(*_: object) -> None:
    """Restores the point cloud type by which later Blenders know splats, and which saving in Blender 5.2
    drops.
    """
    for cloud in bpy.data.pointclouds:
        if ORIGIN_KEY in cloud and attributes.BASE in cloud.attributes:
            _mark_native(cloud)


def _mark_native(cloud: bpy.types.PointCloud) -> None:
    if "type" in cloud.bl_rna.properties and cloud.type != "GAUSSIAN_SPLAT":
        cloud.type = "GAUSSIAN_SPLAT"


def _new_cloud_object(name: str, columns: Columns, types: dict[str, str]) -> bpy.types.Object:
    cloud = bpy.data.pointclouds.new(name)
    cloud.resize(len(columns["position"]))
    write_columns(cloud, columns, types)
    stamp_format(cloud)
    return bpy.data.objects.new(name, cloud)

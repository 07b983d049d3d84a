"""What a .blend stores of a capture."""

import bpy
from bpy.props import FloatProperty, IntProperty, IntVectorProperty, StringProperty

from ...core.constants import DEFAULT_NEAR


class CaptureSettings(bpy.types.PropertyGroup):
    """Stored on the empty that a capture's cameras, points and splats are children of."""

    path: StringProperty(
        name="Folder",
        description="Where the capture is",
        subtype="DIR_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
    )
    photos: StringProperty(
        name="Photos",
        description="Where the photos are, if not in the capture's folder",
        subtype="DIR_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
    )
    model: StringProperty(
        name="Model", description="The COLMAP model or the transforms file, within the folder"
    )
    names_digest: StringProperty(
        description="A hash of the photos' names, by which Relink recognizes the capture"
    )
    near: FloatProperty(
        name="Near Plane",
        description="The near clipping distance of the capture's cameras. Training leaves closer splats out",
        default=DEFAULT_NEAR,
    )
    photo_count: IntProperty(
        name="Photos", description="How many photos were found, or how many cameras there are if none was"
    )
    photo_size: IntVectorProperty(
        name="Photo Size", description="The width and height that most of the photos have, in pixels", size=2
    )
    missing_count: IntProperty(name="Missing Photos", description="How many cameras have no photo on disk")
    ground: FloatProperty(description="How many photos would show each part of the scene once")
    point_count: IntProperty(name="Points", description="The sparse points that training starts from")
    depth: FloatProperty(name="Depth", description="The typical distance from a camera to what it sees")

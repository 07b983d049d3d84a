"""What a .blend stores of a capture."""

import bpy
from bpy.props import FloatProperty, IntProperty, IntVectorProperty, StringProperty

from ...core.constants import DEFAULT_NEAR


class CaptureSettings(bpy.types.PropertyGroup):
    """On the empty that a capture's cameras, points and splats are children of."""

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
    model: StringProperty(name="Model", description="The model or the transforms file, within the folder")
    names_digest: StringProperty(description="Of the photos' names, to know the capture in another place")
    near: FloatProperty(
        name="Near Plane",
        description="Training ignored what was closer to a camera than this",
        default=DEFAULT_NEAR,
    )
    photo_count: IntProperty(name="Photos", description="Those that were found, or all if none was")
    photo_size: IntVectorProperty(name="Photo Size", description="That of most photos", size=2)
    missing_count: IntProperty(name="Missing Photos", description="The cameras whose photo was not found")
    ground: FloatProperty(description="How many photos would show each part of the scene once")
    point_count: IntProperty(name="Points", description="The sparse points that training starts from")
    depth: FloatProperty(name="Depth", description="The typical distance from a camera to what it sees")

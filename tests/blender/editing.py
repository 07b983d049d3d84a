"""What the tests of editing share. They read splats as an export does, and draw them with the oracle."""

import bpy
import numpy as np

from blender_gs.scene.splats import attributes, splat_objects
from tests.blender.helpers import add_object, blobs
from tests.raster import oracle
from tests.raster.measures import psnr
from tests.synthetic import ring_of_cameras


def add_splats(splats=None, **placement):
    splats = blobs() if splats is None else splats
    obj = splat_objects.new_splat_object(
        "Splats", attributes.to_columns(splats), attributes.Provenance.of(splats)
    )
    bpy.context.scene.collection.objects.link(obj)
    for name, value in placement.items():
        setattr(obj, name, value)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    return obj


def add_mesh(vertices, faces, **placement):
    mesh = bpy.data.meshes.new("Shape")
    mesh.from_pydata(vertices, [], faces)
    return add_object("Shape", mesh, **placement)


def everything_shown():
    """Splats and their matrices, after modifiers."""
    return [
        (splat_objects.read_for_drawing(each.object), np.array(each.matrix_world))
        for each in bpy.context.evaluated_depsgraph_get().object_instances
        if splat_objects.has_splats(each.object)
    ]


def shown(obj):
    return splat_objects.read_for_drawing(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()))


def in_world(splats, obj):
    bpy.context.view_layer.update()
    matrix = np.array(obj.matrix_world)
    return splats.positions @ matrix[:3, :3].T + matrix[:3, 3]


def selected(obj):
    return np.flatnonzero(splat_objects.read_selection(obj)).tolist()


def picture(placed=None):
    camera = ring_of_cameras(3, 40, 30)["photo_01.png"]
    frame = oracle.render(everything_shown() if placed is None else placed, camera, (0, 0, 0))
    assert frame[..., 3].max() > 0.1, "the test's splats are out of view"
    return frame


def assert_looks_like(wanted):
    assert psnr(picture(), wanted) > 60

"""Final frames against the float64 oracle."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from tests.blender.helpers import (
    add_camera,
    add_nodes,
    add_object,
    assert_shows,
    blobs,
    import_splats,
    placed,
    read_png,
    render,
)
from tests.raster.scenes import selected

SPLATS = blobs()


@pytest.mark.parametrize(
    ("lens", "film"),
    [
        ({}, {}),
        ({"lens": 28, "shift_x": 0.1, "shift_y": -0.07}, {"pixel_aspect_y": 1.3}),
        ({"sensor_fit": "VERTICAL", "shift_y": 0.1}, {"pixel_aspect_x": 1.2}),
        ({"shift_x": -0.1}, {"resolution_x": 82, "resolution_y": 150, "resolution_percentage": 50}),
        ({"type": "ORTHO", "ortho_scale": 3.5, "shift_x": 0.1, "shift_y": 0.05}, {}),
        ({"clip_start": 4.7, "clip_end": 5.4}, {}),
        ({}, {"resolution_x": 500, "resolution_y": 301}),  # more than one strip
    ],
)
def test_any_camera(scene, lens, film):
    obj = import_splats(SPLATS)
    add_camera(**lens).scale = (2, 2, 2)
    for key, value in film.items():
        setattr(scene.render, key, value)
    assert_shows(render(scene), scene, [placed(SPLATS, obj)])


def test_objects_and_instances_are_sorted_together(scene):
    add_camera()
    other = blobs(seed=1, degree=1, antialiased=True)
    first, second = import_splats(SPLATS), import_splats(other)
    second.scale, second.rotation_euler = (-1.2, 0.6, 1), (0.3, 0.9, -0.5)
    duplicate = add_object("Duplicate", first.data, location=(1, 0, 0.3), parent=second)
    source = bpy.data.collections.new("Source")
    source.objects.link(bpy.data.objects.new("Only instanced", second.data))
    instancer = add_object(
        "Instancer", instance_type="COLLECTION", instance_collection=source, location=(-1, 0, 0)
    )
    add_object("Hidden", first.data, hide_render=True, location=(0, 0, 1))
    add_object("Not for the camera", first.data, visible_camera=False, location=(0, 0, -1))
    shown = [
        placed(SPLATS, first),
        placed(other, second),
        placed(SPLATS, duplicate),
        placed(other, instancer),
    ]
    assert_shows(render(scene), scene, shown)


@pytest.mark.parametrize(("path", "off"), [("scale", (0, 0, 0)), ("visible_camera", False)])
def test_an_object_that_is_animated_away_leaves_nothing(scene, path, off):
    add_camera()
    obj = import_splats(blobs())
    obj.keyframe_insert(path, frame=1)
    setattr(obj, path, off)
    obj.keyframe_insert(path, frame=2)
    scene.frame_end = 2
    scene.frame_set(1)
    bpy.ops.render.render(animation=True)
    shown = [read_png(scene.render.frame_path(frame=frame))[..., :3].any() for frame in (1, 2)]
    assert shown == [True, False]


def test_splats_are_read_after_modifiers(scene):
    add_camera()
    obj = import_splats(SPLATS)
    tree, source, result = add_nodes(obj)
    delete, index = tree.nodes.new("GeometryNodeDeleteGeometry"), tree.nodes.new("GeometryNodeInputIndex")
    tree.links.new(source, delete.inputs["Geometry"])
    tree.links.new(delete.outputs[0], result)
    assert not render(scene)[..., :3].any()
    odd = tree.nodes.new("ShaderNodeMath")
    odd.operation, odd.inputs[1].default_value = "MODULO", 2
    tree.links.new(index.outputs[0], odd.inputs[0])
    tree.links.new(odd.outputs[0], delete.inputs["Selection"])
    assert_shows(render(scene), scene, [placed(selected(SPLATS, slice(0, None, 2)), obj)])


@pytest.mark.parametrize("as_instance", [False, True])
def test_splats_scattered_by_a_mesh(scene, as_instance):
    add_camera()
    obj = import_splats(SPLATS)
    obj.hide_render = True
    corners = [(-1, 0, 0), (0.8, 0.3, 0.2)]
    mesh = bpy.data.meshes.new("Places")
    mesh.from_pydata(corners, [], [])
    tree, source, result = add_nodes(add_object("Scatter", mesh))
    info, scatter = tree.nodes.new("GeometryNodeObjectInfo"), tree.nodes.new("GeometryNodeInstanceOnPoints")
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = obj, as_instance
    tree.links.new(source, scatter.inputs["Points"])
    tree.links.new(info.outputs["Geometry"], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], result)
    matrices = [np.array(Matrix.Translation(corner)) for corner in corners]
    assert_shows(render(scene), scene, [(SPLATS, matrix) for matrix in matrices])

    moved = replace(SPLATS, positions=SPLATS.positions[::-1].copy())
    obj.data.attributes["position"].data.foreach_set("vector", moved.positions.ravel())
    assert_shows(render(scene), scene, [(moved, matrix) for matrix in matrices])


def test_thousands_of_instances_each_under_a_transform_of_its_own(scene):
    add_camera()
    splats, random = blobs(count=2, degree=1), np.random.default_rng(0)
    obj = import_splats(splats)
    obj.hide_render = True
    matrices = np.tile(np.eye(4), (2000, 1, 1))
    # Sheared, and half of them mirrored.
    matrices[:, :3] = random.normal(size=(2000, 3, 4)) * (0.07, 0.07, 0.07, 1)
    mesh = bpy.data.meshes.new("Places")
    mesh.vertices.add(len(matrices))
    mesh.attributes.new("place", "FLOAT4X4", "POINT").data.foreach_set("value", matrices.mT.ravel())
    tree, source, result = add_nodes(add_object("Scatter", mesh))
    kinds = ("ObjectInfo", "InstanceOnPoints", "SetInstanceTransform", "InputNamedAttribute")
    info, scatter, transform, place = (tree.nodes.new(f"GeometryNode{kind}") for kind in kinds)
    info.inputs["Object"].default_value = obj
    place.data_type, place.inputs["Name"].default_value = "FLOAT4X4", "place"
    tree.links.new(source, scatter.inputs["Points"])
    tree.links.new(info.outputs["Geometry"], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], transform.inputs["Instances"])
    tree.links.new(place.outputs["Attribute"], transform.inputs["Transform"])
    tree.links.new(transform.outputs[0], result)
    assert_shows(render(scene), scene, [(splats, matrix) for matrix in matrices])


def test_animation_follows_cameras_markers_and_objects(scene):
    obj = import_splats(SPLATS)
    wide, moving = add_camera(lens=25), add_camera()
    for frame in (1, 3):
        moving.location.x += 0.4
        moving.data.lens += 10
        obj.rotation_euler.z += 1
        moving.keyframe_insert("location", frame=frame)
        moving.data.keyframe_insert("lens", frame=frame)
        obj.keyframe_insert("rotation_euler", frame=frame)
    scene.timeline_markers.new("Start", frame=1).camera = moving
    scene.timeline_markers.new("Cut", frame=4).camera = wide
    scene.frame_end = 4
    bpy.ops.render.render(animation=True)
    for frame in range(1, 5):
        scene.frame_set(frame)
        assert_shows(read_png(scene.render.frame_path(frame=frame)), scene, [placed(SPLATS, obj)])
    assert scene.camera == wide


@pytest.mark.parametrize("crop", [False, True])
def test_a_region_is_part_of_the_whole_frame(scene, crop):
    add_camera()
    import_splats(SPLATS)
    whole, film = render(scene), scene.render
    film.use_border, film.use_crop_to_border = True, crop
    film.border_min_x, film.border_max_x, film.border_min_y, film.border_max_y = 0.33, 0.81, 0.21, 0.71
    region = np.s_[60 - 42 : 60 - 12, 29:72]
    frame = render(scene)
    assert np.array_equal(frame if crop else frame[region], whole[region])


def test_each_view_layer_has_its_own_splats(scene):
    add_camera()
    other = blobs(seed=1)
    shown = [placed(SPLATS, import_splats(SPLATS))]
    obj, collection = import_splats(other), bpy.data.collections.new("Second layer only")
    scene.collection.children.link(collection)
    scene.collection.objects.unlink(obj)
    collection.objects.link(obj)
    both = [*shown, placed(other, obj)]
    first, second = scene.view_layers[0], scene.view_layers.new("Second")
    first.layer_collection.children[collection.name].exclude = True
    second.use_pass_combined = False
    for first.use, instances in ((True, shown), (False, both), (True, shown)):
        assert_shows(render(scene), scene, instances)


def test_the_compositor_runs(scene):
    add_camera()
    import_splats(SPLATS)
    plain = render(scene)
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Flip", "CompositorNodeTree")
    scene.render.compositor_device = "CPU"
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    layers, flip, output = map(
        tree.nodes.new, ("CompositorNodeRLayers", "CompositorNodeFlip", "NodeGroupOutput")
    )
    flip.inputs["Flip X"].default_value = True
    tree.links.new(layers.outputs["Image"], flip.inputs["Image"])
    tree.links.new(flip.outputs[0], output.inputs[0])
    assert np.array_equal(render(scene), plain[:, ::-1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda obj, camera: setattr(camera.data, "type", "PANO"), "or equirectangular"),
        (lambda obj, camera: setattr(bpy.context.scene.render, "use_multiview", True), "stereo"),
        (lambda obj, camera: setattr(camera, "scale", (0, 0, 0)), "scaled to zero"),
        (lambda obj, camera: obj.data.attributes.remove(obj.data.attributes["scale"]), 'attribute "scale"'),
        (lambda obj, camera: obj.data.__setitem__("gs_format_version", 2), "newer"),
    ],
)
def test_what_cannot_be_drawn_fails_and_writes_no_frame(scene, tmp_path, spoil, message):
    spoil(import_splats(SPLATS), add_camera())
    scene.frame_end = 2
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.render.render(animation=True)
    assert not list(tmp_path.glob("*.png"))

"""The viewport's parts that work without a window. tests/window has the rest."""

import re

import bpy
import gpu
import numpy as np
import pytest
from mathutils import Matrix

from blender_gs.core.camera import Camera
from blender_gs.core.pixels import to_linear, to_srgb
from blender_gs.engine import comparison, mesh_pass, splat_shader
from blender_gs.engine.native_drawing import hide_splats
from blender_gs.engine.painter import Drawn, Look, Painter, as_floats
from blender_gs.engine.splat_shader import Paint
from blender_gs.film.light import Vignette, add_vignette
from blender_gs.raster.backends import shared_backend
from blender_gs.raster.pipeline import Pipeline
from blender_gs.raster.renderer import DeviceFrame
from blender_gs.viewing.packed_frame import packed
from tests.blender.helpers import (
    add_camera,
    add_nodes,
    add_object,
    assert_shows,
    blobs,
    import_splats,
    placed,
    render,
)

SIDE = 64
CAMERA = Camera(SIDE, SIDE, 1, 1, 0, 0, np.eye(4), 1, 11, orthographic=True)  # a depth of 6 is stored as 0.5


@pytest.fixture(scope="module")
def graphics():
    try:
        gpu.init()
    except SystemError as error:
        pytest.skip(f"no OpenGL: {error}")
    # A render with Freestyle, in another file's test, leaves no context active. One with Workbench does.
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine, scene.render.resolution_percentage = "BLENDER_WORKBENCH", 1
    add_camera()
    bpy.ops.render.render()


def drawn_by_blender():
    """How many pixels Solid shading covers."""
    context = bpy.context
    area = next(area for area in context.window_manager.windows[0].screen.areas if area.type == "VIEW_3D")
    area.spaces.active.overlay.show_overlays = False
    target, view = gpu.types.GPUOffScreen(SIDE, SIDE), Matrix.Translation((0, 0, -3))
    projection = Matrix.Diagonal((0.8, 0.8, -0.1, 1))
    place = context.scene, context.view_layer, area.spaces.active, area.regions[-1]
    target.draw_view3d(*place, view, projection, draw_background=False)
    with target.bind():
        return np.count_nonzero(Drawn.read(has_overlays=True).overlays[..., 3])


def as_it_is(obj):
    pass


def in_a_collection_instance(obj):
    collection = bpy.data.collections.new("Splats")
    collection.objects.link(obj)
    bpy.context.scene.collection.objects.unlink(obj)
    add_object("Instance", instance_type="COLLECTION", instance_collection=collection)


def from_nodes(obj):
    obj.hide_viewport = True
    tree, source, result = add_nodes(add_object("Host", bpy.data.meshes.new("Host")))
    info, join = tree.nodes.new("GeometryNodeObjectInfo"), tree.nodes.new("GeometryNodeJoinGeometry")
    info.inputs["Object"].default_value = obj
    for start, end in (
        (source, join.inputs[0]),
        (info.outputs["Geometry"], join.inputs[0]),
        (join.outputs[0], result),
    ):
        tree.links.new(start, end)


def from_nodes_beside_faces(obj):
    from_nodes(obj)
    corners = [(0, 0, 0), (0.625, 0, 0), (0.625, 0.625, 0), (0, 0.625, 0)]
    bpy.data.meshes["Host"].from_pydata(corners, [], [range(4)])


@pytest.mark.parametrize("arrange", [as_it_is, in_a_collection_instance, from_nodes, from_nodes_beside_faces])
def test_blender_does_not_draw_the_splats_a_second_time(scene, graphics, arrange):
    arrange(import_splats(blobs(count=3000)))
    depsgraph = bpy.context.evaluated_depsgraph_get()
    shown = drawn_by_blender()
    for obj in bpy.data.objects:
        obj.update_tag()
    depsgraph.update()
    hide_splats(depsgraph, set())
    hidden = drawn_by_blender()
    bpy.data.batch_remove(bpy.data.pointclouds)
    depsgraph.update()
    assert shown - 1000 > hidden == drawn_by_blender()
    assert bool(hidden) == (arrange is from_nodes_beside_faces)


def test_hidden_splats_are_still_rendered_and_are_stored_as_they_were(scene):
    add_camera()
    obj = import_splats(blobs())
    depsgraph = bpy.context.evaluated_depsgraph_get()
    hidden = hide_splats(depsgraph, set())
    assert not obj.evaluated_get(depsgraph).visible_camera
    assert (obj.visible_camera, obj.display_type) == (True, "TEXTURED")
    assert_shows(render(scene), scene, [placed(blobs(), obj)])
    obj.data.attributes.remove(obj.data.attributes["radiance:base"])
    assert not hide_splats(bpy.context.evaluated_depsgraph_get(), hidden)
    assert obj.evaluated_get(depsgraph).visible_camera


def frame_of(pixels, depth=6, vignette=None, origin=0.0):
    """The pixels are premultiplied sRGB, bottom row first."""
    backend, pixels = shared_backend("cpu"), np.float32(pixels)
    planes = pixels, np.broadcast_to(np.float32(depth), pixels.shape[:2])
    frame = DeviceFrame(*(backend.array(each[::-1]) for each in planes))
    return packed(Pipeline(backend), frame, vignette, origin)


def painted_into_scene(frame, shape, surfaces=1, camera=CAMERA):
    """As sRGB, over black."""
    painter, target = Painter(), gpu.types.GPUOffScreen(*shape[::-1], format="RGBA32F")
    painter.take(frame)
    drawn = Drawn(np.full(shape, surfaces, np.float32), np.zeros((1, 1, 4), np.uint8))
    with target.bind():
        gpu.state.active_framebuffer_get().clear(color=(0, 0, 0, 1))
        painter.paint(Paint.INTO_SCENE, drawn, camera, Look(backdrop=(0, 0, 0, 1)), is_cut=False)
    return to_srgb(np.array(target.texture_color.read().to_list())[..., :3])


def test_a_packed_frame_keeps_bright_colours_an_odd_width_and_the_vignette(scene, graphics):
    pixels = np.random.default_rng(0).random((5, 7, 4), np.float32) * np.float32([1.9, 1, 1, 1])
    assert painted_into_scene(frame_of(pixels), (5, 7)) == pytest.approx(pixels[..., :3], abs=0.51 / 255)
    vignette, alpha = Vignette(0.8, -0.9, 0.7, -0.3, 0.6), pixels[..., 3:]
    light = np.dstack([to_linear(pixels[..., :3] / 2) * alpha, alpha])
    add_vignette(light, vignette)
    shown = painted_into_scene(frame_of(np.dstack([pixels[..., :3] / 2 * alpha, alpha]), 6, vignette), (5, 7))
    assert shown == pytest.approx(to_srgb(light[..., :3] / alpha) * alpha, abs=0.51 / 255)


def test_a_small_frame_is_filtered(scene, graphics):
    shown = painted_into_scene(frame_of([[[0, 0, 0, 1], [0.8, 0, 0, 1]]]), (1, 4))
    assert shown[0, :, 0] == pytest.approx([0, 0.2, 0.6, 0.8], abs=1e-3)


def test_a_distant_orthographic_eye_tells_millimetres_apart(scene, graphics):
    camera = Camera(4, 1, 1, 1, 0, 0, np.eye(4), 1, 1001, orthographic=True)
    frame = frame_of(np.ones((1, 4, 4)), [[500.999, 500.999, 501.001, 501.001]], origin=503)
    assert painted_into_scene(frame, (1, 4), 0.5, camera)[0, :, 0] == pytest.approx([1, 1, 0, 0], abs=1e-3)


@pytest.mark.parametrize("world", [(0, 0, 0), (0.2, 0.5, 1)])
def test_splats_blend_as_srgb_values_and_a_nearer_mesh_hides_them(scene, graphics, world):
    random = np.random.default_rng(0)
    colors, alpha = np.float32(random.random((SIDE, SIDE, 3))), np.float32(random.random((SIDE, SIDE, 1)))
    depth = np.ones((SIDE, SIDE), np.float32)
    depth[:8] = 0.25
    painter, target = Painter(), gpu.types.GPUOffScreen(SIDE, SIDE, format="RGBA32F")
    painter.take(frame_of(np.dstack([colors * alpha, alpha])))
    look = Look(backdrop=(*to_linear(np.float32(world)), 1))
    with target.bind():
        gpu.state.active_framebuffer_get().clear(color=(1, 0, 0, 1))
        painter.paint(
            Paint.INTO_SCENE, Drawn(depth, np.zeros((1, 1, 4), np.uint8)), CAMERA, look, is_cut=False
        )
    painted = to_srgb(np.array(target.texture_color.read().to_list())[..., :3])
    assert painted[8:] == pytest.approx((colors * alpha + (1 - alpha) * world)[8:], abs=1 / 255)
    assert painted[:8].reshape(-1, 3) == pytest.approx(np.tile((1, 0, 0), (8 * SIDE, 1)), abs=2e-3)


@pytest.mark.parametrize(
    ("color", "stored_depth", "is_seen"),
    [
        ("grid", 0.25, True),
        ("grid", 0.75, False),
        ("grid", 1, True),
        ("axis_x", 0.75, False),
        ("object_selected", 0.75, True),
        ("object_active", 0.75, True),
        ("vertex_select", 0.75, True),
    ],
)
def test_a_line_shows_if_it_is_nearer_or_has_no_depth_or_is_selected(
    scene, graphics, color, stored_depth, is_seen
):
    theme = bpy.context.preferences.themes[0]
    srgb = np.float32(getattr(theme.user_interface if color == "axis_x" else theme.view_3d, color)[:3])
    depth, overlays = np.ones((SIDE, SIDE), np.float32), np.zeros((SIDE, SIDE, 4), np.uint8)
    depth[9], overlays[9] = stored_depth, np.rint([*(255 * srgb), 255])
    painter, target = Painter(), gpu.types.GPUOffScreen(SIDE, SIDE, format="RGBA32F")
    painter.take(frame_of([[[0, 0, 1, 1]]]))
    tones = [
        to_linear(np.float32(each)) for each in (theme.view_3d.object_active, theme.view_3d.object_selected)
    ]
    with target.bind():
        painter.paint(
            Paint.AMONG_OVERLAYS, Drawn(depth, overlays), CAMERA, Look(selection=tones), is_cut=True
        )
    painted = np.array(target.texture_color.read().to_list())[:, 5, :3]
    assert painted[9] == pytest.approx(to_linear(srgb) if is_seen else (0, 0, 1), abs=0.03)
    assert painted[8] == pytest.approx((0, 0, 1), abs=1e-3)


def test_thin_splats_over_a_black_viewport_keep_their_value(scene, graphics):
    painter, target = Painter(), gpu.types.GPUOffScreen(1, 1, format="RGBA32F")
    painter.take(frame_of(np.float32([[[0, 13, 26, 26]]]) / 255))
    drawn = Drawn(np.ones((1, 1), np.float32), np.zeros((1, 1, 4), np.uint8))
    with target.bind():
        gpu.state.active_framebuffer_get().clear(color=(0, 0, 0, 0))
        painter.paint(Paint.AMONG_OVERLAYS, drawn, CAMERA, Look(), is_cut=True)
    painted = np.ravel(target.texture_color.read().to_list())
    assert painted[:3] ** (1 / 2.2) == pytest.approx((0, 13 / 255, 26 / 255), abs=1e-3)
    assert painted[3] == pytest.approx(26 / 255, abs=1e-3)


def test_any_overlay_pixel_travels_as_a_normal_float():
    extremes = np.uint8([[[0, 0, 0, 0], [255, 255, 255, 255], [3, 0, 128, 127], [0, 0, 128, 255]]])
    floats = as_floats(extremes)
    assert ((floats > np.finfo(np.float32).tiny) & np.isfinite(floats)).all()


# Blender compiles GLSL for Metal as C++, with definitions for these.
PORTABLE_CALLS = """abs clamp cross dFdx dFdy distance dot float floatBitsToUint floor for if int ivec2 length
    main max min mix normalize pow return step texelFetch texture textureSize vec2 vec3 vec4"""
RESERVED_BY_METAL = (
    r"\b(constant|device|double|fragment|half|inout|kernel|new|out|thread|threadgroup|vertex)\b"
)


@pytest.mark.parametrize("module", [splat_shader, comparison, mesh_pass])
def test_shaders_keep_to_what_metal_has(module):
    source = re.sub(
        r"/\*.*?\*/", "", splat_shader.COLOR_FUNCTIONS + module.VERTEX + module.FRAGMENT, flags=re.DOTALL
    )
    assert set(re.findall(r"\b(?!gs_)(\w+) ?\(", source)) <= set(PORTABLE_CALLS.split())
    assert not re.search(RESERVED_BY_METAL, source)
    assert "[" not in source

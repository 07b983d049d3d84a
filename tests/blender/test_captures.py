"""Importing a capture, and camera moves through it."""

import shutil
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pycolmap
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector
from PIL import ExifTags, Image

from blender_gs.scene.captures import capture_files
from blender_gs.scene.modifiers import thinning
from tests.blender.helpers import add_camera, blobs, import_splats, render
from tests.capture.walk import Room, pose_at
from tests.raster.scenes import affine
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo

POINTS = np.random.default_rng(0).uniform(-0.7, 0.7, (40, 3))
COLORS = np.random.default_rng(1).integers(0, 256, (40, 3))


def import_capture(path):
    bpy.ops.gs.import_capture(filepath=str(path))
    return bpy.context.view_layer.objects.active


def import_model(folder, cameras):
    write_colmap_text(folder / "sparse" / "0", cameras, POINTS, COLORS)
    return import_capture(folder)


def assert_projects_as_colmap(scene, root, model, every=1):
    reconstruction = pycolmap.Reconstruction(model)
    points = [point.xyz for point in list(reconstruction.points3D.values())[:200]]
    checked = 0
    for image in list(reconstruction.images.values())[::every]:
        bpy.context.view_layer.objects.active = bpy.data.objects[image.name]
        bpy.ops.gs.view_photo()
        size = np.array([image.camera.width, image.camera.height])
        on_disk = np.array([scene.render.resolution_x, scene.render.resolution_y])
        for point in points:
            pixel = image.project_point(point)
            if pixel is not None and ((pixel > 0) & (pixel < size)).all():
                x, y, _ = world_to_camera_view(scene, scene.camera, root.matrix_world @ Vector(point))
                assert np.abs(([x, 1 - y] - pixel / size) * on_disk).max() < 0.01
                checked += 1
    assert checked > 100


def test_cameras_have_exact_intrinsics(scene, tmp_path):
    shapes = [
        (1920, 1080, 1500, 1500),
        (1080, 1920, 1400, 1450),
        (3000, 2000, 2600, 2400),
        (641, 641, 300, 301),
    ]
    cameras = {
        name: replace(camera, width=width, height=height, fx=fx, fy=fy, cx=0.46 * width, cy=0.53 * height)
        for (name, camera), (width, height, fx, fy) in zip(ring_of_cameras(4).items(), shapes, strict=True)
    }
    assert_projects_as_colmap(scene, import_model(tmp_path, cameras), tmp_path / "sparse" / "0")


def test_garden(scene, shared_data):
    folder = shared_data / "captures" / "garden"
    root = import_capture(folder / "sparse" / "0" / "cameras.bin")
    assert (len(bpy.data.cameras), len(bpy.data.pointclouds[0].points)) == (185, 138_766)
    assert (scene.render.resolution_x, scene.render.resolution_y) == (1297, 840)
    assert_projects_as_colmap(scene, root, folder / "sparse" / "0", every=20)


def test_a_capture_is_one_collection_with_its_photos(scene, rendered_capture):
    root = import_capture(rendered_capture)
    (collection,) = scene.collection.children
    assert collection.name == root.name == rendered_capture.name
    assert set(collection.all_objects) == {root, *root.children}
    photos = {obj.name: obj.data.background_images[0].image for obj in root.children if obj.type == "CAMERA"}
    assert {name: Path(image.filepath) for name, image in photos.items()} == {
        path.name: path for path in (rendered_capture / "images").iterdir()
    }
    assert scene.camera.name == "photo_00.png"
    assert scene.camera.data.clip_start == pytest.approx(0.2)


def test_points_keep_their_places_and_colors_and_can_be_drawn(scene, tmp_path):
    import_model(tmp_path, {name: camera.resized(1600, 1200) for name, camera in ring_of_cameras(4).items()})
    (obj,) = (obj for obj in scene.objects if obj.type == "POINTCLOUD")
    assert np.allclose([point.co for point in obj.data.points], POINTS, atol=1e-6)
    assert np.array_equal(
        np.rint([255 * np.array(each.color_srgb[:3]) for each in obj.data.attributes["color"].data]), COLORS
    )
    assert not render(scene)[..., :3].any()
    obj.hide_render = False
    frame = render(scene)
    x, y, _ = world_to_camera_view(scene, scene.camera, obj.matrix_world @ Vector(POINTS[0]))
    assert np.abs(255 * frame[int((1 - y) * 1200), int(x * 1600), :3] - COLORS[0]).max() < 30


def test_a_tilted_capture_stands_upright(scene, tmp_path):
    tilt = affine((0.7, -0.4, 1.9))
    cameras = {
        name: replace(camera, world_to_camera=camera.world_to_camera @ tilt)
        for name, camera in ring_of_cameras(8).items()
    }
    root = import_model(tmp_path, cameras)
    up = np.linalg.inv(tilt)[:3, :3] @ (0, -1, 0)
    assert np.allclose(np.array(root.matrix_world)[:3, :3] @ up, (0, 0, 1), atol=1e-4)


def up_of(root):
    return np.array(root.matrix_world.normalized())[2, :3]


def test_portraits_stored_sideways_stand_upright(scene, tmp_path):
    exif, roll = Image.Exif(), affine((0, 0, -np.pi / 2))
    exif[ExifTags.Base.Orientation] = 6
    cameras = dict(list(ring_of_cameras(40).items())[:8])
    for name, camera in cameras.items():
        cameras[name] = replace(camera, world_to_camera=roll @ camera.world_to_camera)
        write_photo(tmp_path / "images" / name, np.zeros((48, 64), np.uint8), exif=exif)
    assert np.allclose(up_of(import_model(tmp_path, cameras)), (0, -1, 0), atol=0.01)


@pytest.mark.parametrize("turns_about", [False, True])
def test_a_survey_that_looks_straight_down_stands_upright(scene, tmp_path, turns_about):
    tilt, cameras = affine((0.7, -0.4, 1.9)), {}
    for index, camera in enumerate(ring_of_cameras(16).values()):
        pose = affine((0, 0, np.pi * (index // 4) * turns_about))
        pose[:3, 3] = pose[:3, :3] @ (index % 4 - 1.5, index // 4 - 1.5, 2)
        cameras[f"{index}.jpg"] = replace(camera, world_to_camera=pose @ tilt)
    assert np.allclose(up_of(import_model(tmp_path, cameras)), -tilt[2, :3], atol=0.01)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_any_unit_gives_a_usable_size(scene, tmp_path, unit):
    cameras = ring_of_cameras(8)
    for camera in cameras.values():
        camera.world_to_camera[:3, 3] *= unit
    write_colmap_text(tmp_path, cameras, POINTS * unit, COLORS)
    root, camera = import_capture(tmp_path), scene.camera
    distance = camera.matrix_world.translation.length
    assert 3 < distance < 8
    assert camera.data.display_size * camera.matrix_world.median_scale < 0.05 * distance
    assert camera.data.clip_start == pytest.approx(root.gs_capture.near * root.scale.x)


def test_a_large_cloud_keeps_its_points_and_shows_fewer(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(thinning, "MOST_SHOWN", 10)
    import_model(tmp_path, ring_of_cameras(2))
    (obj,) = (obj for obj in scene.objects if obj.type == "POINTCLOUD")
    shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert (len(obj.data.points), len(shown.points), "color" in shown.attributes) == (40, 10, True)


def test_a_moved_capture_and_moved_photos_are_relinked(scene, rendered_capture, tmp_path):
    def shown():
        return Path(scene.camera.data.background_images[0].image.filepath)

    shutil.copytree(rendered_capture, tmp_path / "old")
    root = import_capture(tmp_path / "old")
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert capture_files.has_moved(root)
    bpy.ops.gs.relink_capture(filepath=str(new))
    assert (capture_files.source(root), shown()) == ((new / "sparse/0", None), new / "images/photo_00.png")
    photos = (new / "images").rename(tmp_path / "pictures")
    bpy.ops.gs.relink_capture(filepath=str(photos))
    assert (capture_files.source(root), shown()) == ((new / "sparse/0", photos), photos / "photo_00.png")
    write_colmap_text(tmp_path / "other", ring_of_cameras(3), [], [])
    with pytest.raises(RuntimeError, match="another capture"):
        bpy.ops.gs.relink_capture(filepath=str(tmp_path / "other"))


def test_photos_alone_become_an_upright_capture(scene, tmp_path):
    room = Room()
    for index, lap in enumerate(np.linspace(0.3, 0.45, 5)):
        write_photo(tmp_path / f"room/{index}.png", np.asarray(room.photograph(*pose_at(lap), (400, 300))))
    bpy.ops.gs.reconstruct(filepath=str(tmp_path / "room"))
    root = bpy.context.view_layer.objects.active
    assert (Path(root.gs_capture.path), root.gs_capture.photo_count) == (tmp_path / "room_capture", 5)
    assert -scene.camera.matrix_world.normalized()[2][2] == pytest.approx(pose_at(0.3)[1][2, 2], abs=0.05)


def test_import_leaves_the_users_camera_and_format(scene, rendered_capture):
    camera = add_camera()
    import_capture(rendered_capture)
    assert (scene.camera, scene.render.resolution_x, scene.render.pixel_aspect_x) == (camera, 90, 1)


def test_a_folder_that_is_no_capture_is_explained(scene, tmp_path):
    with pytest.raises(RuntimeError, match=tmp_path.name):
        import_capture(tmp_path)
    assert not bpy.data.objects


def camera_track(scene):
    """The scene camera's position and direction at each frame."""
    matrices = []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        matrices.append(np.array(scene.camera.matrix_world))
    matrices = np.array(matrices)
    assert np.abs(matrices[:, 2, 0]).max() < 1e-4, "the horizon is level"
    return matrices[:, :3, 3], -matrices[:, :3, 2]


def assert_smooth(eyes, directions):
    speeds = np.linalg.norm(np.diff(eyes, axis=0), axis=1)
    assert speeds.max() < 1.05 * speeds.min()
    assert np.linalg.norm(np.diff(eyes, 2, axis=0), axis=1).max() < 0.15 * speeds.mean()
    assert np.linalg.norm(np.diff(directions, 2, axis=0), axis=1).max() < 0.005


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_path_goes_smoothly_round_the_cameras(scene, tmp_path, shuffled):
    cameras = dict(list(ring_of_cameras(48, width=65).items())[::2])
    names = np.random.default_rng(0).permutation(list(cameras)) if shuffled else cameras
    root = import_model(tmp_path, dict(zip(names, cameras.values(), strict=True)))
    root.scale = (2, 2, 2)
    bpy.ops.gs.camera_path()
    eyes, directions = camera_track(scene)
    assert_smooth(eyes, directions)
    for name in cameras:
        assert np.linalg.norm(eyes - bpy.data.objects[name].matrix_world.translation, axis=1).min() < 0.4
    towards = np.array(root.matrix_world.translation) - eyes
    assert np.sum(directions * towards / np.linalg.norm(towards, axis=1)[:, None], axis=1).min() > 0.99
    assert scene.camera.data.clip_start == pytest.approx(0.4)
    assert (scene.render.resolution_x, scene.render.pixel_aspect_x, scene.render.pixel_aspect_y) == (64, 1, 1)


def test_a_path_through_selected_cameras_can_be_edited(scene, rendered_capture):
    import_capture(rendered_capture)
    chosen = [bpy.data.objects[f"photo_{index:02}.png"] for index in (2, 4, 6)]
    for camera in chosen:
        camera.select_set(True)
    bpy.ops.gs.camera_path()
    eyes, directions = camera_track(scene)
    for camera, frame in zip(chosen, (0, 124, 249), strict=True):
        assert np.allclose(eyes[frame], camera.matrix_world.translation, atol=0.03)
        assert np.allclose(directions[frame], -np.array(camera.matrix_world)[:3, 2], atol=0.01)
    bpy.data.curves[0].splines[0].bezier_points[0].co.z += 1
    assert np.allclose(camera_track(scene)[0][0], eyes[0] + (0, 0, 1), atol=1e-3)


@pytest.mark.parametrize("subject", ["capture", "splats"])
def test_an_orbit_is_a_seamless_circle(scene, rendered_capture, subject):
    obj = import_capture(rendered_capture) if subject == "capture" else import_splats(blobs(count=5000))
    obj.location += Vector((5, 6, 7))
    bpy.ops.gs.camera_path(mode="ORBIT")
    eyes, directions = camera_track(scene)
    assert_smooth(np.vstack([eyes, eyes[:2]]), np.vstack([directions, directions[:2]]))
    towards = np.array(obj.matrix_world.translation) - eyes
    distances = np.linalg.norm(towards, axis=1)
    assert distances.max() < 1.02 * distances.min()
    assert np.allclose(directions, towards / distances[:, None], atol=0.02)


def test_one_camera_makes_no_path(scene, tmp_path):
    import_model(tmp_path, ring_of_cameras(1))
    with pytest.raises(RuntimeError, match="needs two"):
        bpy.ops.gs.camera_path()


@pytest.mark.parametrize("turn", [1, 6])
def test_a_background_photo_keeps_its_shape_in_any_format(scene, tmp_path, turn):
    ring = {name: replace(each, fy=1.1 * each.fx) for name, each in ring_of_cameras(3, 40, 30).items()}
    (tmp_path / "images").mkdir()
    exif, stored = Image.Exif(), (40, 30) if turn == 1 else (30, 40)
    exif[ExifTags.Base.Orientation] = turn
    for name in ring:
        Image.new("RGB", stored).save(tmp_path / "images" / name, exif=exif)
    import_model(tmp_path, ring)
    background = scene.camera.data.background_images[0]
    for scene.render.resolution_x, scene.render.resolution_y in ((40, 30), (192, 108), (108, 192), (50, 300)):
        bpy.context.view_layer.update()
        # Blender's overlay sizes it so (image_camera_background_matrix_get).
        frame = np.ptp(scene.camera.data.view_frame(scene=scene), axis=0)[:2]
        image = np.multiply(stored, background.image.display_aspect)
        factor = {"STRETCH": np.array, "FIT": np.min, "CROP": np.max}[background.frame_method](frame / image)
        shown = (background.scale * factor * image)[:: 1 if turn == 1 else -1]
        assert shown == pytest.approx(frame[0] * np.array([1, 30 / 40 / 1.1]), rel=1e-4)

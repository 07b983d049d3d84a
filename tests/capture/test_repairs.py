"""Captures as solvers, phones and people leave them. Each reads as the clean one, and says how."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from blender_gs.capture.photos import load_layers, load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.capture.upright import up_direction
from blender_gs.core.camera import Camera
from blender_gs.core.errors import UserError
from blender_gs.formats.ply import write_point_cloud
from tests.capture.conftest import COLORS, POINTS
from tests.capture.test_colmap import assert_is_the_project, make_binary
from tests.capture.test_projects import move
from tests.formats.test_dialects import LFS_POINTER
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo

FLIP = np.diag([1.0, -1, -1, 1])
GREY = np.full((48, 64, 3), 99, np.uint8)


def said(capture):
    return " ".join(capture.notes)


def write_transforms(folder, cameras, matrix=lambda pose: pose, prefix="images/", **settings):
    first = next(iter(cameras.values()))
    lens = {
        "w": first.width,
        "h": first.height,
        "fl_x": first.fx,
        "fl_y": first.fy,
        "cx": first.cx,
        "cy": first.cy,
    }
    frames = [
        {"file_path": prefix + name, "transform_matrix": matrix(camera.camera_to_world @ FLIP).tolist()}
        for name, camera in cameras.items()
    ]
    (folder / "transforms.json").write_text(json.dumps(lens | settings | {"frames": frames}))


def as_transforms(project, **options):
    shutil.rmtree(project / "sparse")
    write_point_cloud(project / "sparse_pc.ply", np.float32(POINTS), np.uint8(COLORS))
    write_transforms(project, ring_of_cameras(9), **options)


@pytest.mark.parametrize(
    "rows",
    [
        ["20 nan nan nan nan nan nan nan 1", "21 -nan(ind) 0 0 0 inf 0 0 1"],
        ["20 0 0 0 0 0 0 0 1"],
        ["20 1 0 0 0 0 0 0 1", "21 1 0 0 0 0 0 0 1"],
        [f"{key} 0.5 0.5 0.5 0.5 1 2 3 1" for key in (20, 21, 22)],
        ["20 1 0 0 0 1 2 3 77"],  # a camera without a focal length
    ],
)
def test_unsolved_cameras_are_left_out(project, rows):
    with (project / "sparse/0/images.txt").open("a") as stream:
        stream.writelines(f"{row} lost_{row[:2]}.png\n\n" for row in rows)
    with (project / "sparse/0/cameras.txt").open("a") as stream:
        stream.write("77 PINHOLE 64 48 nan 0 32 24\n")
    assert_is_the_project(capture := read_capture(project))
    assert f"{len(rows)} photos have no pose" in said(capture)


@pytest.mark.parametrize("form", ["text", "binary"])
@pytest.mark.parametrize("sees_points", [False, True])
def test_one_camera_at_zero_is_solved_if_it_sees_points(tmp_path, form, sees_points):
    model = pycolmap.synthesize_dataset(pycolmap.SyntheticDatasetOptions(num_rigs=1, num_frames_per_rig=5))
    image = model.images[1]
    image.frame.rig_from_world = pycolmap.Rigid3d()
    for index in [] if sees_points else image.get_observation_point2D_idxs():
        model.delete_observation(1, index)
    getattr(model, f"write_{form}")(tmp_path)
    assert len(read_capture(tmp_path).views) == 4 + sees_points


@pytest.mark.parametrize("is_the_origin", [False, True])
def test_one_frame_at_zero_is_solved_if_it_fits_among_the_others(tmp_path, is_the_origin):
    cameras = ring_of_cameras(72)
    world = cameras["photo_05.png"].camera_to_world if is_the_origin else np.eye(4)
    cameras = {
        name: replace(each, world_to_camera=each.world_to_camera @ world) for name, each in cameras.items()
    }
    cameras["photo_05.png"] = replace(cameras["photo_05.png"], world_to_camera=np.eye(4))
    write_transforms(tmp_path, cameras)
    assert len(read_capture(tmp_path).views) == 71 + is_the_origin


def test_a_fixed_rig_repeats_its_poses(tmp_path):
    cameras = {f"{frame}_{name}": each for name, each in ring_of_cameras(4).items() for frame in range(3)}
    write_colmap_text(tmp_path, cameras, [], [])
    assert len(read_capture(tmp_path).views) == 12


@pytest.mark.parametrize("lost", [np.eye(4), np.zeros((4, 4))])
def test_unsolved_frames_and_matrices_by_column(project, lost):
    as_transforms(project, matrix=np.transpose)
    content = json.loads((project / "transforms.json").read_text())
    content["frames"] += [{"file_path": f"lost_{n}.png", "transform_matrix": lost.tolist()} for n in range(2)]
    (project / "transforms.json").write_text(json.dumps(content))
    assert_is_the_project(capture := read_capture(project))
    assert "lost_0.png, lost_1.png" in said(capture)


@pytest.mark.parametrize(
    "model",
    [
        "PINHOLE 518 518 466.2 828.8 259 259",  # squeezed into a square
        "PINHOLE 518 294 466.2 470.4 259 147",  # rounded to patches of 14
        "SIMPLE_PINHOLE 496 272 446.4 248 136",  # trimmed to patches of 16
        "OPENCV 256 256 230.4 409.6 128 128 0.01 0 0 0",
        "PINHOLE 720 1280 1152 1152 640 360",  # with its width and height swapped
        "PINHOLE 1280 720 3456 3456 1920 1080",  # with the intrinsics of the larger originals
    ],
)
def test_a_solvers_sizes(tmp_path, model):
    write_colmap_text(tmp_path / "sparse", ring_of_cameras(1), POINTS, COLORS, model)
    write_photo(tmp_path / "images/photo_00.png", np.zeros((720, 1280), np.uint8))
    write_photo(tmp_path / "masks/photo_00.png", np.zeros((72, 128), np.uint8))
    capture = read_capture(tmp_path)
    camera = capture.views[0].camera
    assert (camera.width, camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx(
        (1280, 1152, 1152, 640, 360)
    )
    assert len(capture.notes) == 1


def test_a_square_of_square_pixels_may_be_cropped_or_padded(tmp_path):
    write_colmap_text(tmp_path / "sparse", ring_of_cameras(1), [], [], "PINHOLE 518 518 466 467 259 259")
    write_photo(tmp_path / "images/photo_00.png", np.zeros((720, 1280), np.uint8))
    with pytest.raises(UserError, match="1280x720, which is no scaled copy of its camera's 518x518"):
        read_capture(tmp_path)


def walk_round(degrees, roll, up=(0, -1, 0)):
    """Cameras that look a little down at zero. A roll of 90 degrees is that of a phone held upright."""
    level = Rotation.align_vectors([(0, -1, 0)], [up])[0]
    cameras = {}
    for index, yaw in enumerate(np.linspace(0, degrees, 8, endpoint=False)):
        pose = np.eye(4)
        pose[:3, :3], pose[2, 3] = (
            (Rotation.from_euler("yxz", [yaw, 20, -roll], degrees=True) * level).as_matrix(),
            4,
        )
        cameras[f"{index}.png"] = Camera(64, 48, 60, 60, 32, 24, pose)
    return cameras


@pytest.mark.parametrize(
    ("degrees", "roll", "up"),
    [
        (360, 0, (0, -1, 0)),
        (50, 0, (0, 0, 1)),
        (360, 90, (0.6, 0, 0.8)),
        (360, -90, (0.6, 0, 0.8)),
        (50, 90, (0, 1, 0)),
        (50, 90, (0, 0, 1)),
    ],
)
def test_a_phone_held_upright_gives_an_upright_scene(tmp_path, degrees, roll, up):
    write_transforms(tmp_path, walk_round(degrees, roll, up))
    views = read_capture(tmp_path).views
    poses = np.array([view.camera.camera_to_world @ FLIP for view in views])
    assert up_direction(poses, [view.orientation for view in views], 4) @ up > 0.99


def write_painted_ball(folder, cameras, with_points, stored):
    """Photos of a ball whose colour is its place. `stored` gives a photo's pixels and EXIF orientation."""
    points = np.random.default_rng(0).normal(size=(300 * with_points, 3))
    points *= 30 / np.linalg.norm(points, axis=1, keepdims=True)
    write_colmap_text(folder / "sparse", cameras, points, (128 + 4 * points).astype(int))
    photos = []
    for index, (name, camera) in enumerate(cameras.items()):
        rows, columns = np.indices((camera.height, camera.width)) + 0.5
        rays = np.dstack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, 0 * rows + 1])
        rays = rays / np.linalg.norm(rays, axis=2, keepdims=True) @ camera.world_to_camera[:3, :3]
        photos.append((128 + 120 * rays).astype(np.uint8))
        exif = Image.Exif()
        pixels, exif[ExifTags.Base.Orientation] = stored(index, photos[-1])
        write_photo(folder / "images" / name, pixels, exif=exif)
    return photos


@pytest.mark.parametrize(
    ("roll", "with_points", "stored"),
    [
        (0, True, lambda _, photo: (np.rot90(photo, 2), 3)),  # The solver heeded a half turn.
        (180, True, lambda _, photo: (photo, 3)),  # It did not.
        (0, False, lambda index, photo: (np.rot90(photo, 2), 3) if index < 3 else (photo, 1)),
        (0, True, lambda _, photo: (np.rot90(photo, 1), 1)),  # The photos were turned afterwards.
        (0, True, lambda _, photo: (np.rot90(photo, -1), 1)),
        (90, False, lambda _, photo: (np.rot90(photo, -1), 1)),
    ],
)
def test_turned_photos_are_put_back(tmp_path, roll, with_points, stored):
    photos = write_painted_ball(tmp_path, walk_round(360, roll), with_points, stored)
    for view, photo in zip(read_capture(tmp_path).views, photos, strict=True):
        np.testing.assert_array_equal(load_photo(view)[1], photo)


def test_a_turn_that_nothing_shows_is_refused(tmp_path):
    write_painted_ball(tmp_path, walk_round(360, 0), False, lambda _, photo: (np.rot90(photo), 1))
    with pytest.raises(UserError, match="turned by a quarter"):
        read_capture(tmp_path)


@pytest.mark.parametrize("is_json", [False, True])
@pytest.mark.parametrize("place", ["data/2024/Fotos", "../photos", "Bilder"])
def test_photos_in_another_folder(project, is_json, place):
    if is_json:
        as_transforms(project, prefix="D:\\scan\\")
    (project / "images").rename(project / "aside")
    move(project / "aside", project / place)
    write_photo(project / "sam_masks/photo_00.png", GREY)
    capture = read_capture(project)
    assert [view.photo for view in capture.views] == sorted((project / place).resolve().iterdir())
    assert f"taken from {(project / place).resolve()}" in said(capture)


def test_photos_where_colmaps_project_file_says(project, tmp_path):
    move(project / "images", tmp_path / "far/away")
    (project / "sparse/0/project.ini").write_text(f"log_level=0\r\nimage_path={tmp_path / 'far/away'}\r\n")
    assert_is_the_project(read_capture(project))


@pytest.mark.parametrize(("second", "found"), [("day 2", 9), ("rejected", 5)])
def test_photos_in_two_folders(project, second, found):
    for photo in sorted((project / "images").iterdir())[5:]:
        move(photo, project / second / photo.name)
    assert len((capture := read_capture(project)).photographed()) == found
    assert second in said(capture)


@pytest.mark.parametrize(
    "name",
    ["cameras.bin", "images.bin", "points3D.bin", "../../images/photo_03.png", "../../masks/photo_03.png"],
)
def test_git_lfs_pointers_are_named(project, name):
    (project / "masks").mkdir()
    (make_binary(project) / name).write_bytes(LFS_POINTER)
    with pytest.raises(UserError, match=f"{name.split('/')[-1]} is a Git LFS pointer"):
        read_capture(project)


def test_copies_depth_maps_and_runs_get_no_note(project):
    for name in ("images_2/photo_01.png", "input/photo_01.jpg", "depths/photo_01.png", "run/test/a.png"):
        write_photo(project / name, GREY)
    (project / "run/cfg_args").touch()
    write_point_cloud(project / "sparse/0/points3D.ply", np.float32(POINTS), np.uint8(COLORS))
    assert read_capture(project).notes == ()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("images/extra.png", "pictures"),
        ("second shoot/photo_01.png", "pictures"),
        ("masks/unknown.png", "masks"),
        ("sky_masks/photo_01.png", "masks"),
        ("masks/photo_01.npy", "masks"),
        ("mask.png", "masks"),
        ("masks.zip", "masks"),
        ("points.npy", "point clouds"),
        ("dense/fused.ply", "point clouds"),
        ("scan.e57", "point clouds"),
        ("transforms.json", "poses"),
        ("poses_bounds.npy", "poses"),
        ("images/photo_01.xmp", "poses"),
    ],
)
def test_what_is_not_used_is_named(project, name, kind):
    write_photo(project / "grey.png", GREY)
    move(project / "grey.png", project / name)
    assert_is_the_project(capture := read_capture(project))
    (note,) = capture.notes
    assert (kind in note, note.endswith(name)) == (True, True)


@pytest.mark.parametrize(("first", "used"), [(0, 9), (1, 0)])
def test_masks_that_share_only_a_number(project, first, used):
    for index in range(9):
        write_photo(project / f"fg_masks/{first + index:05}.png", np.tile(np.uint8([0, 1, 2, 3]), (48, 16)))
    capture = read_capture(project)
    assert [view.mask and int(view.mask.stem) for view in capture.views if view.mask] == list(range(used))
    assert ("masks were not used" in said(capture)) == (not used)
    for view in capture.views[:used]:  # Every label but zero keeps.
        assert load_layers(view).mask[0, :4].tolist() == [0, 255, 255, 255]


def test_points_that_no_file_names(project):
    (project / "sparse/0/points3D.txt").unlink()
    write_point_cloud(project / "sparse/points.ply", np.float32(POINTS), np.uint8(COLORS))
    assert_is_the_project(read_capture(project))


def test_transforms_take_the_points_of_the_model_that_they_were_made_from(project):
    move(project / "sparse", project / "colmap/sparse")
    change = np.eye(4)
    change[:3, :3], change[:3, 3] = 0.3 * Rotation.from_rotvec([1, 2, 0]).as_matrix(), (5, 0, 1)
    write_transforms(project, ring_of_cameras(9), lambda pose: change @ pose)
    capture = read_capture(project)
    np.testing.assert_allclose(capture.points, POINTS @ change[:3, :3].T + change[:3, 3], atol=1e-6)
    assert capture.notes == ()


def test_test_photos_that_were_never_rendered_are_not_the_training_ones(project):
    move(project / "images", project / "train")
    shutil.rmtree(project / "sparse")
    for split in ("train", "test"):
        write_transforms(project, ring_of_cameras(9), prefix=f"{split}/")
        (project / "transforms.json").rename(project / f"transforms_{split}.json")
    assert len((capture := read_capture(project)).views) == 9
    assert "transforms_test.json" in said(capture)


@pytest.mark.parametrize("app", ["Polycam", "Record3D"])
def test_a_phone_apps_raw_export(tmp_path, app):
    cameras = list(ring_of_cameras(4).values())
    poses, first = [camera.camera_to_world @ FLIP for camera in cameras], cameras[0]
    for index, pose in enumerate(poses):
        write_photo(tmp_path / ("keyframes/images" if app == "Polycam" else "rgb") / f"{index}.jpg", GREY)
        if app == "Polycam":
            entry = {key: getattr(first, key) for key in ("fx", "fy", "cx", "cy", "width", "height")}
            entry |= {f"t_{row}{column}": pose[row, column] for row in range(3) for column in range(4)}
            (tmp_path / "keyframes/cameras").mkdir(exist_ok=True)
            (tmp_path / f"keyframes/cameras/{index}.json").write_text(json.dumps(entry))
    if app == "Record3D":
        rows = [[*Rotation.from_matrix(pose[:3, :3]).as_quat(), *pose[:3, 3]] for pose in poses]
        metadata = {
            "w": 64,
            "h": 48,
            "K": [first.fx, 0, 0, 0, first.fy, 0, first.cx, first.cy, 1],
            "poses": rows,
        }
        (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    capture = read_capture(read_capture(tmp_path).model)
    assert (len(capture.photographed()), capture.notes) == (4, ())
    for view, camera in zip(capture.views, cameras, strict=True):
        np.testing.assert_allclose(view.camera.world_to_camera, camera.world_to_camera, atol=1e-6)
        assert (view.camera.fy, view.camera.cx) == (camera.fy, camera.cx)

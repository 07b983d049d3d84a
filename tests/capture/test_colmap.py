import re
import shutil
import unicodedata
from dataclasses import replace

import numpy as np
import pycolmap
import pytest

from blender_gs.capture.photos import load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.capture.snapshot import read_snapshot, write_snapshot
from blender_gs.core.errors import UserError
from tests.capture.conftest import COLORS, POINTS
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo


def assert_is_the_project(capture):
    cameras = ring_of_cameras(9)
    assert [view.name for view in capture.views] == list(cameras)
    for index, (view, camera) in enumerate(zip(capture.views, cameras.values(), strict=True)):
        for field, value in (vars(camera) | {"from_photo": True}).items():
            assert getattr(view.camera, field) == pytest.approx(value, abs=1e-9)
        assert (load_photo(view)[1] == index).all()
    np.testing.assert_allclose(capture.points, POINTS)
    assert capture.colors.tolist() == COLORS
    assert [view.name for view in capture.split()[1]] == ["photo_00.png", "photo_08.png"]


def make_binary(project):
    model = project / "sparse/0"
    pycolmap.Reconstruction(model).write_binary(model)
    for text in model.glob("*.txt"):
        text.unlink()
    return model


@pytest.mark.parametrize("chosen", [".", "sparse", "sparse/0", "sparse/0/images.txt", "sparse/0/.."])
def test_any_part_of_the_project_may_be_chosen(project, chosen):
    assert_is_the_project(read_capture(project / chosen))


def test_binary(project):
    assert_is_the_project(read_capture(make_binary(project)))


def test_binary_files_in_another_letter_case(project):
    model = make_binary(project)
    (model / "points3D.bin").rename(model / "points3d.bin")
    assert_is_the_project(read_capture(project))


def test_snapshot_holds_the_whole_capture(project, tmp_path):
    write_snapshot(tmp_path / "capture.npz", read_capture(project))
    assert_is_the_project(read_snapshot(tmp_path / "capture.npz"))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n  "),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("PINHOLE", "pinhole").rstrip(),
        lambda text: text.replace("1.5 2 -1 3 4.25 -1", ""),
        lambda text: text.replace("1.5 2 -1 3 4.25 -1\n", ""),
        lambda text: text.replace("1.5 2 -1 3 4.25 -1", "1 2 7 " * 9),  # observations of no such point
        lambda text: text.replace("1.5 2 -1 3 4.25 -1", "1.0 2.0 -1.0"),
    ],
)
def test_text_as_other_programs_save_it(project, change):
    for file in (project / "sparse/0").iterdir():
        file.write_bytes(change(file.read_text()).encode())
    assert_is_the_project(read_capture(project))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("cameras", "70.4", "70,4", r"cameras.txt, line 2"),
        ("cameras", "PINHOLE", "PINHOLE_2", "cameras.txt, line 2"),
        ("cameras", "PINHOLE", "OPENCV", "line 2: OPENCV takes"),
        ("cameras", "PINHOLE", "FANCY", "FANCY"),
        ("cameras", "\n9 ", "\n10 ", "photo_08.png.*camera 9"),
        ("cameras", " 64 ", " 0 ", "a side has"),
        ("images", " photo_03.png", "", r"images.txt, line 8"),
        ("images", "photo_03", "photo_02", "photo_02.png.*twice"),
        ("images", "\n4 ", "\n3 ", "line 8.*twice"),
        ("points3D", "255", "256", r"points3D.txt, line 1"),
    ],
)
def test_wrong_text_is_named(project, file, old, new, message):
    path = project / f"sparse/0/{file}.txt"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        read_capture(project)


def test_cameras_on_a_rig_get_their_own_poses(tmp_path):
    options = pycolmap.SyntheticDatasetOptions(num_rigs=1, num_cameras_per_rig=3, num_frames_per_rig=2)
    model = pycolmap.synthesize_dataset(options)
    model.write_binary(tmp_path)
    expected = {image.name: image.cam_from_world().matrix() for image in model.images.values()}
    views = read_capture(tmp_path).views
    assert len(views) == 6
    for view in views:
        np.testing.assert_allclose(view.camera.world_to_camera[:3], expected[view.name], atol=1e-12)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
@pytest.mark.parametrize("length", [0, 20, -1])
def test_a_cut_binary_file_is_named(project, name, length):
    path = make_binary(project) / name
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(UserError, match=f"{name} is cut short"):
        read_capture(project)


@pytest.mark.parametrize(
    ("in_model", "on_disk"),
    [
        ("day 1 2 3", "images/day 1 2 3.png"),
        ("левая\\a b.png", "images/левая/a b.png"),
        ("Left/A.JPG", "Images/left/a.png"),
        ("café.png", unicodedata.normalize("NFD", "images/café.png")),
        ("beside.png", "beside.png"),
    ],
)
def test_photos_are_found(tmp_path, in_model, on_disk):
    write_colmap_text(tmp_path / "sparse", {in_model: ring_of_cameras(1)["photo_00.png"]}, [], [])
    write_photo(tmp_path / on_disk, np.zeros((48, 64, 3), np.uint8))
    assert read_capture(tmp_path).views[0].photo.samefile(tmp_path / on_disk)


def test_the_sharpest_nearly_whole_folder_is_used_and_cameras_fit_it(project):
    shutil.rmtree(project / "images")
    (project / "images").mkdir()
    for name in ring_of_cameras(9):
        write_photo(project / "images_2" / name, np.zeros((24, 32, 3), np.uint8))
        write_photo(project / "images_16" / name, np.zeros((3, 4, 3), np.uint8))
    (project / "images_2/photo_04.png").unlink()
    camera = read_capture(project).views[0].camera
    assert (camera.width, camera.fx, camera.cx, camera.cy) == pytest.approx((32, 35.2, 16.75, 11.5))


def test_missing_photos_are_listed_and_do_not_shift_the_split(project):
    (project / "images/photo_03.png").unlink()
    capture = read_capture(project)
    assert capture.notes == ("1 of 9 photos were not found: photo_03.png",)
    training, test = capture.split()
    assert (len(training), test[1].name) == (6, "photo_08.png")
    shutil.rmtree(project / "images")
    with pytest.raises(UserError, match="None of the photos"):
        read_capture(project).split()


def test_photos_of_another_shape_are_refused(project):
    write_photo(project / "images/photo_03.png", np.zeros((36, 64, 3), np.uint8))
    with pytest.raises(UserError, match=r"photo_03\.png is 64x36"):
        read_capture(project)


def test_the_largest_model_is_read(project):
    (project / "sparse/0").rename(project / "sparse/1")
    write_colmap_text(project / "sparse/0", ring_of_cameras(2), [], [])
    capture = read_capture(project)
    assert_is_the_project(capture)
    assert "Of 2 models" in capture.notes[0]


def test_geo_referenced_coordinates_keep_their_precision(tmp_path):
    offset, back = np.array([500_000.3, 5_400_000.7, 312.0]), np.eye(4)
    back[:3, 3] = -offset
    cameras = ring_of_cameras(9)
    moved = {name: replace(c, world_to_camera=c.world_to_camera @ back) for name, c in cameras.items()}
    write_colmap_text(tmp_path, moved, POINTS + offset, COLORS)
    capture = read_capture(tmp_path)
    np.testing.assert_allclose(capture.points + capture.origin - offset, POINTS, atol=1e-6)
    position = capture.views[0].camera.position + capture.origin - offset
    np.testing.assert_allclose(position, cameras["photo_00.png"].position, atol=1e-6)


def test_no_capture(tmp_path):
    with pytest.raises(UserError, match="holds no capture"):
        read_capture(tmp_path)
    with pytest.raises(UserError, match=re.escape("absent does not exist")):
        read_capture(tmp_path / "absent")


@pytest.mark.parametrize(
    ("folder", "images", "points"),
    [
        ("colmap_models/no_points_txt", 20, 0),
        ("colmap_models/unsorted_txt", 3, 2),
        ("colmap_models/bad_tracks_txt", 3, 1721),
        ("colmap_models/rigs_and_spaces_bin", 3, 358),
        ("colmap_models/subfolders_txt", 9, 6319),
        ("colmap_models/opencv_two_cameras_bin", 44, 2358),
        ("captures/garden", 185, 138766),
        ("captures/castle", 11, 7862),
        ("captures/bear", 96, 34174),
        ("captures/lego", 125, 0),
    ],
)
def test_real_models(shared_data, folder, images, points):
    capture = read_capture(shared_data / folder)
    assert (len(capture.views), len(capture.points)) == (images, points)
    assert all(view.photo for view in capture.views) == folder.startswith("captures")


@pytest.mark.parametrize("name", ["rigs_and_spaces_bin", "subfolders_txt", "opencv_two_cameras_bin"])
def test_real_cameras_project_as_in_colmap(shared_data, name):
    capture = read_capture(shared_data / "colmap_models" / name)
    model = pycolmap.Reconstruction(capture.model)
    images = {image.name: image for image in model.images.values()}
    for view in capture.views:
        image, camera = images[view.name], view.camera
        seen = np.array(
            [model.point3D(each.point3D_id).xyz for each in image.get_observation_points2D()[:30]]
        )
        local = np.insert(seen, 3, 1, axis=1) @ camera.world_to_camera[:3].T
        pixels = local[:, :2] / local[:, 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy)
        if view.lens:
            pixels = pycolmap.Camera(model=view.lens.model, params=view.lens.params).img_from_cam(local)
        np.testing.assert_allclose(pixels, [image.project_point(point) for point in seen], atol=0.01)


@pytest.mark.parametrize("kept", [len("photo"), len("photo_05.png\n") + 30 + len("1 2")])
def test_poses_that_are_cut_short_are_named_without_a_stated_count(project, kept):
    path = project / "sparse/0/images.txt"
    text = path.read_text().replace("1.5 2 -1 3 4.25 -1", "1 2 7 " * 9)
    path.write_text(text[: text.index("photo_05") + kept])
    with pytest.raises(UserError, match=r"images\.txt is cut short"):
        read_capture(project)

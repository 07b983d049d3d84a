import json
import math

import numpy as np
import pycolmap
import pytest

from benchmarks.portable import write_transforms
from blender_gs.capture.capture import Lens
from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError
from tests.capture.test_colmap import assert_is_the_project
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo


def read_one_frame(folder, **settings):
    write_photo(folder / "train/r_0.png", np.zeros((30, 40, 3), np.uint8))
    frame = {"file_path": "./train/r_0", "transform_matrix": np.eye(4).tolist()}
    (folder / "transforms.json").write_text(json.dumps({"frames": [frame], **settings}))
    return read_capture(folder).views[0]


def test_written_capture_reads_back(project, tmp_path):
    write_transforms(read_capture(project), tmp_path / "copy")
    assert_is_the_project(read_capture(tmp_path / "copy"))


def test_cameras_look_down_negative_z_with_y_up(tmp_path):
    view = read_one_frame(tmp_path, camera_angle_x=math.pi / 2)
    np.testing.assert_allclose(view.camera.world_to_camera @ (1, 2, -3, 1), (1, -2, 3, 1))
    assert (view.camera.fx, view.camera.fy, view.camera.cx, view.camera.cy) == pytest.approx((20, 20, 20, 15))
    assert view.lens is None


def test_distortion_is_kept_on_its_own_pixel_grid(tmp_path):
    view = read_one_frame(tmp_path, w=80, h=60, fl_x=70, fl_y=71, k1=0.1, k2=0.2, p1=0.3, p2=0.4, k3=0.5)
    assert view.lens == Lens("FULL_OPENCV", 80, 60, (70, 71, 40, 30, 0.1, 0.2, 0.3, 0.4, 0.5, 0, 0, 0))
    assert view.camera.fx == 35


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "'fl_x' is missing"),
        ({"fl_x": 9, "camera_model": "ORTHOPHOTO"}, "ORTHOPHOTO is not supported"),
        ({"frames": []}, "no posed photos"),
    ],
)
def test_bad_files_are_refused(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        read_one_frame(tmp_path, **settings)


def test_the_chosen_file_is_read_whatever_its_name(project, tmp_path):
    write_transforms(read_capture(project), tmp_path / "copy")
    content = json.loads((tmp_path / "copy/transforms.json").read_text())
    (tmp_path / "copy/subset.json").write_text(json.dumps(content | {"frames": content["frames"][:2]}))
    assert len(read_capture(tmp_path / "copy/subset.json").views) == 2 < len(content["frames"])


def test_shrunk_photos_are_found_and_missing_ones_skipped(tmp_path):
    write_photo(tmp_path / "images_2/a.png", np.zeros((30, 40, 3), np.uint8))
    frames = [{"file_path": f"images/{name}.png", "transform_matrix": np.eye(4).tolist()} for name in "ab"]
    (tmp_path / "transforms.json").write_text(json.dumps({"frames": frames, "camera_angle_x": 1}))
    assert [view.photo for view in read_capture(tmp_path).views] == [tmp_path / "images_2/a.png", None]


def test_a_focal_length_is_not_guessed_for_shrunk_photos(tmp_path):
    write_photo(tmp_path / "images_2/a.png", np.zeros((30, 40, 3), np.uint8))
    frames = [{"file_path": "images/a.png", "transform_matrix": np.eye(4).tolist()}]
    (tmp_path / "transforms.json").write_text(json.dumps({"frames": frames, "fl_x": 70}))
    with pytest.raises(UserError, match="size is not given"):
        read_capture(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"camera_angle_y": 2 * math.atan(15 / 20)},
        {"x_fov": 90},
        {"fl_x": "40", "w": 80.0, "h": 60.0, "camera_model": "pinhole", "k1": None},
    ],
)
def test_other_spellings_of_the_focal_length(tmp_path, settings):
    camera = read_one_frame(tmp_path, **settings).camera
    assert (camera.width, camera.fx, camera.fy) == pytest.approx((40, 20, 20))


def test_a_phones_frames(tmp_path):
    """Each has its own intrinsics, names lack a suffix, a pose is scaled, and tracking was lost once."""
    poses = [np.diag([3.0, 3, 3, 1]), np.eye(4)[:3], np.full((4, 4), np.nan)]
    frames = [
        {
            "file_path": f"images\\{index}",
            "fl_x": 30 + index,
            "w": 40,
            "h": 30,
            "transform_matrix": pose.tolist(),
        }
        for index, pose in enumerate(poses)
    ]
    frames[1]["mask_path"] = "cutouts/b.png"
    for name in ("images/0.png", "images/0.depth.png", "images/1.png", "cutouts/b.png"):
        write_photo(tmp_path / name, np.zeros((30, 40), np.uint8))
    content = {"frames": frames, "ply_file_path": "absent.ply"}
    (tmp_path / "transforms.json").write_text(json.dumps(content), encoding="utf-8-sig")
    capture = read_capture(tmp_path)
    assert [(view.photo.name, view.camera.fx, view.mask) for view in capture.views] == [
        ("0.png", 30, None),
        ("1.png", 31, tmp_path / "cutouts/b.png"),
    ]
    np.testing.assert_allclose(*(view.camera.world_to_camera for view in capture.views))
    assert ["no pose" in capture.notes[0], "absent.ply" in capture.notes[1]] == [True, True]


def test_nerfstudios_fourth_radial_term(tmp_path):
    lens = read_one_frame(
        tmp_path, w=4000, h=3000, fl_x=3000, distortion_params=[0.1, -0.2, 0.1, 0.05, 0, 0]
    ).lens
    model = pycolmap.Camera(model=lens.model, width=4000, height=3000, params=lens.params)
    radii = np.linspace(0, 0.8, 20)
    expected = 2000 + 3000 * radii * np.polyval([0.05, 0.1, -0.2, 0.1, 1], radii**2)
    rays = np.column_stack([radii, 0 * radii, 0 * radii + 1])
    np.testing.assert_allclose(model.img_from_cam(rays)[:, 0], expected, atol=0.3)


def test_the_transforms_win_over_the_model_that_they_were_made_from(project, tmp_path):
    write_transforms(read_capture(project), tmp_path / "copy")
    write_colmap_text(tmp_path / "copy/colmap/sparse/0", ring_of_cameras(2), [], [])
    assert_is_the_project(read_capture(tmp_path / "copy"))


def test_either_file_of_a_split_gives_the_whole(tmp_path):
    for part in ("train", "test"):
        write_photo(tmp_path / part / "r_0.png", np.zeros((30, 40), np.uint8))
        frames = [{"file_path": f"./{part}/r_0", "transform_matrix": np.eye(4).tolist()}]
        (tmp_path / f"transforms_{part}.json").write_text(json.dumps({"frames": frames, "camera_angle_x": 1}))
    for chosen in ("transforms_test.json", "transforms_train.json", "train/r_0.png"):
        assert [[view.name for view in part] for part in read_capture(tmp_path / chosen).split()] == [
            ["train/r_0"],
            ["test/r_0"],
        ]


def write_frames(folder, count, size=(30, 40), **settings):
    frames = [{"file_path": f"images/p{n}.png", "transform_matrix": np.eye(4).tolist()} for n in range(count)]
    for frame in frames:
        write_photo(folder / frame["file_path"], np.zeros(size, np.uint8))
    frames += [{"file_path": "lost.png"}, {"file_path": "null.png", "transform_matrix": None}]
    (folder / "transforms.json").write_text(json.dumps({"frames": frames, "fl_x": 30, **settings}))


def test_test_photos_are_known_however_their_list_spells_them(tmp_path):
    write_frames(tmp_path, 4, test_filenames=["./images/P1.PNG", "images\\p3", "absent.png"])
    capture = read_capture(tmp_path)
    assert capture.test_names == {"p1.png", "p3.png"}
    assert "2 photos have no pose" in capture.notes[0]


@pytest.mark.parametrize(("listed", "tested"), [([], "p0.png"), (["images/p2.png"], "p2.png")])
def test_a_panorama_is_held_out_whole(tmp_path, listed, tested):
    write_frames(tmp_path, 3, (20, 40), camera_model="EQUIRECTANGULAR", test_filenames=listed)
    training, test = read_capture(tmp_path).split()
    assert ([view.photo.name for view in test], len(training)) == (6 * [tested], 12)


def test_a_file_without_any_pose_is_refused(tmp_path):
    write_frames(tmp_path, 0)
    with pytest.raises(UserError, match="no frame has a transform_matrix"):
        read_capture(tmp_path)

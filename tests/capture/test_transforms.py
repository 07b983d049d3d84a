import json
import math

import numpy as np
import pytest

from blender_gs.capture.capture import Lens
from blender_gs.capture.reader import read_capture
from blender_gs.capture.transforms import write_transforms
from blender_gs.core.errors import UserError
from tests.capture.test_colmap import assert_is_the_project
from tests.synthetic import write_photo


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

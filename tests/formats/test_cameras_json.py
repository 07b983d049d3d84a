import json
from dataclasses import replace

import numpy as np
import pytest

from blender_gs.core.errors import UserError
from blender_gs.formats.cameras_json import read_cameras, write_cameras
from tests.synthetic import ring_of_cameras

# As the reference trainer writes it: at (1, 2, 3), looking along +x.
ENTRY = {"id": 0, "img_name": "a", "width": 40, "height": 30, "fx": 50, "fy": 51}
ENTRY |= {"position": [1, 2, 3], "rotation": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]]}


def test_reference_convention(tmp_path):
    (tmp_path / "cameras.json").write_text(json.dumps([ENTRY, ENTRY]), encoding="utf-8-sig")
    cameras = read_cameras(tmp_path / "cameras.json")
    assert list(cameras) == ["a", "1_a"]
    np.testing.assert_allclose(cameras["a"].world_to_camera @ (6, 2, 3, 1), (0, 0, 5, 1))
    assert (cameras["a"].cx, cameras["a"].cy, cameras["a"].near) == (20, 15, 0.2)


def test_round_trip(tmp_path):
    changes = {"near": np.float32(0.01), "width": np.int64(70), "from_photo": True}
    cameras = {f"庭/{name}": replace(camera, **changes) for name, camera in ring_of_cameras(3).items()}
    write_cameras(tmp_path / "cameras.json", cameras)
    read = read_cameras(tmp_path / "cameras.json")
    assert list(read) == list(cameras)
    for name, camera in cameras.items():
        for field, value in vars(camera).items():
            assert getattr(read[name], field) == pytest.approx(value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"frames": []}, "no list of cameras"),
        ([{"img_name": "a"}], "'width' is missing"),
        ([ENTRY | {"width": 10**9}], "a side has 1 to"),
        ([ENTRY | {"fx": 0}], "focal length"),
        ([ENTRY | {"position": 3}], "not a valid cameras.json"),
        ([ENTRY | {"rotation": np.diag([1, 1, -1]).tolist()}], "not a rotation"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    (tmp_path / "cameras.json").write_text(json.dumps(content))
    with pytest.raises(UserError, match=message):
        read_cameras(tmp_path / "cameras.json")

import json

import numpy as np
import pillow_heif
import pycolmap
import pytest
from PIL import Image
from scipy.spatial import procrustes

from blender_gs.capture.photos import load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.capture.sfm import matching, staging, video
from blender_gs.capture.sfm.reconstruct import reconstruct
from blender_gs.capture.sfm.sources import gather
from blender_gs.capture.sfm.watcher import Cancelled, Watcher
from blender_gs.cli.console import main
from blender_gs.core.errors import UserError
from tests.capture.walk import FOCAL, Room, pose_at, walk, write_clip
from tests.synthetic import write_photo

LAPS = np.linspace(0.3, 0.5, 7)
SIZE = (480, 321)


@pytest.fixture(scope="module")
def pictures():
    room = Room()
    return [room.photograph(*pose_at(lap), SIZE) for lap in LAPS]


def assert_follows_the_walk(views, laps, long_side):
    truth = [pose_at(lap)[0] for lap in laps]
    assert procrustes(truth, [view.camera.position for view in views])[2] < 2e-3
    assert views[0].camera.fx == pytest.approx(FOCAL * long_side, rel=0.05)


def test_photos_in_heic_and_with_a_stranger_and_a_mask(tmp_path, pictures, monkeypatch, capsys):
    monkeypatch.setattr(staging, "WORKING_SIDE", 400)
    folder = tmp_path / "мои фото"
    write_photo(folder / "other.jpg", np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8))
    write_photo(folder / "a 1.jpg.mask.png", np.uint8(255) * (np.indices(SIZE[::-1])[1] > 60))
    pillow_heif.from_pillow(pictures[0]).save(
        folder / "a 0.HEIC", quality=90, enc_params={"preset": "ultrafast"}
    )
    for index, picture in enumerate(pictures[1:], start=1):
        picture.save(folder / f"a {index}.jpg", quality=95)
    assert main(["reconstruct", str(folder), "-o", str(tmp_path / "capture"), "--json"]) == 0
    printed = capsys.readouterr()
    assert (json.loads(printed.out)["placed"], json.loads(printed.out)["images"]) == (7, 8)
    assert "Not placed: other.jpg" in printed.err

    assert sorted(path.name for path in (tmp_path / "capture").iterdir()) == ["images", "masks", "sparse"]
    views = read_capture(tmp_path / "capture").views
    assert_follows_the_walk(views, LAPS, SIZE[0])
    assert [view.name for view in views if view.mask] == ["a 1.jpg"]
    assert np.abs(np.asarray(Image.open(views[0].photo), float) - pictures[0]).mean() < 3
    model = pycolmap.Reconstruction(tmp_path / "capture/sparse/0")
    model.update_point_3d_errors()
    assert model.compute_mean_reprojection_error() < 0.7
    assert min(point.xy[0] for point in model.find_image_with_name("a 1.jpg").points2D) > 59


def test_two_videos_join(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "LEAST_FRAMES", 5)
    clips = {"one": np.linspace(0.3, 0.41, 30), "two": np.linspace(0.5, 0.39, 30)}
    for name, laps in clips.items():
        write_clip(tmp_path / f"{name}.mp4", walk(laps, (400, 300)))
    outcome = reconstruct([tmp_path / "one.mp4", tmp_path / "two.mp4"], tmp_path / "capture")
    views = read_capture(tmp_path / "capture").views
    assert outcome.placed == outcome.images == len(views)
    assert_follows_the_walk(views, [clips[view.name[:3]][int(view.name[4:10])] for view in views], 400)
    assert load_photo(views[0])[1].std() > 20


@pytest.mark.parametrize("stage", ["Reading the photos", "Matching photos", "Placing the photos"])
def test_a_stop_leaves_nothing(tmp_path, pictures, stage):
    for index, picture in enumerate(pictures[:3]):
        picture.reduce(2).save(tmp_path / f"{index}.png")
    stages = []
    watcher = Watcher(count=lambda name, *_: stages.append(name), should_stop=lambda: stage in stages)
    with pytest.raises(Cancelled):
        reconstruct([tmp_path], tmp_path / "capture", watcher)
    assert not (tmp_path / "capture").exists()


def test_plain_walls_get_advice(tmp_path):
    for index in range(4):
        write_photo(tmp_path / f"{index}.png", np.full((60, 80, 3), 200 + index, np.uint8))
    with pytest.raises(UserError, match=r"Only 0 of 4 .* too little detail"):
        reconstruct([tmp_path], tmp_path / "capture")


def test_turning_on_the_spot_gets_advice(tmp_path):
    room = Room()
    for index, lap in enumerate((0.34, 0.35, 0.36)):
        room.photograph(pose_at(0.35)[0], pose_at(lap)[1], SIZE).save(tmp_path / f"{index}.png")
    with pytest.raises(UserError, match="Step sideways"):
        reconstruct([tmp_path], tmp_path / "capture")


def test_an_existing_capture_is_never_replaced(project):
    with pytest.raises(UserError, match="sparse exists already"):
        reconstruct([project / "images"], project)


def test_what_a_phone_exports(tmp_path):
    names = "1.HEIC 1.jpg 1.MOV 2.heic 2.heic.mask.png 3.png 3_mask.png ._3.png masks/2.png walk.mov a.txt"
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    sources = gather([tmp_path])
    assert (list(sources.photos), list(sources.videos)) == (["1.jpg", "2.heic", "3.png"], ["walk"])


def test_pairs_close_a_loop_and_grow_with_the_photos():
    """Each photo sees a window of a ring of features."""
    ring = np.random.default_rng(0).random((2400, 128), np.float32) ** 4
    ring /= np.linalg.norm(ring, axis=1, keepdims=True)
    windows = [np.roll(ring, -30 * index, axis=0)[:200] for index in range(80)]
    pairs = matching.choose_pairs(80, windows.__getitem__, Watcher())
    assert {(0, 79), (1, 79), (0, 78)} <= set(pairs)
    assert len(pairs) <= 10 * 80
    assert matching.nearest(windows[0], windows[1]).tolist() == [[row, row - 30] for row in range(30, 200)]

import json
from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pillow_heif
import pycolmap
import pytest
from PIL import Image
from scipy.spatial import procrustes

from blender_gs.capture.photos import load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.capture.sfm import features, matching, overview, shot, video
from blender_gs.capture.sfm.reconstruct import reconstruct
from blender_gs.capture.sfm.sift import find_features
from blender_gs.capture.sfm.sources import gather
from blender_gs.capture.sfm.workspace import is_free, workspace
from blender_gs.cli.console import main
from blender_gs.core.errors import Stopped, UserError
from blender_gs.core.progress import SILENT, Observer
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
    monkeypatch.setattr(shot, "MOST_AREA", 450 * 300)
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
    assert "overlap no other picture clearly enough: other.jpg" in printed.err

    written = sorted(path.name for path in (tmp_path / "capture").iterdir())
    assert written == ["images", "masks", "not_placed.txt", "overview.png", "sparse"]
    assert (tmp_path / "capture/not_placed.txt").read_text().startswith("other.jpg: they overlap no")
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


class Stopper(Observer):
    def __init__(self, stage):
        self.stage, self.stages = stage, []

    def status(self, message):
        self.stages.append(message)

    def count(self, what, done, total):
        self.stages.append(what)

    def should_stop(self):
        return self.stage in self.stages


def test_a_second_run_goes_on_from_the_finished_stages(tmp_path, pictures, monkeypatch):
    for index, picture in enumerate(pictures[:4]):
        picture.save(tmp_path / f"{index}.jpg", quality=95)
    photos, output, searched = sorted(tmp_path.iterdir()), tmp_path / "capture", []
    monkeypatch.setattr(features, "find_features", lambda *given: searched.append(1) or find_features(*given))
    for stage in ("Reading the photos", "Matching photos", "Placing the photos"):
        with pytest.raises(Stopped):
            reconstruct(photos, output, Stopper(stage))
        assert is_free(output)
    assert len(searched) == 4

    assert reconstruct(photos, output, Stopper("Matching photos")).placed == len(searched) == 4
    assert sorted(path.name for path in output.iterdir()) == ["images", "overview.png", "sparse"]
    capture = read_capture(output)
    assert_follows_the_walk(capture.views, LAPS[:4], SIZE[0])
    assert not capture.notes


@pytest.mark.parametrize("is_the_users", [False, True])
def test_solving_again_replaces_the_reports_of_the_last_time(tmp_path, pictures, is_the_users):
    (tmp_path / "images").mkdir()
    for index, picture in enumerate(pictures[:4]):
        picture.save(tmp_path / "images" / f"{index}.jpg", quality=95)
    (tmp_path / "not_placed.txt").write_text("0.jpg: too little ties them to the rest")
    write_photo(tmp_path / "overview.png", np.zeros((9, 9, 3), np.uint8))
    if not is_the_users:
        overview.save_overview(Image.new("RGB", (9, 9)), tmp_path / "overview.png")
    assert reconstruct([tmp_path / "images"], tmp_path).placed == 4
    assert not (tmp_path / "not_placed.txt").exists()
    assert (Image.open(tmp_path / "overview.png").width == 9) == is_the_users


def test_the_stages_of_other_photos_are_not_taken_over(tmp_path):
    write_photo(photo := tmp_path / "a.png", np.zeros((8, 8, 3), np.uint8))
    for side, is_kept in ((0, False), (0, True), (9, False)):
        if side:
            write_photo(photo, np.ones((side, side, 3), np.uint8))
        with suppress(Stopped), workspace(tmp_path / "capture", [photo]) as space:
            assert space.file("stage").exists() == is_kept
            space.file("stage").touch()
            raise Stopped


@pytest.mark.parametrize(
    ("name", "program"), [("VID_1.insv", "Insta360 Studio"), ("CAM_1.OSV", "DJI Studio")]
)
def test_an_unstitched_360_file_names_the_export_to_make(tmp_path, name, program):
    (tmp_path / name).touch()
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(UserError, match=f"{program}.*equirectangular"):
            reconstruct([source], tmp_path / "capture")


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


def test_a_videos_frames_do_not_share_a_folder_with_photos(tmp_path):
    (tmp_path / "Walk").mkdir()
    for name in ("walk.mp4", "Walk/000001.jpg"):
        (tmp_path / name).touch()
    sources = gather([tmp_path])
    assert (list(sources.photos), list(sources.videos)) == (["Walk/000001.jpg"], ["walk_2"])


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_pairs_close_a_loop_and_grow_with_the_photos(is_shuffled):
    """Each photo sees a window of a ring of features."""
    random = np.random.default_rng(0)
    ring = (255 * random.random((2400, 128)) ** 4).astype(np.uint8)
    places = random.permutation(80) if is_shuffled else np.arange(80)
    windows = [np.roll(ring, -30 * place, axis=0)[:200] for place in places]
    stored = SimpleNamespace(descriptors=windows.__getitem__, look_closer=lambda *_: None)
    found = matching.match_all(80, stored, [], SILENT)
    pairs = {tuple(sorted(places[list(pair)])): each for pair, each in found.items()}
    assert {(0, 79), (1, 79), (0, 78), *pairwise(range(80))} <= pairs.keys()
    assert len(pairs) <= 10 * 80
    assert np.sum(np.abs(np.diff(pairs[0, 1].rows.astype(int))) == 30) == 170

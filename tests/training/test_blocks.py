"""Training in blocks, in this process and on a cluster."""

import os
import shutil
import signal
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.aerial import write_survey
from blender_gs.capture.capture import relative_to
from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError
from blender_gs.core.progress import Observer
from blender_gs.film.stills import SplatRenderer
from blender_gs.formats.cameras_json import read_cameras
from blender_gs.formats.ply import read_ply
from blender_gs.raster.layout import pack, unpack
from blender_gs.training.blocks import assembly, block, demand, workers
from blender_gs.training.blocks.demand import Demand
from blender_gs.training.blocks.partition import partition
from blender_gs.training.runs.checkpoint import read_checkpoint
from blender_gs.training.runs.run import train_capture
from blender_gs.training.runs.run_folder import BLOCKS, CHECKPOINT, can_resume, splat_file
from blender_gs.training.runs.saving import Saver
from blender_gs.training.runs.scores import score_file
from blender_gs.training.settings.run_settings import RunSettings
from tests.synthetic import write_colmap_text, write_rendered_capture

from .room import room_capture
from .test_review import CAMERAS, degrees_off, misposed

SETTINGS = {"device": "cpu", "steps": 450, "budget": 4000, "hold_out": True}
QUICK = {"device": "cpu", "steps": 90, "budget": 1500, "blocks": 2}


class Watcher(Observer):
    def __init__(self, stop_in=None):
        self.statuses, self.steps, self.shown, self._stop_in, self._asked = [], [], [], stop_in, count()

    def status(self, message):
        self.statuses.append(message)

    def progress(self, progress):
        self.steps.append(progress.step)

    def wants_splats(self):
        return True

    def show(self, splats):
        self.shown.append(unpack(splats.blocks, splats.count, splats.sh_degree).positions)

    def should_stop(self):
        is_there = self._stop_in and self.statuses[-1].startswith(f"{self._stop_in}: Training")
        return bool(is_there) and next(self._asked) >= 30


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Its photos differ in exposure, which the blocks must agree on."""
    folder, random = tmp_path_factory.mktemp("survey"), np.random.default_rng(0)
    write_survey(folder, photos=48, width=64)
    for number, file in enumerate(sorted((folder / "images").iterdir())):
        if number % 8:  # The test photos stay as they are.
            gain = random.uniform(0.8, 1.25)
            Image.open(file).point(lambda level, gain=gain: min(255, round(level * gain))).save(file)
    return folder


@pytest.fixture(scope="module")
def in_blocks(survey, tmp_path_factory):
    return train_capture(survey, tmp_path_factory.mktemp("run"), blocks=3, **SETTINGS)


def content(result):
    return Path(result["ply"]).read_bytes()


@given(st.integers(1, 12), st.integers(0, 100))
def test_cells_hold_every_point_once_and_share_the_scene_evenly(cell_count, seed):
    random = np.random.default_rng(seed)
    scene = random.normal(size=(600, 3)) @ random.normal(size=(3, 3))
    cells = partition(scene, cell_count)
    anywhere = np.vstack([scene, 1e4 * random.normal(size=(100, 3))])
    assert (np.sum([cell.contains(anywhere) for cell in cells], axis=0) == 1).all()
    assert np.ptp([cell.contains(scene).sum() for cell in cells]) <= 2
    for cell in cells:
        assert (cell.box(scene.mean(axis=0), 100).contains(scene) == cell.contains(scene)).all()


@pytest.mark.parametrize(
    ("given", "photos", "ground", "room", "splats", "blocks"),
    [
        ({}, 200, 4, 10**8, 1_534_422, 1),  # an orbit
        ({}, 200, 4, 700_000, 1_534_422, 3),  # on a small card
        ({}, 200, 4, 100_000, 1_534_422, 4),
        ({}, 3000, 4, 10**8, 4_000_000, 1),  # More photos of the same thing need no more splats.
        ({}, 800, 64, 10**8, 16_000_000, 5),  # a survey
        ({}, 800, 64, 10**6, 16_000_000, 20),
        ({"budget": 10**7}, 800, 64, 10**8, 10**7, 1),
        ({"max_splats": 10**6}, 800, 64, 10**8, 10**6, 1),
        ({"preset": "preview"}, 800, 64, 10**8, 200_000, 1),
    ],
)
def test_a_capture_gets_as_many_blocks_as_its_splats_need(given, photos, ground, room, splats, blocks):
    needs = Demand(RunSettings().changed(given), 10**6, photos, ground)
    assert (needs.splats, needs.blocks(room)) == (splats, blocks)


def test_blocks_make_as_good_a_scene_as_one_piece(survey, in_blocks, tmp_path):
    whole = train_capture(survey, tmp_path, **SETTINGS)
    assert "blocks" not in whole
    assert (in_blocks["blocks"], in_blocks["steps"]) == (3, 450)
    assert -0.5 < in_blocks["verdict"]["psnr"] - whole["verdict"]["psnr"] < 2.5
    assert in_blocks["splats"] == pytest.approx(whole["splats"], rel=0.05)
    assert in_blocks["psnr"] > whole["psnr"] - 0.4
    # The run drew its scene block by block, and this draws the file.
    assert score_file(Path(in_blocks["run"]), survey)["psnr"] == pytest.approx(in_blocks["psnr"], abs=1e-3)
    assert read_ply(Path(in_blocks["ply"])).photo_size == 64
    assert not (Path(in_blocks["run"]) / BLOCKS).exists()


def test_a_lack_of_memory_splits_a_run_and_stops_lose_nothing(survey, in_blocks, tmp_path, monkeypatch):
    monkeypatch.setattr(demand, "LEAST_CAPACITY", 0)
    monkeypatch.setattr(workers, "room_for_splats", lambda _: 2000)
    monkeypatch.setattr(assembly, "room_for_splats", lambda _: 1)
    results = []
    for place in ("The coarse model", "Block 2 of 3", None):
        watcher = Watcher(place)
        results.append(train_capture(survey, tmp_path, resume=True, observer=watcher, **SETTINGS))
        assert results[-1]["stopped"] == can_resume(tmp_path) == bool(place)
        assert splat_file(tmp_path, print) == Path(results[-1]["ply"])
        assert watcher.steps == sorted(watcher.steps)
    assert 0 < results[0]["steps"] < results[1]["steps"] < results[2]["steps"] == watcher.steps[-1]
    assert results[0]["psnr"] < results[1]["psnr"] < results[2]["psnr"] == in_blocks["psnr"]
    assert content(results[2]) == content(in_blocks)
    assert not [
        each for each in watcher.statuses if each.startswith(("The coarse", "Block 1", "Block 2 of 3: Cut"))
    ]
    # One picture while the second block trains, and one while the third does.
    first, second = watcher.shown
    final = read_ply(Path(in_blocks["ply"])).positions
    assert [(each == final[: len(each)]).all(axis=1).sum() // 1200 for each in (first, second)] == [1, 2]


def test_a_stop_before_a_resumed_block_trains_keeps_the_step_and_leaves_no_old_splats(survey, tmp_path):
    settings = QUICK | {"resume": True}
    first = train_capture(survey, tmp_path, observer=Watcher("Block 2 of 2"), **settings)
    hasty = Watcher()
    hasty.should_stop = lambda: hasty.statuses[-1].startswith("Block 2")
    assert train_capture(survey, tmp_path, observer=hasty, **settings)["steps"] == first["steps"]
    last = train_capture(survey, tmp_path, **settings)
    assert list(tmp_path.rglob("point_cloud.ply")) == [Path(last["ply"])]


def test_blocks_wait_for_their_photos_if_many_have_gone(survey, tmp_path):
    capture, run = shutil.copytree(survey, tmp_path / "capture"), tmp_path / "run"
    train_capture(capture, run, observer=Watcher("Block 1 of 2"), **QUICK)
    for photo in sorted((capture / "images").iterdir())[12:]:
        photo.unlink()
    with pytest.raises(UserError, match="Too many photos have gone"):
        train_capture(capture, run, resume=True, **QUICK)
    assert can_resume(run)


def test_blocks_outlast_a_broken_preview_and_a_bug_leaves_a_checkpoint(survey, tmp_path, monkeypatch):
    def narrow(block, trainer):
        if trainer.steps_done == 13:
            raise IndexError("planted")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(Watcher, "show", lambda *_: 1 / 0)
    monkeypatch.setattr(block._Block, "narrow", narrow)
    with pytest.raises(IndexError, match="planted"):
        train_capture(survey, tmp_path / "run", observer=Watcher(), **QUICK)
    assert read_checkpoint(tmp_path / "run" / BLOCKS / "1" / CHECKPOINT).trainer.totals.steps_done == 13


def test_what_a_block_puts_onto_the_dome_is_marked_as_sky(tmp_path, monkeypatch):
    def narrow(block, trainer):
        trainer.flush()
        if trainer.steps_done == trainer.recipe.steps:
            model, dome = trainer.state.host_model(0), trainer.priors.dome
            splats, places = model.splats(), 0.8 * dome.radius * np.vstack([np.eye(3), -np.eye(3)])
            splats.positions[:6] = dome.centre + places
            trainer.state.parameters.write(pack(splats))

    write_rendered_capture(tmp_path, background=(1, 1, 1))
    monkeypatch.setattr(block._Block, "narrow", narrow)
    result = train_capture(tmp_path, tmp_path / "run", **QUICK)
    splats = read_ply(Path(result["ply"]))
    assert len(splats) == result["splats"] > splats.sky.sum() > 0
    assert np.abs(splats.without_sky().positions).max() < 50


def test_masks_and_depth_maps_reach_the_blocks(survey, in_blocks, tmp_path):
    capture = shutil.copytree(survey, tmp_path / "capture")
    renderer = SplatRenderer(read_ply(Path(in_blocks["ply"])), device="cpu")
    for folder in ("masks", "depths"):
        (capture / folder).mkdir()
    for view in read_capture(capture).split()[0]:
        pixels = np.array(Image.open(view.photo))
        mask = np.full(pixels.shape[:2], 255, np.uint8)
        pixels[16:26, 26:36], mask[15:27, 25:37] = (255, 0, 255), 0
        Image.fromarray(pixels).save(view.photo)
        Image.fromarray(mask).save(capture / "masks" / view.name)
        np.save(capture / "depths" / f"{view.photo.stem}.npy", 1 / renderer.depth(view.camera))
    watcher = Watcher()
    result = train_capture(capture, tmp_path / "run", blocks=2, depths="depths", observer=watcher, **SETTINGS)
    assert result["psnr"] > in_blocks["psnr"] - 1
    assert [each for each in watcher.statuses if each.startswith("Block 2") and "depth" in each]


def test_all_blocks_take_the_refined_cameras_of_a_geo_referenced_capture(tmp_path):
    (tmp_path / "images").mkdir()
    capture, origin = room_capture(tmp_path / "images", CAMERAS), np.array([4e5, 5e6, 100])
    cameras = [relative_to(camera, -origin) for camera in misposed(CAMERAS, 0.6)]
    given = dict(zip((view.name for view in capture.views), cameras, strict=True))
    write_colmap_text(tmp_path / "sparse" / "0", given, capture.points + origin, capture.colors)
    settings = SETTINGS | {"steps": 400, "budget": 6000, "coarse_size": 0.6, "check_poses": False}
    result = train_capture(tmp_path, tmp_path / "run", blocks=2, **settings)
    refined = read_cameras(tmp_path / "run" / "cameras.json")
    assert degrees_off([refined[name] for name in given]) < 0.3
    assert result["psnr"] > result["psnr_unaligned"] + 1
    assert score_file(tmp_path / "run", tmp_path)["psnr"] == pytest.approx(result["psnr"], abs=0.01)
    assert read_ply(Path(result["ply"])).origin == pytest.approx(origin, abs=5)


@pytest.mark.parametrize(
    ("given", "message"),
    [({"preset": "paper"}, "budget"), ({"box": (0, 0, 0, 1, 1, 1)}, "box"), ({"start": "a.ply"}, "Given")],
)
def test_what_cannot_be_split_is_refused(survey, tmp_path, given, message):
    with pytest.raises(UserError, match=message):
        train_capture(survey, tmp_path, blocks=2, **given)
    assert not list(tmp_path.iterdir())


def die_once_in_block_2(marker):
    """Runs on each worker. The one that takes that block is killed just after a checkpoint in its middle."""
    steps, save = count(1), Saver.checkpoint

    def save_and_die(saver, checkpoint):
        save(saver, checkpoint)
        marker.write_text(str(saver.step))
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    Saver.is_due = lambda saver: saver.folder.name == "2" and not marker.exists() and next(steps) == 100
    Saver.checkpoint = save_and_die


def test_a_cluster_that_loses_a_worker_gives_the_same_scene(survey, in_blocks, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0, "local_directory": tmp_path}
    with distributed.LocalCluster(**loopback, **options) as cluster:
        with distributed.Client(cluster, set_as_default=False) as client:
            client.run(die_once_in_block_2, tmp_path / "killed")
        monkeypatch.chdir(survey.parent)  # which is not the workers' working folder
        address, watcher = cluster.scheduler_address, Watcher()
        result = train_capture(
            Path(survey.name), tmp_path / "run", blocks=3, cluster=address, observer=watcher, **SETTINGS
        )
    assert (tmp_path / "killed").read_text() == "100"
    assert content(result) == content(in_blocks)
    assert len(watcher.steps) > 3
    assert address not in (tmp_path / "run" / "run_settings.json").read_text()

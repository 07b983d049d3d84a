"""Folders that hold someone's files, and runs that a stranger has made."""

import ast
import json
import pickle
import shutil
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from blender_gs.core.errors import UserError
from blender_gs.training.runs.checkpoint import read_tree, write_tree
from blender_gs.training.runs.run import train_capture
from tests.cli.test_commands import files_in
from tests.training.test_runs import PAPER, Until

NAMES = [
    *("cameras.json", "cfg_args", "input.ply", "metrics.json", "run_settings.json", "checkpoint.npz"),
    *("photos.zip", "curves.csv", "curves.png", "point_cloud/iteration_1/point_cloud.ply"),
    "tensorboard/events.out.tfevents.1",
]
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="making a link takes a privilege there")


def plant(file, content="mine"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content)


@pytest.fixture(scope="module")
def stopped_run(rendered_capture, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    train_capture(rendered_capture, folder, PAPER, device="cpu", observer=Until(2))
    return folder


@pytest.fixture
def checkpoint(stopped_run, run):
    return shutil.copytree(stopped_run, run) / "checkpoint.npz"


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_file_of_the_same_name_is_not_replaced_unasked(train, run, name, resume):
    plant(run / name)
    with pytest.raises(UserError, match=Path(name).name):
        train(PAPER, steps=1, resume=resume)
    assert files_in(run) == {name: b"mine"}


def test_other_files_stay(train, run):
    names = [".download.part", "point_cloud/iteration_1/mesh.ply", "chkpnt30000.pth", "unfinished/a.txt"]
    for name in names:
        plant(run / name)
    train(PAPER, steps=1)
    train(PAPER, steps=2, overwrite=True)
    assert files_in(run).items() > {(name, b"mine") for name in names}


@pytest.mark.parametrize(
    "name", [*NAMES, "point_cloud", "point_cloud/iteration_9", "tensorboard", "unfinished", ".training.lock"]
)
@needs_links
def test_a_link_does_not_lead_a_run_outside(train, run, tmp_path, name):
    (run / name).parent.mkdir(parents=True)
    (run / name).symlink_to(tmp_path / "outside")
    for options in ({"resume": True}, {"overwrite": True}):
        with pytest.raises(UserError, match="is a link"):
            train(PAPER, **options)
    assert not (tmp_path / "outside").exists()


@needs_links
def test_the_run_itself_may_be_a_link(train, run, tmp_path):
    (tmp_path / "disk").mkdir()
    run.symlink_to(tmp_path / "disk")
    train(PAPER, steps=1)
    assert (tmp_path / "disk/metrics.json").exists()


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_pickles_are_never_loaded(train, checkpoint, tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    (tmp_path / "depths").mkdir()
    np.save(tmp_path / "depths/photo_01.npy", trap)
    for write in (
        lambda: np.savez(checkpoint, tree=trap),
        lambda: checkpoint.write_bytes(pickle.dumps(trap)),
    ):
        write()
        with pytest.raises(UserError, match="damaged"):
            train(resume=True)
    with pytest.raises(UserError, match="Cannot read the depth map"):
        train(PAPER, overwrite=True, depths=tmp_path / "depths")
    assert not (tmp_path / "sprung").exists()


def test_a_broken_or_newer_checkpoint_is_named(train, checkpoint):
    whole, arrays = checkpoint.read_bytes(), dict(np.load(checkpoint))
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (b"", whole[: len(whole) // 2], flipped):
        checkpoint.write_bytes(content)
        with pytest.raises(UserError, match="damaged"):
            train(resume=True)
    np.savez_compressed(checkpoint, tree=np.zeros(10**7, np.uint8))
    with pytest.raises(UserError, match="damaged"):
        train(resume=True)
    np.savez(checkpoint, **arrays | {"tree": np.frombuffer(b'{"format_version": 3}', np.uint8)})
    with pytest.raises(UserError, match="newer blender-gs"):
        train(resume=True)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("splats model count", 10**6),
        ("splats model count", 0),
        ("splats moments", np.zeros((2, 37, 32), np.int8)),
        ("splats statistics", [1]),
        ("splats model sh_degree", 99),
        ("totals steps_done", "1/../../../outside"),
        ("before_reset", {"step": "1/../../../outside"}),
        ("sampler left_in_epoch", [99]),
        ("calibration exposures factors", np.ones(3)),
        ("calibration", {"distance": 1}),
    ],
)
def test_a_forged_checkpoint_does_not_reach_the_kernels(train, checkpoint, run, tmp_path, place, value):
    state, (*parents, name) = read_tree(checkpoint)[1], place.split()
    reduce(dict.get, parents, state["trainer"])[name] = value
    write_tree(checkpoint, state)
    with pytest.raises(UserError, match="damaged"):
        train(resume=True)
    assert list(tmp_path.iterdir()) == [run]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("metrics.json", {"stopped": False, "steps": "../../outside"}, "damaged"),
        ("run_settings.json", {"settings": {"python": "/bin/sh"}}, "no setting python"),
        ("run_settings.json", {"settings": {"steps": "many"}}, "damaged"),
        ("run_settings.json", {"format_version": 2}, "newer blender-gs"),
    ],
)
def test_forged_records_are_refused(train, checkpoint, run, name, change, message):
    checkpoint.unlink()
    plant(run / name, json.dumps(json.loads((run / name).read_text()) | change))
    with pytest.raises(UserError, match=message):
        train(resume=True)


def test_a_captures_name_stays_text_for_the_scripts_that_evaluate_cfg_args(
    train, rendered_capture, run, tmp_path
):
    capture = shutil.copytree(rendered_capture, tmp_path / "a', x=exit(), y='")
    train(PAPER, capture, steps=1)
    call = ast.parse((run / "cfg_args").read_text(), mode="eval").body
    assert str(capture) in [ast.literal_eval(keyword.value) for keyword in call.keywords]

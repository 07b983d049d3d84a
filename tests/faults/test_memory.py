"""Memory that runs short."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from blender_gs.core.errors import UserError
from blender_gs.cpu.backend import CpuBackend
from blender_gs.formats.ply import read_ply
from blender_gs.training import memory
from blender_gs.training.loop.splat_state import SplatState
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.stereo import depth_maps
from tests.training.room import room_capture
from tests.training.test_preparation import prepared, surface_points
from tests.training.test_runs import BUDGETED, PAPER, Until

from .processes import limit_memory

TOO_MUCH = 2**60


SHORTAGES = {
    "numpy": lambda: np.empty(TOO_MUCH, np.uint8),
    "rasterizer": lambda: CpuBackend().allocate(TOO_MUCH),
}


def fail_above(monkeypatch, most, fail):
    usual = SplatState.new_blocks
    monkeypatch.setattr(
        SplatState, "new_blocks", lambda state, *given: fail() if state.count > most else usual(state, *given)
    )


@pytest.mark.parametrize("recipe", [PAPER, BUDGETED], ids=["paper", "standard"])
def test_growth_stops_as_the_free_memory_goes(train, monkeypatch, recipe):
    observer = Until(None)
    monkeypatch.setattr(memory, "free_bytes", lambda device: 0 if 15 in observer.points else 2**30)
    result = train(recipe, observer=observer)
    assert result["steps"] == 60
    assert 50 < result["splats"] <= 100
    assert sum("Memory is running short" in note for note in observer.notes) == 1


@pytest.mark.usefixtures("checkpoint_each_25_steps")
@pytest.mark.parametrize("kind", SHORTAGES)
def test_a_failed_growth_is_followed_by_less(train, monkeypatch, kind):
    fail_above(monkeypatch, 250, SHORTAGES[kind])
    result = train(BUDGETED, observer=(observer := Until(None)))
    assert "The memory ran out. Going on from step 25" in observer.notes[-1]
    assert result["steps"] == 60
    assert 180 < len(read_ply(Path(result["ply"]))) <= 250


def test_splats_that_no_longer_fit_are_reduced(train, monkeypatch):
    assert train(BUDGETED, observer=Until(45))["splats"] == 300
    usual = CpuBackend.run

    def run(backend, job, stages):
        if job.moments and job.model.count > 200:
            SHORTAGES["rasterizer"]()
        usual(backend, job, stages)

    monkeypatch.setattr(CpuBackend, "run", run)
    result = train(resume=True)
    assert (result["steps"], result["splats"]) == (60, 169)


def test_stereo_makes_do_with_fewer_photos(train, monkeypatch):
    usual = depth_maps.DepthMap

    def keep(*values, kept=[]):  # noqa: B006
        kept.append(1)
        return SHORTAGES["numpy"]() if len(kept) == 3 else usual(*values)

    monkeypatch.setattr(depth_maps, "DepthMap", keep)
    assert train(BUDGETED, stereo_photos=4, steps=2)["recipe"]["stereo_photos"] == 2


def test_stereo_shrinks_to_the_free_memory(tmp_path, monkeypatch):
    capture, recipe = room_capture(tmp_path), replace(BUDGETED, stereo_photos=4)
    ample = len(surface_points(prepared(capture, recipe=recipe)))
    monkeypatch.setattr(memory, "free_bytes", lambda device: 4 * 10_000 * memory.BYTES_PER_STEREO_PIXEL)
    assert len(surface_points(prepared(capture, recipe=recipe))) < 0.6 * ample


def test_no_memory_at_all_is_one_message(train, monkeypatch):
    fail_above(monkeypatch, 0, SHORTAGES["numpy"])
    with pytest.raises(UserError, match="Out of memory"):
        train(BUDGETED)


@pytest.mark.parametrize("setting", ["budget", "max_splats"])
def test_a_lower_limit_on_resume_reduces_the_splats(train, setting):
    before = train(BUDGETED, hold_out=True, max_splats=300, observer=Until(45))
    after = train(resume=True, **{setting: 200})
    assert (before["splats"], after["splats"], after["steps"]) == (300, 200, 60)
    assert after["psnr"] > before["psnr"] - 0.5


def test_a_run_keeps_within_its_address_space(start, rendered_capture, run):
    options = ["--steps", 8, "--stereo-photos", 0, "--budget", 5_000_000, "--blocks", 1]
    worker = start("worker", ["train", rendered_capture, "-o", run, *options], partial(limit_memory, 2**30))
    status, output, _ = worker.finish()
    notes = " ".join(message.get("message", "") for message in map(json.loads, output))
    assert status == 0
    assert 100_000 < int(notes.split("limits this training to ")[1].split()[0].replace(",", "")) < 900_000


def fill_memory_in_training():
    usual = Trainer.run

    def run(*arguments):
        usual(*arguments)
        limit_memory(0)

    Trainer.run = run


def test_the_result_is_saved_though_training_left_no_addresses(start, rendered_capture, run):
    options = ["--steps", 8, "--stereo-photos", 0]
    worker = start("worker", ["train", rendered_capture, "-o", run, *options], fill_memory_in_training)
    status, output, _ = worker.finish()
    assert status == 0
    assert not any("ran out" in line for line in map(str, output))
    assert len(read_ply(run / "point_cloud/iteration_8/point_cloud.ply")) > 1000


@pytest.mark.parametrize(("line", "controller"), [("0::/farm/job", ""), ("4:memory:/farm/job", "memory")])
def test_a_control_groups_limit_counts(tmp_path, monkeypatch, line, controller):
    limit, use, cache = {
        "": ("memory.max", "memory.current", "inactive_file"),
        "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    }[controller]
    (tmp_path / "own").write_text(f"3:cpuset:/\n{line}\n")
    for group, most in (("farm", 10 * 2**20), ("farm/job", 2**62 if controller else "max")):
        (folder := tmp_path / controller / group).mkdir(parents=True)
        for name, content in {limit: most, use: 7 * 2**20, "memory.stat": f"anon 5\n{cache} {2**21}"}.items():
            (folder / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    assert memory.free_main_memory() == 5 * 2**20

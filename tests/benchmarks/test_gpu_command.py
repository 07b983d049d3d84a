"""`python -m benchmarks.gpu`, with the shim in place of a GPU."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.paths import ROOT
from benchmarks.profiling import kernels_by_stage, per_item
from benchmarks.sweep import changed_kernels, parse_variant
from blender_gs.kernels.job import Stage

SMALL = ["--backend=shim", "--counts", "100", "--steps=20", "--paper-steps=5", "--rounds=1"]
# Stands in for compute-sanitizer: it runs the program, and as racecheck reports a fault.
SANITIZER = """#!/bin/sh
[ "$1" = --tool=racecheck ] && echo "========= RACECHECK SUMMARY: 1 hazard" && exit 9
[ "$1" = --tool=memcheck ] || { echo "1 passed"; exit; }
shift 4
"$@" && echo "========= ERROR SUMMARY: 0 errors"
"""


def run(folder, *arguments):
    """The finished process, and its rows by section and name."""
    command = [sys.executable, "-m", "benchmarks.gpu", *arguments, *SMALL, "--frame", "64", "36"]
    command += ["-o", folder, "--cache", folder / "models"]
    environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}
    process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    rows = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return process, {(row["section"], row["name"]): row for row in rows}


def test_the_timed_sections(tmp_path, tiny_capture):
    sections = ["train", "speed", "host_frame", "far", "stages", "sweep", "scale", "paper"]
    process, rows = run(tmp_path, *sections, "--capture", tiny_capture)
    assert process.returncode == 0, process.stdout + process.stderr
    assert {section for section, _ in rows} == set(sections)
    assert rows["train", "100"]["splats"] == 100
    assert rows["train", "100"]["psnr"] == pytest.approx(rows["speed", "step 100"]["psnr"], abs=0.01)
    assert rows["speed", "frame 200"]["visible"] > 1.5 * rows["speed", "frame 100"]["visible"] > 0
    assert len(rows["stages", "step 100"]["ms_and_floor"]) == 6
    assert 1 < rows["stages", "step 100"]["fragments_per_pixel"] < 100
    assert rows["scale", "last of 960"]["ok"]
    assert "frame 200" in process.stdout
    assert (tmp_path / "trained_100.jpg").exists()


def test_a_failure_is_reported_and_loses_nothing_else(tmp_path, tiny_capture):
    (tmp_path / "compute-sanitizer").write_text(SANITIZER)
    (tmp_path / "compute-sanitizer").chmod(0o755)
    process, rows = run(tmp_path, "sanitize", "speed", "--tests=approaches", "--capture", tiny_capture)
    assert process.returncode == 1
    assert "0 errors" in rows["sanitize", "memcheck"]["summary"][-1]
    assert not rows["sanitize", "racecheck"]["ok"]
    assert "run the section `train`" in rows["speed", "exit status 1"]["error"]


def test_a_section_that_runs_out_of_time_is_stopped(tmp_path):
    process, rows = run(tmp_path, "tests", "--patience=0.002")
    assert process.returncode == 1
    assert not any(row["ok"] for row in rows.values())
    assert "out of time" in process.stdout


def test_kernel_times_are_kept_by_launch_and_summed_by_stage():
    assert per_item([1, 10, 3, 30], items=2) == [2, 20]
    assert per_item([1, 2, 3], items=2) == [3]
    kernels = {"blend_tiles": [1000], "blend_tiles_backward": [3000], "scan": [250, 250], "Memcpy HtoD": [9]}
    assert kernels_by_stage(kernels) == {Stage.BLEND: 1, Stage.BLEND_BACKWARD: 3, Stage.BIN: 0.5}
    assert changed_kernels(kernels, kernels | {"scan": [400], "blend_tiles": [1010]}) == {"scan": 500}


def test_a_misspelt_variant_is_refused():
    assert parse_variant("PROJECT_THREADS=64") == {"PROJECT_THREADS": "64"}
    with pytest.raises(RuntimeError, match="PROJECT_THREAD"):
        parse_variant("PROJECT_THREAD=64")

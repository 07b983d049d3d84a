"""Streamed SOG, with splat-transform as the judge in both directions."""

import json
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks import node_tools
from blender_gs.core.errors import UserError
from blender_gs.core.splats import joined
from blender_gs.formats import streamed_sog
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import EXACT, STEPS, assert_close, scene
from tests.formats.test_peers import needs_node


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(streamed_sog, "FILE_SPLATS", 200)
    monkeypatch.setattr(streamed_sog, "LEAF_SPLATS", 50)


@pytest.fixture
def path(tmp_path):
    write_splats(tmp_path / "scene/lod-meta.json", scene(degree=1))
    return tmp_path / "scene/lod-meta.json"


def their_level(path, level):
    subprocess.run(node_tools.splat_transform("-L", level, path, path.parent / "level.ply"), check=True)
    return read_splats(path.parent / "level.ply")


def test_a_scene_comes_back_with_its_marks(tmp_path):
    splats = scene(
        antialiased=True, vignette=0.3, origin=np.array([5e5, 0, 4e6]), sky=np.arange(300) % 10 == 0
    )
    size = write_splats(tmp_path / "a.lod-meta.json", splats, keep_origin=True)
    assert size == sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    back = read_splats(tmp_path / "a.lod-meta.json", (notes := []).append)
    assert_close(back.take(back.sky), splats.take(splats.sky), STEPS[".sog"])
    assert_close(back, splats, STEPS[".sog"])
    assert (back.antialiased, back.vignette, back.origin.tolist()) == (True, 0.3, [5e5, 0, 4e6])
    assert notes == ["The scene has 3 levels of detail. The finest was read."]


@pytest.mark.parametrize("count", [1, 2, 201])
def test_few_splats(tmp_path, count):
    write_splats(tmp_path / "lod-meta.json", scene(count, 0))
    assert_close(read_splats(tmp_path), scene(count, 0), STEPS[".sog"])


def test_each_run_lies_in_its_box_and_each_level_has_half(path):
    meta = json.loads(path.read_text())
    parts, used = [read_splats(path.parent / name) for name in meta["filenames"]], [0] * meta["lodLevels"]

    def visit(node, boxes):
        boxes = [*boxes, node["bound"]]
        for child in node.get("children", ()):
            visit(child, boxes)
        for level, run in node.get("lods", {}).items():
            positions = parts[run["file"]].positions[run["offset"] :][: run["count"]]
            assert all((positions >= box["min"]).all() and (positions <= box["max"]).all() for box in boxes)
            used[int(level)] += len(positions)

    visit(meta["tree"], [])
    assert (used, sum(used)) == (meta["counts"], sum(map(len, parts)))
    assert used == pytest.approx([300, 150, 75], rel=0.25)


@needs_node
def test_splat_transform_reads_every_level(path):
    assert_close(their_level(path, 0), scene(degree=1), STEPS[".sog"])
    coarsest = joined([read_splats(part) for part in path.parent.glob("2_*")])
    assert_close(their_level(path, 2), coarsest, EXACT | {"turn": 1e-3})


@needs_node
def test_we_read_what_splat_transform_writes(tmp_path):
    sources, path = [], tmp_path / "scene/lod-meta.json"
    for level, count in ((0, 3000), (1, 500), (-1, 20)):
        write_splats(tmp_path / f"level{level}.ply", scene(count, 0, level + 1, antialiased=True))
        sources += [tmp_path / f"level{level}.ply", "-l", level]
    subprocess.run(node_tools.splat_transform("--lod-chunk-count", 1, *sources, path), check=True)
    ours = read_splats(path)
    assert (ours.antialiased, ours.sky.sum(), len(list(path.parent.glob("0_*"))) > 1) == (True, 20, True)
    assert_close(ours.without_sky(), their_level(path, 0), EXACT | {"turn": 1e-3})


def test_a_new_scene_takes_the_old_ones_place_whole(path):
    (path.parent / "0_1/notes.txt").touch()
    write_splats(path, scene(20, 0))
    assert len(read_splats(path)) == 20
    left = {file for file in path.parent.rglob("*") if file.is_file()} - {
        path,
        *streamed_sog.streamed_files(path),
    }
    assert [file.name for file in left] == ["notes.txt"]


def test_another_scenes_part_is_not_written_over(path):
    path.unlink()
    before = {file: file.read_bytes() for file in path.parent.rglob("*.*")}
    with pytest.raises(UserError, match="is in the way"):
        write_splats(path, scene(20, 0))
    assert before == {file: file.read_bytes() for file in path.parent.rglob("*.*")}


def test_a_failure_leaves_the_old_scene(path, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr(streamed_sog, "_tree", fail)
    with pytest.raises(UserError, match="the disk is full"):
        write_splats(path, replace(scene(20, 0), antialiased=True))
    assert_close(read_splats(path), scene(degree=1), STEPS[".sog"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"counts": [301]}, "not its count"),
        ({"filenames": ["../../a.sog"]}, "outside its folder"),
        ({"filenames": ["gone/meta.json"] * 6}, "Cannot read .*gone"),
        ({"tree": {"lods": {"0": {"file": 0, "offset": 0, "count": 300}}}}, "wants 300 splats"),
        ({"tree": {"lods": {"0": {"file": 0, "offset": 0, "count": 10**9}}}}, "The limit"),
        ({"tree": {"lods": {"0": {"file": -1, "offset": 0, "count": 300}}}}, "below zero"),
        ({"tree": [1]}, "not a valid lod-meta.json"),
    ],
)
def test_a_bad_index_is_refused(path, change, message):
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        read_splats(path)


def test_a_zipped_scene_is_not_taken_for_one_of_its_parts(path, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.sog", "w") as archive:
        for file in (path, *(path.parent / "0_0").iterdir()):
            archive.write(file, file.relative_to(path.parent))
    with pytest.raises(UserError, match="zipped streamed SOG"):
        read_splats(tmp_path / "a.sog")


def test_a_scene_that_one_sog_would_blur_is_refused_there_and_cut_finer_here(tmp_path):
    splats = scene(20_000, degree=0)
    splats.positions[:, :2] = np.random.default_rng(0).uniform(-3000, 3000, (len(splats), 2))
    splats.log_scales[:] = np.log(0.07)
    with pytest.raises(UserError, match="would blur"):
        write_splats(tmp_path / "a.sog", splats)
    write_splats(tmp_path / "lod-meta.json", splats)
    moves = KDTree(read_splats(tmp_path / "lod-meta.json").positions).query(splats.positions)[0]
    assert np.median(moves) < 0.04

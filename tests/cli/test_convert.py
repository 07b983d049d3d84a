"""`convert`, and `info` on splat files."""

import json

import numpy as np
import pytest

from blender_gs.cli.console import main
from blender_gs.formats.ply import write_ply
from blender_gs.formats.splat_files import read_splats
from tests.formats.compare import scene


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    splats = scene(201)
    splats.positions[200] = np.nan
    write_ply(tmp_path / "a.ply", splats)

    def run(*arguments):
        status, printed = main([*arguments, "--json"]), capsys.readouterr()
        return json.loads(printed.out) if status == 0 else None, printed.err

    return run


def test_convert_and_info_agree(run, tmp_path):
    (tmp_path / "loose").mkdir()
    result, notes = run("convert", "a.ply", "loose/meta.json", "--sh-degree", "1", "--max-splats", "50")
    assert "Dropped 1 of 201" in notes
    assert result["bytes"] == sum(file.stat().st_size for file in (tmp_path / "loose").iterdir())
    for facts in (result, run("info", "loose")[0], run("info", "loose/meta.json")[0]):
        assert (facts["splats"], facts["sh_degree"]) == (50, 1)


def test_a_file_can_be_flipped_in_place(run, tmp_path):
    run("convert", "a.ply", "a.ply", "--flip")
    assert np.array_equal(read_splats(tmp_path / "a.ply").positions, scene(201).positions[:200] * (1, -1, -1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["convert", "a.ply", "b.obj"], "ends in .ply"),
        (["convert", "gone.spz", "b.ply"], "Cannot read gone.spz"),
        (["info", "a.ksplat"], "ends in .ply"),
    ],
)
def test_mistakes_are_explained(run, arguments, message):
    result, printed = run(*arguments)
    assert result is None
    assert message in printed

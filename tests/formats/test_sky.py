"""The mark that tells the sky's splats from the scene's."""

from dataclasses import replace

import numpy as np
import pytest

from blender_gs.formats.splat_files import read_splats, write_splats
from tests.synthetic import random_splats


def with_scattered_sky():
    """The sky's splats lie among the others, and are told apart by their colour."""
    splats, sky = random_splats(700, degree=0), np.random.default_rng(0).random(700) < 0.2
    splats.sh[:] = np.where(sky, 1, -1)[:, None, None]
    return replace(splats, sky=sky)


@pytest.mark.parametrize("suffix", [".ply", ".compressed.ply", ".spz", ".sog", ".glb"])
def test_the_same_splats_are_sky_after_a_round_trip(tmp_path, suffix):
    splats = with_scattered_sky()
    write_splats(file := tmp_path / f"scene{suffix}", splats)
    read = read_splats(file)
    assert read.sky.sum() == splats.sky.sum()
    assert np.array_equal(read.sky, read.sh[:, 0, 0] > 0)
    write_splats(file, read.without_sky())
    assert read_splats(file).sky is None


def test_the_mark_is_void_once_another_program_has_removed_splats(tmp_path):
    write_splats(file := tmp_path / "scene.ply", with_scattered_sky())
    file.write_bytes(file.read_bytes().replace(b"element vertex 700", b"element vertex 699")[: -17 * 4])
    assert read_splats(file).sky is None

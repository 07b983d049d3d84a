"""The mark that tells the sky's splats from the scene's, and what far splats do to a format's rounding."""

from dataclasses import replace

import numpy as np
import pytest

from blender_gs.core.errors import UserError
from blender_gs.core.splats import joined
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import STEPS, assert_close, scene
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


def under_a_dome(radius, count=200):
    dome = scene(count, seed=1)
    directions = dome.positions / np.linalg.norm(dome.positions, axis=1, keepdims=True)
    sizes = np.full((count, 3), np.log(0.15 * radius), np.float32)
    dome = replace(dome, positions=radius * directions, log_scales=sizes, sky=np.ones(count, bool))
    return joined([scene(3000), dome])


@pytest.mark.parametrize(("count", "is_marked"), [(200, True), (200, False), (3, False)])
def test_far_splats_do_not_scatter_near_ones_in_a_compressed_ply(tmp_path, count, is_marked):
    splats, file = under_a_dome(1000, count), tmp_path / "a.compressed.ply"
    write_splats(file, splats if is_marked else replace(splats, sky=None))
    read = read_splats(file)
    is_far = np.linalg.norm(read.positions, axis=1) > 900
    assert (is_far.sum(), read.is_sky.sum(), read.is_sky[~is_far].any()) == (count, count * is_marked, False)
    assert_close(read.take(~is_far), splats.without_sky(), STEPS[".compressed.ply"])
    write_splats(file, read)
    np.testing.assert_allclose(read_splats(file).positions, read.positions, rtol=1e-5, atol=1e-5)


def test_a_sky_that_is_too_large_for_spz_comes_nearer_and_looks_the_same(tmp_path):
    splats, file = under_a_dome(20_000), tmp_path / "a.spz"
    write_splats(file, splats)
    read = read_splats(file)
    assert_close(read.without_sky(), splats.without_sky(), STEPS[".spz"] | {"position": 3e-4})
    sky = read.take(read.sky)
    distances = np.linalg.norm(sky.positions, axis=1, keepdims=True)
    np.testing.assert_allclose(np.exp(sky.log_scales) / distances, 0.15, rtol=0.04)
    np.testing.assert_allclose(sky.positions / distances, splats.positions[splats.sky] / 20_000, atol=1e-3)

    with pytest.raises(UserError, match="200 are far larger"):
        write_splats(file, replace(splats, sky=None))
    splats.positions[~splats.sky] *= 3000
    with pytest.raises(UserError, match="to hold a sky"):
        write_splats(file, splats)

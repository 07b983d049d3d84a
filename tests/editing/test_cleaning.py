"""Finding floaters, and reducing to a count."""

from unittest.mock import Mock

import numpy as np
import pytest

from blender_gs.core.progress import Observer
from blender_gs.core.reshape import transformed
from blender_gs.core.splats import joined
from blender_gs.editing.floaters import find_floaters
from blender_gs.editing.ranking import reduced, reduction
from blender_gs.formats.splat_files import read_splats
from blender_gs.raster.backends import open_backend
from tests.editing.scenes import globe, shapes
from tests.synthetic import random_splats, ring_of_cameras


def around(count, radius, seed):
    return globe(count, radius, seed).positions


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_floaters_are_found_at_any_scale_and_parts_of_the_scene_are_not(scale):
    wire = shapes(np.linspace((1, 0, 0), (1.8, 0, 0), 200), 0.004)
    scene = [globe(20_000), wire, transformed(globe(1500, 0.2), np.eye(4) + np.eye(4, k=3) * -1.6)]
    clump = around(25, 0.02, 1) + np.array([0, 1.5, 0])
    floaters = [
        shapes(around(30, 1.5, 2) + np.array([0, 0, 3]), 0.02),
        shapes(clump, 0.01),
        shapes((0, -1.7, 0), 0.15, 0.05),
    ]
    floaters.append(shapes([(np.nan, 0, 0), (1e20, 0, 0)], 0.01))
    found = find_floaters(transformed(joined([*scene, *floaters]), np.diag([scale] * 3 + [1])))
    own = sum(map(len, scene))
    assert not found[:own].any()
    assert found[own:].all()


def test_a_higher_strength_takes_what_is_nearer():
    near = [shapes(around(20, 1 + gap, seed), 0.005) for seed, gap in enumerate(np.linspace(0.02, 0.3, 10))]
    counts = [find_floaters(joined([globe(20_000), *near]), strength).sum() for strength in (0, 0.5, 1)]
    assert 0 < counts[0] < counts[1] < counts[2] <= 200


@pytest.mark.parametrize("count", [0, 1, 5, 3000])
def test_a_sparse_cloud_is_not_all_floaters(count):
    assert find_floaters(shapes(random_splats(count).positions, 1e-3, 0.3)).sum() <= 0.13 * count


def test_a_real_model_keeps_its_surface(shared_data):
    splats = read_splats(next((shared_data / "splats" / "biker").glob("*.ply")))
    assert find_floaters(splats).mean() < 0.01


@pytest.mark.parametrize("cameras", [None, list(ring_of_cameras(8).values())], ids=["made up", "given"])
def test_reducing_drops_the_hidden_and_the_faint(cameras):
    shell = globe(600)
    shell.sh[:50] = -9  # black shows against other splats, and against a background that is not black
    parts = [shapes(around(200, 0.3, 1), 0.15), shell, shapes(around(200, 1.2, 2), 0.1, 0.005)]
    kept, _ = reduction(joined(parts), 600, cameras, open_backend("cpu"))
    assert len(kept) == 600
    assert (np.diff(kept) > 0).all()
    assert np.isin(np.arange(200, 800), kept).mean() > 0.97
    assert np.isin(np.arange(200, 250), kept).mean() > 0.9


def test_reducing_can_be_stopped_and_keeps_what_needs_no_choice():
    splats = globe(10)
    assert reduced(splats, 10) is splats
    assert len(reduced(splats, 0)) == 0
    with pytest.raises(ZeroDivisionError):
        reduced(splats, 5, observer=Mock(Observer, advance=Mock(side_effect=ZeroDivisionError)))

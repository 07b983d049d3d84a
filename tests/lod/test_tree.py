"""A tree against the model that it was built from."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from blender_gs.core.camera import Camera
from blender_gs.core.constants import ARRAYS
from blender_gs.core.splats import joined
from blender_gs.kernels.backend import Buffer
from blender_gs.kernels.constants import BLOCK_SPLATS, OPACITY_WORD, SPLAT_WORDS
from blender_gs.lod import renderer as lod_renderer
from blender_gs.lod import tree as lod_tree
from blender_gs.lod.cuts import Cuts
from blender_gs.lod.renderer import LodRenderer
from blender_gs.raster.backends import open_backend
from blender_gs.raster.layout import packed_rows, used_words
from blender_gs.raster.renderer import Instance, Model, Renderer
from tests.raster.conftest import element_backend  # noqa: F401
from tests.synthetic import random_splats

CPU = open_backend("cpu")


def ground(count=20_000, degree=1, antialiased=True):
    """Two units wide, of flat splats that lie along it, with colours that change smoothly."""
    splats = random_splats(count, degree, antialiased=antialiased)
    positions = np.random.default_rng(1).uniform(-1, 1, (count, 3)).astype(np.float32)
    positions[:, 2] = 0.1 * np.sin(3 * positions[:, 0])
    sh = 0.1 * splats.sh
    sh[:, 0] += np.sin(4 * positions + (0, 1, 2))
    log_scales = 0.2 * splats.log_scales + np.float32(np.log(1.5 / count**0.5))
    log_scales[:, 2] -= 2
    rotations = 0.1 * splats.rotations + np.float32([1, 0, 0, 0])
    return replace(splats, positions=positions, log_scales=log_scales, rotations=rotations, sh=sh)


def tree_of(splats):
    rows = packed_rows(splats)
    return lod_tree.build_tree(rows.__getitem__, len(splats), splats.sh_degree, splats.antialiased)


def camera_at(distance, turn=(0.5, 0, 0), shift=(0, 0), size=48, **fields):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), (*shift, distance)
    return Camera(size, size, 60, 60, size / 2, size / 2, pose, **fields)


def psnr(first, second):
    return -10 * np.log10(np.mean((first - second) ** 2) + 1e-20)


@pytest.fixture(scope="module")
def scene():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lod_tree, "REGION_SPLATS", 6000)
        patch.setattr("blender_gs.lod.regions.PIECE", 4096)
        splats = ground()
        return splats, tree_of(splats), Renderer(CPU)


def test_every_splat_is_a_leaf_once_and_each_level_has_fewer(scene):
    splats, tree, _ = scene
    blocks = tree.read(np.arange(len(tree.chunks.radii)))
    first, last = lod_tree.levels_in(blocks)
    is_real = blocks[:, OPACITY_WORD].view(np.float32) > -100
    leaves = blocks[:, 0].view(np.float32)[is_real & (first == lod_tree.ALWAYS)]
    np.testing.assert_array_equal(np.sort(leaves), np.sort(splats.positions[:, 0]))
    levels = range(tree.levels[0], tree.levels[1] + 1)
    counts = [(is_real & (first <= level) & (level < last)).sum() for level in levels]
    assert (counts[0], counts) == (len(splats), sorted(counts, reverse=True))
    assert counts[-1] < 10
    assert is_real.sum() < 1.5 * len(splats)


@pytest.mark.parametrize("antialiased", [False, True])
@pytest.mark.parametrize("degree", [0, 3])
def test_a_far_view_draws_few_splats_and_looks_the_same(antialiased, degree):
    splats, renderer, camera = ground(degree=degree, antialiased=antialiased), Renderer(CPU), camera_at(6)
    exact = renderer.render([Instance(renderer.upload(splats))], camera)
    cuts = Cuts(tree_of(splats), antialiased, CPU)
    assert psnr(renderer.render(cuts.instances([np.eye(4)], camera, 0), camera), exact) > 60
    assert psnr(renderer.render(cuts.instances([np.eye(4)], camera, 0.8), camera), exact) > 30
    assert renderer.status.visible < len(splats) / 4


def test_nothing_pops_as_the_levels_change(scene):
    """The camera stands still, so every change of the picture is the tree's."""
    _, tree, renderer = scene
    cuts, camera = Cuts(tree, True, CPU), camera_at(4, (0, 0, 0))
    sizes = np.geomspace(0.5, 4, 200)  # a percent apart, as in a fast move
    frames = np.array([renderer.render(cuts.instances([np.eye(4)], camera, each), camera) for each in sizes])
    assert np.abs(np.diff(frames, axis=0)).max() < 0.2 * np.abs(frames[-1] - frames[0]).max()


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1, 3]))
def test_a_cut_draws_what_the_whole_tree_does(scene, seed, orthographic, count):
    _, tree, renderer = scene
    random = np.random.default_rng(seed)
    places = [np.eye(4) for _ in range(count)]
    for place in places:
        place[:3] += random.normal(scale=0.3, size=(3, 4))
    cuts, pixels = Cuts(tree, True, CPU), random.uniform(0.3, 4)
    blocks = np.pad(
        tree.read(np.arange(len(tree.chunks.radii))), ((0, 0), (0, SPLAT_WORDS - used_words(1)), (0, 0))
    )
    whole = Model(CPU.upload(blocks), len(blocks) * BLOCK_SPLATS, 1, antialiased=True)
    distance, turn, shift = 2 ** random.uniform(-3, 5), random.normal(size=3), random.normal(size=2) / 2
    for step in (0, 0.01, 0.3):  # The second frame reuses the first one's cut.
        camera = camera_at(distance * (1 - step), turn + step, shift, near=0.01, orthographic=orthographic)
        cells = [pixels / (60 * np.linalg.norm(place[:3, :3], 2)) for place in places]
        wanted = renderer.render([Instance(whole, *each) for each in zip(places, cells, strict=True)], camera)
        np.testing.assert_allclose(
            renderer.render(cuts.instances(places, camera, pixels), camera), wanted, atol=1e-5
        )


def test_every_back_end_fades_alike(element_backend):  # noqa: F811
    tree, camera = tree_of(ground(1500, 0)), camera_at(3, (1, 0, 0), size=24)
    ours, wanted = (
        Renderer(each).render(Cuts(tree, True, each).instances([np.eye(4)], camera, 3), camera)
        for each in (element_backend, CPU)
    )
    np.testing.assert_allclose(ours, wanted, atol=5e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30, -200])
def test_a_broken_splat_spoils_no_other(value):
    good, bad, renderer, camera = ground(2000), ground(2000).take(np.arange(5)), Renderer(CPU), camera_at(20)
    for row, name in enumerate(ARRAYS):
        getattr(bad, name)[row] = value
    bad.opacity_logits[[0, 1, 2, 4]] = -30
    bad.sh[4] = np.where(np.isfinite(value), 0, value)  # A vast colour is not broken, but very bright.
    with np.errstate(over="ignore"):
        trees = [tree_of(each) for each in (good, joined([good, bad]))]
    wanted, found = (
        renderer.render(Cuts(tree, True, CPU).instances([np.eye(4)], camera, 1), camera) for tree in trees
    )
    assert psnr(found, wanted) > 45


@pytest.mark.parametrize("position", [0, np.nan])
def test_splats_that_no_plane_parts(monkeypatch, position):
    monkeypatch.setattr(lod_tree, "REGION_SPLATS", 200)
    monkeypatch.setattr("blender_gs.lod.regions.PIECE", 128)
    splats, renderer, camera = ground(2000), Renderer(CPU), camera_at(50)
    splats.positions[:] = position
    renderer.render(Cuts(tree_of(splats), True, CPU).instances([np.eye(4)], camera, 1), camera)
    assert renderer.status.visible in (range(2, 10) if position == 0 else [0])


def test_far_instances_cost_what_their_pixels_do():
    renderer, places = LodRenderer(CPU), np.tile(np.eye(4), (100, 1, 1))
    splats = ground(antialiased=False)
    splats.positions[:20] *= 100  # Floaters reach past the camera.
    model = renderer.upload(splats)
    places[:, :2, 3] = 3 * (np.indices((10, 10)).reshape(2, -1).T - 4.5)
    instances, slots = [Instance(model, place) for place in places], []
    for size in (48, 96):
        frame = renderer.render(instances, camera := camera_at(40).resized(size, size))
        slots.append(renderer.pipeline.job.slot_count)
    assert slots[0] < slots[1] < 100 * model.count / 5
    renderer.is_exact = True
    np.testing.assert_allclose(
        frame.mean(axis=(0, 1)), renderer.render(instances, camera).mean(axis=(0, 1)), 0.1
    )
    assert renderer.pipeline.job.slot_count == 100 * model.count


def test_a_huge_model_is_only_a_tree_and_can_still_be_drawn_exactly(scene, monkeypatch):
    monkeypatch.setattr(lod_renderer, "MOST_EXACT_SPLATS", 10_000)
    monkeypatch.setattr("blender_gs.core.spool.MOST_BYTES_IN_MEMORY", 10_000)
    (splats, _, plain), renderer, camera = scene, LodRenderer(CPU), camera_at(6)
    instances, exact = (
        [Instance(renderer.upload(splats))],
        plain.render([Instance(plain.upload(splats))], camera),
    )
    assert 27 < psnr(renderer.render(instances, camera), exact) < 60
    renderer.is_exact = True
    assert psnr(renderer.render(instances, camera), exact) > 60
    with pytest.raises(TypeError, match="kept as a tree"):
        plain.render(instances, camera)


def test_the_tiles_of_a_huge_scene_are_only_trees_and_look_the_same(scene, monkeypatch, tmp_path):
    monkeypatch.setattr(lod_renderer, "MOST_EXACT_SPLATS", 10_000)
    monkeypatch.setattr(lod_tree, "MOST_TREE_BYTES", 1)
    (tmp_path / "file").touch()
    monkeypatch.setenv("BLENDER_GS_CACHE", str(tmp_path / "file/no home"))
    frames = []
    for expected in (0, 20_000):
        renderer = LodRenderer(CPU)
        renderer.expected_splats = expected
        tiles = [Instance(renderer.upload(scene[0].take(slice(start, None, 4)))) for start in range(4)]
        assert isinstance(tiles[0].model.parameters, Buffer) == (not expected)
        frames.append([renderer.render(each, camera_at(6)) for each in (tiles, tiles[:1])])
    assert psnr(*np.array(frames)) > 50


def test_a_crowded_view_merges_wider_cells(scene, monkeypatch):
    monkeypatch.setattr(lod_renderer, "MOST_EXACT_SPLATS", 10_000)
    renderer, counts = LodRenderer(CPU), []
    instances = [Instance(renderer.upload(scene[0]))]
    for usual in (8_000_000, 100):
        monkeypatch.setattr(lod_renderer, "USUAL_CUT", usual)
        monkeypatch.setattr(lod_renderer, "USUAL_CUT_PER_PIXEL", 0)
        renderer.render(instances, camera_at(2))
        counts.append(renderer.status.visible)
    assert counts[0] / 5 < counts[1] < 0.7 * counts[0]


def test_a_moving_view_gets_its_tree_from_a_thread_and_a_resting_one_is_exact(scene):
    renderer, camera = LodRenderer(CPU), camera_at(6)
    instances = [Instance(renderer.upload(scene[0]))]
    exact = renderer.render(instances, camera)
    with renderer.hurried(2):
        for _ in range(lod_renderer.PATIENCE - 1):
            np.testing.assert_array_equal(renderer.render(instances, camera), exact)
        renderer.render(instances, camera)
        lod_renderer._builder.submit(int).result()
        renderer.render(instances, camera)
    assert renderer.status.visible < len(scene[0]) / 10
    np.testing.assert_array_equal(renderer.render(instances, camera), exact)

"""Other programs' files and readers as the judges."""

import subprocess

import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks import node_tools
from blender_gs.formats.splat_files import flipped, read_splats, write_splats
from tests.formats.compare import EXACT, STEPS, assert_close, held_by, scene

needs_node = pytest.mark.skipif(not node_tools.are_installed(), reason=f"needs: {node_tools.INSTALL}")
REAL_FILES = {
    "biker/biker.compressed.ply": 152_746,
    "biker/biker.spz": 152_746,
    "playbot_sog": 31_000,
    "playbot_sog/3_0/meta.json": 31_000,
    "skull_sog/skull.sog": 94_936,
    "train_1000/train-1000.ply": 1000,
    "compressed_sh3/test.ply": 64,
    "khr_gltf/khr_conformance_matrix.glb": 15,
    "khr_gltf/khr_conformance_matrix.gltf": 15,
    "ascii_ply/unitCube-ascii.ply": 20,
    "dot_splat/centered_lastchance.splat": 14_007,
    **{f"minimal/minimal{end}": 4 for end in ("-raw.spz", "-v2.spz", "-v3.spz", "-v4.spz", ".splat")},
}


def as_they_read(path, folder):
    subprocess.run(node_tools.splat_transform(path, folder / "theirs.ply"), check=True)
    return read_splats(folder / "theirs.ply")


@needs_node
@pytest.mark.parametrize("suffix", [suffix for suffix in STEPS if suffix not in (".gltf", ".usdc", ".usdz")])
def test_splat_transform_reads_what_we_write(tmp_path, suffix):
    splats, path = scene(antialiased=True, vignette=0.3), tmp_path / f"a{suffix}"
    write_splats(path, flipped(splats) if suffix == ".spz" else splats)
    theirs = as_they_read(path, tmp_path)
    # It takes a .splat's rotation bytes for 255ths, and the format's author for 256ths.
    turn = 0.035 if suffix == ".splat" else STEPS[suffix]["turn"]
    assert_close(theirs, held_by(suffix, splats), STEPS[suffix] | {"turn": turn})
    assert theirs.antialiased == (suffix not in (".splat", ".glb"))


@needs_node
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".compressed.ply", []),
        (".glb", []),
        (".spz", []),
        (".spz", ["--spz-version", 3]),
        (".sog", []),
        (".sog", ["--sog-version", 2]),
    ],
)
def test_we_read_what_splat_transform_writes(tmp_path, suffix, options):
    source, path = tmp_path / "source.ply", tmp_path / f"a{suffix}"
    write_splats(source, scene(20, degree=1))
    subprocess.run(node_tools.splat_transform(source, path, *options), check=True)
    ours = flipped(read_splats(path)) if suffix == ".spz" else read_splats(path)
    assert_close(ours, as_they_read(path, tmp_path), EXACT | {"turn": 1e-3})


@needs_node
@pytest.mark.parametrize("suffix", [".glb", ".gltf"])
def test_the_khronos_validator_minds_only_the_extension_that_it_predates(tmp_path, suffix):
    write_splats(tmp_path / f"a{suffix}", scene(antialiased=True))
    messages = node_tools.gltf_messages(tmp_path / f"a{suffix}")
    assert {each["code"] for each in messages} <= {
        "UNSUPPORTED_EXTENSION",
        "MESH_PRIMITIVE_INVALID_ATTRIBUTE",
    }
    assert all("KHR_gaussian_splatting" in each["message"] + each["pointer"] for each in messages)
    # Under names that it allows, it finds no fault at all.
    renamed = (
        (tmp_path / f"a{suffix}").read_bytes().replace(b"KHR_gaussian_splatting:", b"_HR_GAUSSIAN_SPLATTING_")
    )
    (tmp_path / f"b{suffix}").write_bytes(renamed)
    assert [each["code"] for each in node_tools.gltf_messages(tmp_path / f"b{suffix}")] == [
        "UNSUPPORTED_EXTENSION"
    ]


@pytest.mark.parametrize(("name", "count"), REAL_FILES.items())
def test_real_files_open_with_their_counts(shared_data, name, count):
    assert len(read_splats(shared_data / "splats" / name)) == count


@pytest.mark.parametrize("suffix", [".splat", ".spz"])
def test_three_real_splats_are_the_same_in_each_format(shared_data, suffix):
    path = shared_data / "splats/train_3/test-splat.3-points-from-train.ply"
    # The .splat's writer rounds down, and the SPZ's has coarser SH.
    limits = {name: 2.1 * limit for name, limit in STEPS[suffix].items()}
    assert_close(read_splats(path.with_suffix(suffix)), held_by(suffix, read_splats(path)), limits)


def test_a_real_scene_stands_the_same_way_in_two_formats(shared_data):
    ply, spz = (
        read_splats(shared_data / "splats/biker" / name) for name in ("biker.compressed.ply", "biker.spz")
    )
    sample = spz.take(slice(None, None, 100))
    distances, nearest = KDTree(ply.positions).query(sample.positions)
    assert distances.max() < 3e-4
    assert np.quantile(np.abs((ply.rotations[nearest] * sample.rotations).sum(axis=1)), 0.02) > 0.9999


def test_supersplats_compressed_ply_is_not_rounded_again(shared_data, tmp_path):
    splats = read_splats(shared_data / "splats/biker/biker.compressed.ply")
    write_splats(tmp_path / "a.compressed.ply", splats)
    np.testing.assert_allclose(
        read_splats(tmp_path / "a.compressed.ply").positions, splats.positions, atol=1e-6
    )

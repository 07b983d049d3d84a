"""What every format does alike."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blender_gs.core.constants import ARRAYS
from blender_gs.core.errors import UserError
from blender_gs.formats import pieces
from blender_gs.formats.palette import palette, palette_size
from blender_gs.formats.pieces import PIECE
from blender_gs.formats.ply import write_ply
from blender_gs.formats.splat_files import format_of, model_name, read_splats, write_splats
from tests.file_limit import limit_files
from tests.formats.compare import EXACT, STEPS, assert_close, held_by, scene

each_format = pytest.mark.parametrize("suffix", STEPS)


@each_format
@settings(max_examples=8)
@given(count=st.sampled_from([1, 2, 256, 257, 700]), degree=st.integers(0, 3), seed=st.integers(0, 99))
def test_values_come_back_within_half_a_step(tmp_path_factory, suffix, count, degree, seed):
    path, splats = tmp_path_factory.mktemp("out") / f"сад 1{suffix.upper()}", scene(count, degree, seed)
    write_splats(path, splats)
    assert_close(read_splats(path), held_by(suffix, splats), STEPS[suffix])


@each_format
def test_a_file_of_many_pieces_is_rewritten_without_further_loss(tmp_path, suffix):
    path, splats = tmp_path / f"a{suffix}", scene(2 * PIECE + 5, degree=1)
    size = write_splats(path, splats)
    first = read_splats(path)
    assert size == pytest.approx(format_of(path).estimated_bytes(len(splats), 1), rel=0.3)
    assert size == sum(file.stat().st_size for file in tmp_path.iterdir())
    assert_close(
        first,
        held_by(suffix, splats),
        STEPS[suffix] | ({"higher": 0.7} if format_of(path).name == "SOG" else {}),
    )
    write_splats(path, first)
    # Where two components tie for the largest, or w is near zero, a rotation may take the next level.
    assert_close(read_splats(path), first, EXACT | {"turn": STEPS[suffix]["turn"]})


@each_format
def test_marks_survive_or_their_loss_is_told(tmp_path, suffix):
    origin, notes = np.array([4_100_000.125, -650_000.1, 0]), []
    write_splats(
        tmp_path / f"a{suffix}",
        scene(9, antialiased=True, origin=origin, vignette=0.3, photo_size=1297),
        notes.append,
        keep_origin=True,
    )
    back = read_splats(tmp_path / f"a{suffix}")
    if suffix == ".splat":
        assert all(words in notes[0] for words in ("anti-aliasing", "4100000.125", "the view"))
    else:
        assert (back.antialiased, back.vignette, back.photo_size, notes) == (True, 0.3, 1297, [])
        assert back.origin.tolist() == origin.tolist()


@each_format
def test_bad_splats_are_dropped_and_counted(tmp_path, suffix):
    splats, notes = scene(20), []
    splats.positions[[0, 1], 0] = np.inf, np.nan
    splats.log_scales[2, 1] = splats.rotations[3, 2] = splats.opacity_logits[4] = splats.sh[5, 9, 1] = np.nan
    splats.sh[0] = np.nan
    # These are odd, but can be drawn.
    splats.opacity_logits[6:8], splats.log_scales[8], splats.rotations[9] = (np.inf, -np.inf), -np.inf, 0
    write_ply(tmp_path / "bad.ply", splats)
    assert len(read_splats(tmp_path / "bad.ply", notes.append)) == 14
    write_splats(tmp_path / f"a{suffix}", splats, notes.append)
    assert notes[:2] == ["Dropped 6 of 20 splats for a NaN or an infinite value."] * 2
    back = read_splats(tmp_path / f"a{suffix}")
    assert len(back) == 14
    assert all(np.isfinite(getattr(back, name)).all() for name in ARRAYS)


@each_format
def test_arrays_of_any_type_and_order_are_written(tmp_path, suffix):
    splats = scene(30)
    odd = replace(splats, **{name: np.asfortranarray(getattr(splats, name), np.float64) for name in ARRAYS})
    write_splats(str(tmp_path / f"a{suffix}"), odd)
    assert_close(read_splats(str(tmp_path / f"a{suffix}")), held_by(suffix, splats), STEPS[suffix])


@each_format
def test_a_full_disk_leaves_the_old_files_whole(tmp_path, suffix):
    write_splats(tmp_path / f"a{suffix}", scene(5))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    limit_files(15_000)
    try:
        with pytest.raises(UserError, match="Cannot write"):
            write_splats(tmp_path / f"a{suffix}", scene(1000))
    finally:
        limit_files(None)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("suffix", [".spz", ".sog", ".compressed.ply"])
@pytest.mark.parametrize("size", [0.01, 5000])
def test_precision_follows_the_size_of_the_scene(tmp_path, suffix, size):
    splats = scene(600, 0)
    splats = replace(
        splats, positions=splats.positions * size, log_scales=splats.log_scales + np.log(min(size, 1000))
    )
    write_splats(tmp_path / f"a{suffix}", splats)
    assert_close(read_splats(tmp_path / f"a{suffix}"), splats, STEPS[suffix] | {"position": 0.004 * size})


def test_spz_refuses_what_it_would_blur(tmp_path):
    splats = scene(50)
    splats.positions[0] = 1e7
    with pytest.raises(UserError, match="too far for SPZ"):
        write_splats(tmp_path / "a.spz", splats)
    with pytest.raises(UserError, match="Scale these"):
        write_splats(tmp_path / "a.spz", replace(splats, log_scales=splats.log_scales - 9))


def test_two_loose_sogs_share_a_folder(tmp_path):
    for count, name in enumerate(("meta.json", "b_meta.json"), 3):
        write_splats(tmp_path / name, scene(count, seed=count))
    assert_close(read_splats(tmp_path), scene(3, seed=3), STEPS[".sog"])


def test_the_palette_finds_clusters():
    random, splats = np.random.default_rng(0), scene(10_000)
    splats.sh[:] = splats.sh[random.integers(200, size=len(splats))] + random.normal(0, 0.01, splats.sh.shape)
    entries, labels, error = palette(splats)
    assert len(entries) <= palette_size(len(splats))
    assert (entries[labels] - splats.sh[:, 1:].reshape(-1, 45)).std() < 0.01
    assert 0.005 < error < 0.01


def test_names(tmp_path):
    names = ("v1.2.Compressed.PLY", "v1.2.spz", "v1.2/meta.json")
    assert {model_name(tmp_path / name) for name in names} == {"v1.2"}
    with pytest.raises(UserError, match=r"ends in \.ply, \.compressed\.ply"):
        write_splats(tmp_path / "a.obj", scene(1))
    with pytest.raises(UserError, match="no splats"):
        write_splats(tmp_path / "a.sog", scene(0))


@pytest.mark.parametrize("suffix", [".ply", ".compressed.ply", ".spz", ".glb", ".usdc"])
def test_a_writer_never_holds_all_the_splats_at_once(tmp_path, suffix, monkeypatch):
    def decoded(count, coefficient_count, decode):
        assert count <= PIECE or coefficient_count == 1
        return usual(count, coefficient_count, decode)

    def take(part):
        assert part.stop - part.start <= 4 * PIECE
        return splats.take(np.arange(part.start, part.stop) % len(splats))

    usual, splats = pieces.decoded, scene(degree=1)
    monkeypatch.setattr(pieces, "decoded", decoded)
    write_splats(tmp_path / f"a{suffix}", pieces.LazySplats(5 * PIECE, take))

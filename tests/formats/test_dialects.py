"""Splat files as other programs write them. Each gives the same splats as a standard one, or says why not."""

import base64
import gzip
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from scipy.special import expit, logit

from blender_gs.core.errors import UserError
from blender_gs.core.splats import SH_DC
from blender_gs.formats import palette
from blender_gs.formats.cameras_json import read_cameras
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import EXACT, STEPS, assert_close, held_by, scene

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + 64 * b"a" + b"\nsize 123\n"


def named(names, values):
    return dict(zip(names.split(), values.T, strict=True))


def columns_of(splats):
    rest = splats.sh[:, 1:].transpose(0, 2, 1).reshape(len(splats), -1)
    return {
        **named("x y z", splats.positions),
        **named("f_dc_0 f_dc_1 f_dc_2", splats.sh[:, 0]),
        **{f"f_rest_{index}": column for index, column in enumerate(rest.T)},
        "opacity": splats.opacity_logits,
        **named("scale_0 scale_1 scale_2", splats.log_scales),
        **named("rot_0 rot_1 rot_2 rot_3", splats.rotations),
    }


def without(columns, *starts):
    return {name: values for name, values in columns.items() if not name.startswith(starts)}


@pytest.fixture
def read(tmp_path):
    """Writes a PLY with plyfile, and gives its splats and the notes."""

    def read(columns, comments=(), **tables):
        tables = {"vertex": columns, **tables}
        rows = {
            name: np.rec.fromarrays(list(each.values()), names=list(each)) for name, each in tables.items()
        }
        elements = [PlyElement.describe(np.asarray(each), name) for name, each in rows.items()]
        PlyData(elements, comments=comments).write(path := tmp_path / "a.ply")
        path.write_bytes(path.read_bytes().replace(b"radiance-", b"radiance:"))  # which plyfile cannot write
        return read_splats(path, (notes := []).append), " ".join(notes)

    return read


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name if name in "xyz" else f"scalar_{name}",
        lambda name: name if name in "xyz" else f"scalar_scal_{name}",
        str.upper,
        lambda name: {"scale_0": "scale_x", "scale_1": "scale_y", "scale_2": "scale_z"}.get(name, name),
        lambda name: {"rot_0": "qw", "rot_1": "qx", "rot_2": "qy", "rot_3": "qz"}.get(name, name),
        lambda name: name.replace("f_", "features_").replace("rot_", "rotation"),
    ],
)
def test_renamed_columns(read, rename):
    splats, notes = read({rename(name): values for name, values in columns_of(scene(20)).items()})
    assert_close(splats, scene(20))
    assert not notes


def test_blenders_attribute_names(read):
    splats = scene(5, degree=1)
    base = np.column_stack([splats.sh[:, 0], expit(splats.opacity_logits)])
    columns = named("x y z", splats.positions) | named("scale_x scale_y scale_z", np.exp(splats.log_scales))
    columns |= named("rotation_w rotation_x rotation_y rotation_z", splats.rotations)
    columns |= named(" ".join(f"radiance-base_{axis}" for axis in "xyzw"), base)
    for index in range(3):
        columns |= named(" ".join(f"radiance-sh_{index}_{axis}" for axis in "xyz"), splats.sh[:, index + 1])
    assert_close(read(columns)[0], splats)


@pytest.mark.parametrize(
    ("names", "kind", "white"),
    [
        ("red green blue", "u1", 255),
        ("red green blue", "u2", 65535),
        ("red green blue", "f4", 255),
        ("r g b", "f4", 1),
        ("f_dc_0 f_dc_1 f_dc_2", "u1", 255),
    ],
)
def test_colours_in_place_of_sh(read, names, kind, white):
    splats = scene(20, degree=0)
    colors = white * (0.5 + SH_DC * splats.sh[:, 0])
    colors = (colors if kind == "f4" else np.rint(colors)).astype(kind)
    assert_close(
        read(without(columns_of(splats), "f_dc") | named(names, colors))[0], splats, EXACT | {"base": 8e-3}
    )


def test_colours_beside_sh(read):
    splats, red = scene(20, degree=0), named("red green blue", np.full((20, 3), (255, 0, 0), np.uint8))
    back, notes = read(columns_of(splats) | red)
    assert_close(back, splats)
    assert "red, green and blue differ" in notes
    back, _ = read(columns_of(replace(splats, sh=0 * splats.sh)) | red)
    np.testing.assert_allclose(0.5 + SH_DC * back.sh[:, 0], [(1, 0, 0)] * 20, atol=1e-6)


def test_opacities_and_rotations_as_bytes(read):
    splats = scene(20)
    unit = splats.rotations / np.linalg.norm(splats.rotations, axis=1, keepdims=True)
    columns = without(columns_of(splats), "opacity") | {
        "alpha": np.rint(255 * expit(splats.opacity_logits)).astype("u1")
    }
    columns |= named("rot_0 rot_1 rot_2 rot_3", np.rint(128 * unit + 128).clip(0, 255).astype("u1"))
    assert_close(read(columns)[0], splats, EXACT | {"opacity": 2e-3, "turn": 0.02})


@pytest.mark.parametrize(("sizes", "shares"), [(True, True), (True, False), (False, True)])
def test_sizes_and_opacities_as_they_are_drawn(read, sizes, shares):
    splats, columns = scene(400, degree=0), columns_of(scene(400, degree=0))
    columns |= named("scale_0 scale_1 scale_2", np.exp(splats.log_scales)) if sizes else {}
    columns |= {"opacity": expit(splats.opacity_logits)} if shares else {}
    back, notes = read(columns)
    assert_close(back, splats)
    assert ("as sizes" in notes, "not as logits" in notes) == (sizes, shares)


def test_a_scene_in_millimetres_keeps_its_logarithms(read):
    splats = replace(scene(400), log_scales=scene(400).log_scales + 6)
    assert_close(read(columns_of(splats))[0], splats)


def test_round_splats_with_one_scale(read):
    splats = scene(20)
    splats.log_scales[:], splats.rotations[:] = splats.log_scales[:, :1], (1, 0, 0, 0)
    assert_close(read(without(columns_of(splats), "scale_1", "scale_2", "rot"))[0], splats)


def test_mip_splattings_filter(read):
    splats, radii = scene(50), np.linspace(0, 0.1, 50, dtype=np.float32)
    variances = np.exp(2.0 * splats.log_scales.astype(float))
    wider = variances + radii[:, None] ** 2
    opacities = expit(splats.opacity_logits) * np.sqrt(variances.prod(axis=1) / wider.prod(axis=1))
    back, notes = read(columns_of(splats) | {"filter_3D": radii})
    assert_close(back, replace(splats, log_scales=np.log(wider) / 2, opacity_logits=logit(opacities)))
    assert back.antialiased
    assert "3D filter" in notes


@pytest.mark.parametrize("dropped", [(), ("scale_2",)])
@pytest.mark.parametrize("w", [0, 1])
def test_rows_of_zeros(read, dropped, w):
    columns = {
        name: np.pad(values, (0, 30)) for name, values in without(columns_of(scene(20)), *dropped).items()
    }
    columns["rot_0"][20:] = w
    splats, notes = read(columns)
    assert np.array_equal(splats.positions, scene(20).positions)
    assert "30 of 50" in notes


def test_a_file_of_zeros(read, tmp_path):
    with pytest.raises(UserError, match="only rows of zeros"):
        read({name: 0 * values for name, values in columns_of(scene(3)).items()})
    write_splats(path := tmp_path / "a.splat", scene(5))
    path.write_bytes(path.read_bytes() + bytes(64))
    assert len(read_splats(path)) == 5


@pytest.mark.parametrize(
    "tree",
    [
        {"child_count": [2, 2, 0, 0, 0]},
        {"is_leaf": [0, 0, 1, 1, 1]},
        {"parent": [-1, 0, 0, 1, 1]},
        {"id": [7, 8, 9, 10, 11], "parent_id": [7, 7, 7, 8, 8]},
        {"lod": [2, 1, 0, 0, -1]},
    ],
)
def test_a_ply_with_levels_of_detail_gives_the_finest(read, tree):
    splats, notes = read(columns_of(scene(5)) | {name: np.int32(values) for name, values in tree.items()})
    assert_close(splats, scene(5).take([2, 3, 4]))
    assert "3 of its 5" in notes


def test_sparks_tree_in_an_spz(tmp_path):
    splats = scene(5)
    write_splats(
        path := tmp_path / "a.spz", replace(splats, opacity_logits=logit(expit(splats.opacity_logits) / 2))
    )
    data = bytearray(gzip.decompress(path.read_bytes()))
    data[14] |= 0x80 | 0x20
    path.write_bytes(gzip.compress(data + struct.pack("<5H5I", 2, 2, 0, 0, 0, 1, 3, 0, 0, 0)))
    assert_close(
        read_splats(path, (notes := []).append), splats.take([2, 3, 4]), STEPS[".spz"] | {"opacity": 4e-3}
    )
    assert ("flags 0x20" in notes[0], "3 of its 5" in notes[1]) == (True, True)


def test_deleted_splats(read):
    splats, _ = read(columns_of(scene(4)) | {"state": np.uint8([0, 4, 1, 5])})
    assert_close(splats, scene(4).take([0, 2]))


def test_what_is_not_read_is_named(read):
    ones = np.ones(4, np.float32)
    columns = (
        columns_of(scene(4)) | {"nx": ones, "trbf_center": ones} | {f"motion_{i}": ones for i in range(9)}
    )
    _, notes = read(
        columns, ["SplatRenderMode: beta"], delta_vertex_1={"x": ones}, intrinsic={"intrinsic": ones}
    )
    assert 'trbf_center, motion_0 to motion_8, the table "delta_vertex_1".' in notes
    assert 'render mode "beta"' in notes


def test_splats_without_colours_are_refused(read):
    with pytest.raises(UserError, match="no colours"):
        read(without(columns_of(scene(4)), "f_"))


def test_sharps_linear_colours(read):
    back, _ = read(columns_of(scene(9, 0)), color_space={"color_space": np.uint8([1])})
    srgb = back.sh[:, 0] * SH_DC + 0.5
    np.testing.assert_allclose(((srgb + 0.055) / 1.055) ** 2.4, scene(9, 0).sh[:, 0] * SH_DC + 0.5, atol=1e-5)


@pytest.mark.parametrize(
    ("comment", "up"),
    [
        ("Vertical Axis: z", (0, 0, 1)),  # nerfstudio
        ("Vertical axis: y", (0, -1, 0)),  # Brush, which also negates a vector's z
        ("Vertical axis: 0.6 0 -0.8", (0.6, 0, 0.8)),
        ("up_axis Y", (0, 1, 0)),
        ("up axis: -z", (0, 0, -1)),
        ("coordinate system: Z-up", (0, 0, 1)),
        ("coordinate_system RUB", (0, 1, 0)),
        ("converted from z-up", (0, -1, 0)),
    ],
)
def test_a_stated_up_axis(read, tmp_path, comment, up):
    splats, notes = read(columns_of(scene(30)), [comment])
    assert_close(splats, scene(30))  # so that they still fit their capture's cameras
    assert not notes
    write_splats(tmp_path / "b.ply", splats)
    stated = read_splats(tmp_path / "b.ply").up
    np.testing.assert_allclose((0, -1, 0) if stated is None else stated, up)
    write_splats(tmp_path / "b.glb", splats)
    upright = read_splats(tmp_path / "b.glb")
    assert upright.up is None
    np.testing.assert_allclose(-upright.positions[:, 1], splats.positions @ up, atol=1e-5)


def test_a_scanners_offset_is_the_origin(read):
    splats, _ = read(
        columns_of(scene(3)), ["offsetx 260137.5", "offsety 3314437", "offsetz=22", "epsg 32651"]
    )
    assert splats.origin.tolist() == [260137.5, 3314437, 22]


@pytest.mark.parametrize("suffix", STEPS)
def test_true_coordinates_stay_out_of_an_export(tmp_path, suffix):
    write_splats(
        tmp_path / f"a{suffix}", scene(9, origin=np.array([4_123_456.0, 654_321, 0])), (notes := []).append
    )
    assert not any(b"4123456" in file.read_bytes() for file in tmp_path.iterdir())
    splats = read_splats(tmp_path / f"a{suffix}")
    assert not splats.origin.any()
    assert_close(splats, held_by(suffix, scene(9)), STEPS[suffix])
    assert "Keep Origin" in notes[0]


def test_a_sogs_flags(tmp_path):
    write_splats(path := tmp_path / "meta.json", scene(9))
    extra = {"antialias": True, "model": "2dgs", "motion": {"files": ["motion.webp"]}}
    path.write_text(json.dumps(json.loads(path.read_text()) | extra))
    splats = read_splats(path, (notes := []).append)
    assert (splats.antialiased, splats.log_scales[:, 2].max(), "motion" in notes[0]) == (True, -20, True)


def test_a_draft_gltf_with_settings_that_are_not_read(tmp_path):
    write_splats(path := tmp_path / "a.gltf", scene(9, 0))
    document = json.loads(path.read_text())
    primitive = document["meshes"][0]["primitives"][0]
    primitive["attributes"] = {"POSITION": 0, "COLOR_0": 1, "_ROTATION": 2, "_SCALE": 3}
    primitive["extensions"]["KHR_gaussian_splatting"]["kernel"] = "beta"
    data = base64.b64decode(document["buffers"][0]["uri"].partition(",")[2])
    rgba = np.frombuffer(data, np.uint8, 36, document["bufferViews"][1]["byteOffset"]).reshape(9, 4) / 255
    path.write_text(json.dumps(document))
    splats = read_splats(path, (notes := []).append)
    np.testing.assert_allclose(0.5 + SH_DC * splats.sh[:, 0], rgba[:, :3], atol=1e-5)
    np.testing.assert_allclose(expit(splats.opacity_logits), rgba[:, 3], atol=1e-5)
    assert "kernel beta" in notes[0]


@pytest.mark.parametrize("suffix", [*STEPS, "quats.webp"])
def test_a_git_lfs_pointer_is_named(tmp_path, suffix):
    write_splats(tmp_path / "ameta.json", scene(3))
    (tmp_path / f"a{suffix}").write_bytes(LFS_POINTER)
    with pytest.raises(UserError, match=rf"a{suffix} is a Git LFS pointer.*git lfs pull"):
        read_splats(tmp_path / f"a{suffix.replace('quats.webp', 'meta.json')}")
    with pytest.raises(UserError, match="Git LFS"):
        read_cameras(tmp_path / f"a{suffix}")


def test_a_palette_from_a_sample_serves_all_splats(monkeypatch):
    monkeypatch.setattr(palette, "MOST_TRAINED", 6000)
    random, splats = np.random.default_rng(0), scene(10_000, degree=1)
    splats.sh[:] = splats.sh[random.integers(200, size=len(splats))] + random.normal(0, 0.01, splats.sh.shape)
    entries, labels, _ = palette.palette(splats)
    assert (entries[labels] - splats.sh[:, 1:].reshape(-1, 9)).std() < 0.01


@pytest.mark.parametrize("keeps_logits", [False, True])
def test_opacities_above_one_become_wider_splats(read, keeps_logits):
    splats = scene(50)
    columns = columns_of(splats) | {"opacity_linear": np.tile(np.float32([0.25, 1.44]), 25)}
    found, notes = read(
        columns if keeps_logits else {key: each for key, each in columns.items() if key != "opacity"}
    )
    np.testing.assert_allclose(expit(found.opacity_logits), np.tile([0.25, 1], 25), atol=1e-5)
    np.testing.assert_allclose(
        np.exp(found.log_scales - splats.log_scales)[:, 0], np.tile([1, 1.2], 25), 1e-5
    )
    assert notes == "25 splats have an opacity above 1. They were widened to cover the same area."


@pytest.mark.parametrize(("width", "is_coarse"), [(10, False), (1000, True)])
def test_a_scene_that_is_too_wide_for_one_sog(tmp_path, width, is_coarse):
    splats = scene(degree=0)
    write_splats(
        tmp_path / "a.sog", replace(splats, positions=splats.positions * width), (notes := []).append
    )
    assert ["too wide for one SOG" in note for note in notes] == [True] * is_coarse

"""Variants that we read and do not write, built here from their specifications."""

import base64
import gzip
import io
import json
import struct
import zipfile

import numpy as np
import pytest
import zstandard
from numpy.lib.recfunctions import append_fields, drop_fields
from PIL import Image
from plyfile import PlyData, PlyElement
from scipy.spatial.transform import Rotation

from blender_gs.core.reshape import transformed
from blender_gs.core.splats import SH_DC, joined
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import assert_close, scene

CUT = ["The file's SH degree 4 was cut to 3."]


def tables(path, splats):
    write_splats(path, splats)
    return {element.name: element.data for element in PlyData.read(path, mmap=False)}


def save(path, tables, **options):
    PlyData([PlyElement.describe(rows, name) for name, rows in tables.items()], **options).write(path)


def test_ply_of_degree_four(tmp_path):
    path, notes = tmp_path / "a.ply", []
    rows = tables(path, scene(4, 0))["vertex"]
    save(
        path,
        {
            "vertex": append_fields(
                rows,
                [f"f_rest_{i}" for i in range(72)],
                np.arange(72.0).repeat(4).reshape(72, 4),
                usemask=False,
            )
        },
    )
    assert read_splats(path, notes.append).sh[2, 1:].tolist() == [[i, 24 + i, 48 + i] for i in range(15)]
    assert notes == CUT


def test_ply_of_surfels(tmp_path):
    path, splats = tmp_path / "a.ply", scene(4)
    rows = tables(path, splats)["vertex"]
    splats.log_scales[:, 2] = -20
    for variant, comments in ((drop_fields(rows, "scale_2"), []), (rows, ["SplatRenderMode: 2dgs"])):
        save(path, {"vertex": variant}, comments=comments)
        assert_close(read_splats(path), splats)


def test_ply_of_far_doubles_gets_an_origin(tmp_path):
    path, splats, place = tmp_path / "a.ply", scene(50), np.array([4_100_000.0, 650_000, 20])
    rows = tables(path, splats)["vertex"]
    rows = rows.astype([(name, "f8" if name in "xyz" else "f4") for name in rows.dtype.names])
    for name, offset in zip("xyz", place, strict=True):
        rows[name] += offset
    save(path, {"vertex": rows})
    back = read_splats(path)
    np.testing.assert_allclose(back.positions + back.origin - place, splats.positions, atol=1e-6)


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": ">"}])
def test_compressed_ply_without_colour_bounds_under_a_plain_name(tmp_path, options):
    found = tables(tmp_path / "a.compressed.ply", scene(5))
    found["chunk"] = drop_fields(
        found["chunk"], [f"{end}_{name}" for end in ("min", "max") for name in "rgb"]
    )
    found["vertex"]["packed_color"] = 0xFF3300FF
    save(tmp_path / "b.ply", found, **options)
    back = read_splats(tmp_path / "b.ply")
    np.testing.assert_allclose(back.sh[:, 0] * SH_DC + 0.5, [[1, 0.2, 0]] * 5, atol=1e-6)
    np.testing.assert_array_equal(back.sh[:, 1:], read_splats(tmp_path / "a.compressed.ply").sh[:, 1:])


def spz(version, degree=0, axes=None):
    """One splat at (1, 2, 3), turned 60 degrees about Z, with higher SH of 1, 2, 3 ... 128ths."""
    position = struct.pack("<3e", 1, 2, 3) if version == 1 else bytes([0, 1, 0, 0, 2, 0, 0, 3, 0])
    rotation = bytes([128, 128, 191]) if version < 3 else struct.pack("<I", 3 << 30 | 361)
    streams = [position, b"\x33", b"\xff\x80\0", bytes([160, 144, 176]), rotation]
    streams += [bytes(range(129, 126 + 3 * (degree + 1) ** 2))] if degree else []
    records = struct.pack("<II3sIII", 7, 3, b"abc", 0xADBE0003, 4, axes) if axes else b""
    start = struct.pack("<4sIIBBB", b"NGSP", version, 1, degree, 8, 2 * bool(axes))
    if version < 4:
        return gzip.compress(b"".join([start, b"\0", *streams, records]))
    packed = [zstandard.compress(stream) for stream in streams]
    contents = [struct.pack("<QQ", len(a), len(b)) for a, b in zip(packed, streams, strict=True)]
    return b"".join(
        [start, struct.pack("<BI12x", len(streams), 32 + len(records)), records, *contents, *packed]
    )


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_spz_versions(tmp_path, version):
    (tmp_path / "a.spz").write_bytes(spz(version, degree=4))
    notes = []
    splats = read_splats(tmp_path / "a.spz", notes.append)
    assert (splats.positions.tolist(), splats.log_scales.tolist(), notes) == (
        [[1, -2, -3]],
        [[0, -1, 1]],
        CUT,
    )
    np.testing.assert_allclose(splats.rotations[0], [0.866, 0, 0, -0.5], atol=5e-3)
    np.testing.assert_allclose(splats.opacity_logits, np.log(1 / 4), atol=1e-5)
    np.testing.assert_allclose(splats.sh[0, 0], [0.5 / 0.15, 0.013, -0.5 / 0.15], atol=1e-3)
    assert (splats.sh[0, 1:4] * 128).tolist() == [[-1, -2, -3], [-4, -5, -6], [7, 8, 9]]


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(
    ("axes", "position"), [(6, [1, 2, 3]), (4, [1, -2, -3]), (7, [-1, -2, 3]), (12, [1, -3, 2])]
)
def test_spz_names_its_axes(tmp_path, version, axes, position):
    (tmp_path / "a.spz").write_bytes(spz(version, axes=axes))
    assert read_splats(tmp_path / "a.spz").positions.tolist() == [position]


def test_sog_version_one_zipped_with_its_folder(tmp_path):
    images = {"l": (255, 0, 0, 255), "u": (255, 0, 0, 255), "q": (255, 128, 128, 253), "s": (0, 51, 255, 255)}
    images |= {"c": (255, 0, 51, 0), "labels": (1, 0, 0, 255)}
    pixels = {name: np.full((4, 4, 4), pixel, np.uint8) for name, pixel in images.items()}
    pixels["palette"] = np.arange(192 * 3, dtype=np.uint16).astype(np.uint8).reshape(1, 192, 3)
    meta = {
        "means": {"shape": [2, 3], "mins": [0, -1, 0], "maxs": [2, 0, 0], "files": ["l", "u"]},
        "quats": {"files": ["q"]},
        "scales": {"mins": [-5, -5, -5], "maxs": [0, 0, 1], "files": ["s"]},
        "sh0": {"mins": [0, -1, 0, -3], "maxs": [1, 0, 5, 3], "files": ["c"]},
        "shN": {"mins": 0, "maxs": 255, "files": ["palette", "labels"]},
    }
    with zipfile.ZipFile(tmp_path / "a.sog", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("scene/meta.json", b"\xef\xbb\xbf" + json.dumps(meta).encode())
        for name, image in pixels.items():
            Image.fromarray(image).save(stream := io.BytesIO(), "WEBP", lossless=True, exact=True)
            archive.writestr(f"scene/{name}", stream.getvalue())
    splats = read_splats(tmp_path / "a.sog")
    assert splats.opacity_logits.tolist() == [-3, -3]
    np.testing.assert_allclose(splats.positions[1], [np.e**2 - 1, 1 - np.e, 0], atol=1e-5)
    np.testing.assert_allclose(splats.log_scales[1], [-5, -4, 1], atol=1e-5)
    np.testing.assert_allclose(splats.rotations[1], [0.707, 0.707, 0, 0], atol=5e-3)
    np.testing.assert_allclose(splats.sh[1].ravel(), [1, -1, 1, *range(9, 18)], atol=1e-5)


@pytest.fixture
def gltf(tmp_path):
    """A document of `scene(40)`, and what reads it back once it is changed."""
    write_splats(tmp_path / "a.gltf", scene(40))
    document = json.loads((tmp_path / "a.gltf").read_text())

    def read(notes=None):
        (tmp_path / "a.gltf").write_text(json.dumps(document))
        return read_splats(tmp_path / "a.gltf", ([] if notes is None else notes).append)

    return document, read


def add_view(document, data, **fields):
    document["buffers"].append(
        {"byteLength": len(data), "uri": "data:;base64," + base64.b64encode(data).decode()}
    )
    document["bufferViews"].append(
        {"buffer": len(document["buffers"]) - 1, "byteLength": len(data), **fields}
    )
    return len(document["bufferViews"]) - 1


def test_gltf_nodes_place_a_mesh_many_times(gltf):
    document, read = gltf
    turn, shift = Rotation.from_rotvec([0.3, -1, 0.5]), np.eye(4)
    shift[:3, 3] = 0, 0, 50
    child = {"mesh": 0, "rotation": turn.as_quat().tolist(), "scale": [2, 2, 2], "translation": [1, 2, 3]}
    document["nodes"] = [
        {"mesh": 0, "children": [1]},
        {"matrix": shift.T.ravel().tolist(), "children": [2]},
        child,
    ]
    matrix, half_turn = np.eye(4), np.diag([-1, -1, 1, 1])
    matrix[:3, :3], matrix[:3, 3] = 2 * turn.as_matrix(), (1, 2, 53)
    assert_close(read(), joined([scene(40), transformed(scene(40), half_turn @ matrix @ half_turn)]))


def test_gltf_far_from_zero_gets_an_origin(gltf):
    document, read = gltf
    document["nodes"][0]["translation"] = [4_100_000.125, 2, 3]
    assert read().origin.tolist() == [-4_100_000.125, -2, 3]
    assert_close(read(), scene(40))


def test_gltf_with_a_buffer_beside_it_and_interleaved_integers(gltf, tmp_path):
    document, read = gltf
    (tmp_path / "my data.bin").write_bytes(base64.b64decode(document["buffers"][0]["uri"].partition(",")[2]))
    document["buffers"][0]["uri"] = "my%20data.bin"
    view = add_view(document, struct.pack("<4hB3x", 0, 0, 32767, 0, 51) * 40, byteStride=12)
    document["accessors"][2] |= {"bufferView": view, "componentType": 5122, "normalized": True}
    document["accessors"][4] |= {
        "bufferView": view,
        "componentType": 5121,
        "normalized": True,
        "byteOffset": 8,
    }
    expected = scene(40)
    expected.rotations[:], expected.opacity_logits[:] = (1, 0, 0, 0), np.log(1 / 4)
    assert_close(read(), expected)


def test_gltf_with_linear_colours(gltf):
    document, read = gltf
    document["meshes"][0]["primitives"][0]["extensions"]["KHR_gaussian_splatting"]["colorSpace"] = (
        "lin_rec709_display"
    )
    srgb = read(notes := []).sh[:, 0] * SH_DC + 0.5
    np.testing.assert_allclose(((srgb + 0.055) / 1.055) ** 2.4, scene(40).sh[:, 0] * SH_DC + 0.5, atol=1e-5)
    assert "linear" in notes[0]


def test_gltf_with_an_spz_inside(gltf):
    document, read = gltf
    packed = {"KHR_gaussian_splatting_compression_spz_2": {"bufferView": add_view(document, spz(2))}}
    document["meshes"][0]["primitives"][0]["extensions"]["KHR_gaussian_splatting"]["extensions"] = packed
    assert read().positions.tolist() == [[-1, -2, 3]]

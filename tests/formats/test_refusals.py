"""Damaged, false and oversized files. A parser may give splats or a UserError, and nothing else."""

import gzip
import io
import json
import os
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blender_gs.core.errors import UserError
from blender_gs.formats.splat_files import SUFFIXES, read_splats, write_splats
from tests.formats.compare import scene
from tests.formats.test_variants import spz

fuzzing = settings(max_examples=int(os.environ.get("BLENDER_GS_FUZZ_EXAMPLES", 60)))
JUNK = [
    None,
    True,
    -1,
    0,
    1,
    3,
    2**31,
    10**30,
    1e308,
    0.5,
    "",
    "x",
    "../x",
    "\0",
    [],
    [0],
    [[1]],
    [None] * 3,
    {},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    for suffix in (*SUFFIXES, "meta.json"):
        write_splats(folder / f"a{suffix}", scene(7, degree=1, vignette=0.2))
    (folder / "bare.spz").write_bytes(gzip.decompress(spz(3, 1, axes=12)))  # no checksum hides its fields
    (folder / "zstd.spz").write_bytes(spz(4, 1, axes=6))
    return folder


def read_or_refuse(path, data):
    path.write_bytes(data)
    try:
        splats = read_splats(path)
    except UserError:
        return
    assert all(
        np.isfinite(array).all() for array in (splats.positions, splats.rotations, splats.sh, splats.origin)
    )


@pytest.mark.parametrize("name", [*(f"a{suffix}" for suffix in SUFFIXES), "bare.spz", "zstd.spz"])
@fuzzing
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 2**16),
            st.integers(0, 2),
            st.binary(max_size=2) | st.sampled_from([b"9" * 12, b"-", b"\xff" * 4, b"\n"]),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_fuzzed_bytes(folder, name, edits):
    data = bytearray((folder / name).read_bytes())
    for place, length, new in edits:
        data[place % len(data) : place % len(data) + length] = new
    read_or_refuse(folder / f"fuzzed {name}", data)


def places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 5)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", ["a.gltf", "ameta.json"])
@fuzzing
@given(data=st.data())
def test_fuzzed_documents(folder, name, data):
    document = json.loads((folder / name).read_text())
    for _ in range(data.draw(st.integers(1, 2))):
        found = list(places(document))
        holder, key = found[data.draw(st.integers(0, len(found) - 1))]
        holder[key] = json.loads(json.dumps(data.draw(st.sampled_from(JUNK))))
    read_or_refuse(folder / f"fuzzed {name}", json.dumps(document).encode())


@pytest.mark.parametrize(
    "name", [*(f"a{suffix}" for suffix in SUFFIXES), "ameta.json", "bare.spz", "zstd.spz"]
)
def test_truncated_files_are_refused_by_name(folder, name):
    data = (folder / name).read_bytes()
    for length in (0, 3, 17, len(data) // 2 | 1, len(data) - 30):
        (folder / f"cut {name}").write_bytes(data[:length])
        with pytest.raises(UserError, match="cut "):
            read_splats(folder / f"cut {name}")


def test_a_mesh_is_refused_by_its_header(tmp_path):
    lines = [
        "ply",
        "format ascii 1.0",
        "element vertex 900000000",
        *(f"property float {axis}" for axis in "xyz"),
    ]
    (tmp_path / "a.ply").write_text(
        "\n".join([*lines, "element face 5", "property list uchar int vertex_indices", "end_header\n"])
    )
    with pytest.raises(UserError, match="a mesh or a plain point cloud"):
        read_splats(tmp_path / "a.ply")


@pytest.mark.parametrize(
    ("count", "rest", "message"),
    [
        (2**32 - 1, 0, "The limit is 100,000,000"),
        (50_000_000, 0, "200 times"),
        (1000, 19, "promises more"),
        (1, 2**25, "past its splats"),
    ],
)
def test_spz_with_a_false_count(tmp_path, count, rest, message):
    (tmp_path / "a.spz").write_bytes(
        gzip.compress(struct.pack("<4sIIBBBB", b"NGSP", 2, count, 0, 12, 0, 0) + bytes(rest), 1)
    )
    with pytest.raises(UserError, match=message):
        read_splats(tmp_path / "a.spz")


def test_a_zip_that_unpacks_past_the_limit(folder, tmp_path):
    data = bytearray((folder / "a.sog").read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 2**31)
    (tmp_path / "a.sog").write_bytes(data)
    with pytest.raises(UserError, match="would unpack to 2,147 MB"):
        read_splats(tmp_path / "a.sog")


def test_an_image_that_unpacks_past_the_limit(folder, tmp_path):
    Image.new("RGB", (8, 8)).save(stream := io.BytesIO(), "WEBP", lossless=True)
    vast = bytearray(stream.getvalue())
    struct.pack_into("<I", vast, 21, 16000 << 14 | 16000)
    with zipfile.ZipFile(folder / "a.sog") as whole, zipfile.ZipFile(tmp_path / "a.sog", "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, bytes(vast) if name == "quats.webp" else whole.read(name))
    with pytest.raises(UserError, match="would unpack"):
        read_splats(tmp_path / "a.sog")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("ameta.json", lambda meta: meta.update(count=1000), "promises 1,000 splats"),
        ("ameta.json", lambda meta: meta.update(version=4), "SOG version 4"),
        ("ameta.json", lambda meta: meta["quats"].update(files=["gone.webp"]), "Cannot read .*gone.webp"),
        ("ameta.json", lambda meta: meta["quats"].update(files=["../quats.webp"]), "outside its folder"),
        ("a.gltf", lambda gltf: gltf["buffers"][0].update(uri="/a.bin"), "outside its folder"),
        ("a.gltf", lambda gltf: gltf["accessors"][0].update(count=8), "promises more"),
        ("a.gltf", lambda gltf: gltf["nodes"][0].update(children=[0]), "in the scene twice"),
        ("a.gltf", lambda gltf: gltf["meshes"][0]["primitives"][0].pop("extensions"), "no Gaussian splats"),
        ("a.gltf", lambda gltf: gltf["meshes"][0].update(primitives=[{}] * 10_001), "10,000 primitives"),
    ],
)
def test_false_documents(folder, name, change, message):
    document = json.loads((folder / name).read_text())
    change(document)
    (folder / f"false {name}").write_text(json.dumps(document))
    with pytest.raises(UserError, match=message):
        read_splats(folder / f"false {name}")

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.recfunctions import repack_fields
from plyfile import PlyData, PlyElement

from blender_gs.core.errors import UserError
from blender_gs.core.files import replacing
from blender_gs.formats.pieces import PIECE
from blender_gs.formats.ply import read_ply, read_point_cloud, write_ply, write_point_cloud
from tests.synthetic import random_splats


def assert_same(splats, expected):
    for name, value in vars(expected).items():
        np.testing.assert_array_equal(getattr(splats, name), value, strict=True)


@pytest.fixture
def file(tmp_path):
    write_ply(tmp_path / "splats.ply", random_splats(5))
    return tmp_path / "splats.ply"


@given(
    count=st.sampled_from([0, 1, 7, PIECE, PIECE + 1]),
    degree=st.integers(0, 3),
    antialiased=st.booleans(),
    origin=st.tuples(*[st.floats(-1e8, 1e8)] * 3),
)
def test_round_trip_is_exact(tmp_path_factory, count, degree, antialiased, origin):
    splats = random_splats(count, degree, antialiased=antialiased, origin=np.array(origin))
    path = tmp_path_factory.mktemp("ply") / "сцена 1.ply"
    write_ply(path, splats)
    assert_same(read_ply(path), splats)


def test_columns_are_the_reference_trainers(file):
    splats, rows = random_splats(5), PlyData.read(file)["vertex"].data
    assert rows.dtype.names[:10] == (
        "x",
        "y",
        "z",
        "nx",
        "ny",
        "nz",
        "f_dc_0",
        "f_dc_1",
        "f_dc_2",
        "f_rest_0",
    )
    assert rows.dtype.names[54:] == (
        "opacity",
        "scale_0",
        "scale_1",
        "scale_2",
        "rot_0",
        "rot_1",
        "rot_2",
        "rot_3",
    )
    np.testing.assert_array_equal(rows["f_rest_1"], splats.sh[:, 2, 0])
    np.testing.assert_array_equal(rows["f_rest_15"], splats.sh[:, 1, 1])
    np.testing.assert_array_equal(rows["rot_0"], splats.rotations[:, 0])


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": ">"}, {"byte_order": "<"}])
@pytest.mark.parametrize("x_type", ["f4", "f8"])
def test_reads_by_name_in_any_encoding(file, options, x_type):
    rows = PlyData.read(file, mmap=False)["vertex"].data
    names = [name for name in reversed(rows.dtype.names) if name[0] != "n"]
    rows = rows[names].astype([(name, x_type if name == "x" else "f4") for name in names])
    PlyData([PlyElement.describe(rows, "vertex")], **options).write(file)
    assert_same(read_ply(file), random_splats(5))


@pytest.mark.parametrize("comment", [b"SplatRenderMode: mip", b"antialiased 1"])
def test_other_programs_antialiasing_marks(file, comment):
    assert not read_ply(file).antialiased
    file.write_bytes(file.read_bytes().replace(b"element", b"comment " + comment + b"\nelement", 1))
    assert read_ply(file).antialiased


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis"])
def test_comments_may_be_in_any_script(file, text, encoding):
    PlyData(PlyData.read(file, mmap=False).elements, text=text).write(file)
    comments = "comment from C:/写真/庭\ncomment antialiased 1\nelement".encode(encoding)
    file.write_bytes(file.read_bytes().replace(b"element", comments, 1))
    assert_same(read_ply(file), random_splats(5, antialiased=True))


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b" \n", b"\n\n"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_text_files_as_an_editor_saves_them(file, line_end, mark):
    PlyData(PlyData.read(file, mmap=False).elements, text=True).write(file)
    file.write_bytes(mark + file.read_bytes().replace(b"\n", line_end))
    assert_same(read_ply(file), random_splats(5))


@pytest.mark.parametrize("degree", [0, 3])
def test_arrays_in_any_memory_order_are_written(file, degree):
    splats = random_splats(5, degree)
    names = ("positions", "log_scales", "rotations", "sh")
    write_ply(file, replace(splats, **{name: np.asfortranarray(getattr(splats, name)) for name in names}))
    assert_same(read_ply(file), splats)


def test_a_folder_is_named_as_such(tmp_path):
    with pytest.raises(UserError, match="is a folder"):
        read_ply(tmp_path)


def test_infinite_logits_are_written_finite(file):
    logits = np.array([np.inf, -np.inf, 30], np.float32)
    write_ply(file, replace(random_splats(3), opacity_logits=logits))
    assert read_ply(file).opacity_logits.tolist() == [20, -20, 30]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "not a whole PLY"),
        (lambda data: data[:100], "not a whole PLY"),
        (lambda data: b"", "not a PLY file"),
        (lambda data: b"\xff\xd8\xff\xe0" + data, "not a PLY file"),
        (lambda data: data.replace(b"vertex 5", b"vertex 5000000000000"), "not a whole PLY"),
        (lambda data: data.replace(b"vertex 5", b"point 5"), "mesh or a plain point cloud"),
        (lambda data: data.replace(b"rot_3", b"other"), "lacks the properties rot_3"),
        (lambda data: data.replace(b"f_rest_44", b"other"), "44 f_rest"),
        (lambda data: data.replace(b"element", b"comment blender_gs_origin 1 2\nelement", 1), "origin"),
    ],
)
def test_damaged_files_are_refused(file, damage, message):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError, match=message):
        read_ply(file)


def test_point_clouds_round_trip_and_are_not_splats(file):
    points, colors = random_splats(2).positions, np.array([[0, 1, 2], [253, 254, 255]], np.uint8)
    write_point_cloud(file, points, colors)
    np.testing.assert_equal(read_point_cloud(file), (points, colors))
    with pytest.raises(UserError, match="plain point cloud"):
        read_ply(file)
    rows = repack_fields(PlyData.read(file, mmap=False)["vertex"].data[["x", "y", "z"]])
    PlyData([PlyElement.describe(rows, "vertex")]).write(file)
    assert (read_point_cloud(file)[1] == 128).all()


def test_a_failed_write_leaves_the_old_file(file):
    def fill_the_disk():
        with replacing(file) as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(UserError, match="No space left"):
        fill_the_disk()
    assert list(file.parent.iterdir()) == [file]
    assert_same(read_ply(file), random_splats(5))


def test_the_reference_trainers_file_is_rewritten_byte_for_byte(shared_data, file):
    original = shared_data / "splats/train_1000/train-1000.ply"
    write_ply(file, read_ply(original))
    assert file.read_bytes() == original.read_bytes()

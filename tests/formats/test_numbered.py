from pathlib import Path

import pytest

from blender_gs.core.errors import UserError
from blender_gs.formats.numbered import file_for_each_frame, numbered, sequence_of


@pytest.mark.parametrize(
    ("names", "others", "played"),
    [
        ("a9.ply a10.ply A11.PLY", "a12.spz b1.ply a.ply", "a9.ply a10.ply A11.PLY"),
        ("t2_01_v3.sog t2_02_v3.sog t2_03_v3.sog", "t2_01_v4.sog", "t2_01_v3.sog t2_02_v3.sog t2_03_v3.sog"),
        ("1.ply 2.ply 4.ply", "", "1.ply 2.ply 2.ply 4.ply"),
        ("(+)1000.ply (+)2000.ply", "", "(+)1000.ply (+)2000.ply"),
    ],
)
def test_any_file_gives_the_sequence(tmp_path, names, others, played):
    for name in f"{names} {others}".split():
        (tmp_path / name).touch()
    for name in names.split():
        assert file_for_each_frame(sequence_of(tmp_path / name)) == played.split()


@pytest.mark.parametrize(("names", "message"), [("a1.ply", "not one of several"), ("a1.ply a01.ply", "both")])
def test_what_is_no_sequence_is_refused(tmp_path, names, message):
    for name in names.split():
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=message):
        sequence_of(tmp_path / "a1.ply")


def test_the_number_goes_before_the_whole_ending():
    names = ("a.compressed.ply", "a_.spz", "a#_##_b.sog")
    assert [numbered(Path(name), 7).name for name in names] == [
        "a_0007.compressed.ply",
        "a_0007.spz",
        "a#_07_b.sog",
    ]

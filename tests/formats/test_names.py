"""Files that name other files, after a copy has changed their spelling."""

import base64
import json
import sys
import unicodedata
import zipfile
from urllib.parse import quote

import numpy as np
import pytest

from blender_gs.core.errors import UserError
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import scene


def respelt(name):
    return unicodedata.normalize("NFD", name).upper()


@pytest.mark.parametrize("prefix", ["", "café "])
def test_a_sog_in_another_case_and_form(tmp_path, prefix):
    (folder := tmp_path / "unzipped/scan").mkdir(parents=True)
    write_splats(folder / f"{prefix}meta.json", scene())
    wanted = read_splats(folder / f"{prefix}meta.json").sh
    (tmp_path / "unzipped/__MACOSX").mkdir()
    with zipfile.ZipFile(tmp_path / "a.sog", "w") as archive:
        for file in list(folder.iterdir()):
            archive.write(file, respelt(file.name.replace(f"{prefix}meta", "meta")))
            file.rename(folder / respelt(file.name))
    chosen = folder / respelt(f"{prefix}meta.json") if prefix else tmp_path / "unzipped"
    assert np.array_equal(read_splats(chosen).sh, wanted)
    assert np.array_equal(read_splats(tmp_path / "a.sog").sh, wanted)


def test_a_gltf_finds_its_buffer_in_any_spelling_and_only_as_a_file(tmp_path):
    write_splats(file := tmp_path / "a.gltf", splats := scene())
    document = json.loads(file.read_text())
    (buffer,) = document["buffers"]
    (tmp_path / respelt("mon café.bin")).write_bytes(base64.b64decode(buffer["uri"].partition(",")[2]))

    def read(uri):
        buffer["uri"] = uri
        file.write_text(json.dumps(document), encoding="utf-8-sig")
        return read_splats(file)

    assert np.array_equal(read(quote("mon café.bin")).sh, splats.sh)
    for uri in ((tmp_path / respelt("mon café.bin")).as_uri(), "%2E%2E/a.bin", r"..\a.bin"):
        with pytest.raises(UserError, match="outside its folder"):
            read(uri)
    with pytest.raises(UserError, match="not a plain file"):
        read(".")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_loose_sog_is_not_written_through_a_link(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "quats.webp").symlink_to("notes")
    with pytest.raises(UserError, match="is a link"):
        write_splats(tmp_path / "meta.json", scene())
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("name", ["a.ply", "a.compressed.ply", "a.splat", "a.glb", "a.sog", "a.spz"])
def test_a_file_can_be_written_over_itself(tmp_path, name):
    """Windows replaces no file that is still mapped."""
    write_splats(file := tmp_path / f"мой 庭 {name}", scene())
    write_splats(file, read_splats(file).take(slice(7)))
    assert len(read_splats(file)) == 7

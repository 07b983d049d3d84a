"""A capture from anyone opens no other program or file, and reads alike however it was saved."""

import json
import os
import sys
import unicodedata

import numpy as np
import pytest
from PIL import Image

from benchmarks.portable import write_transforms
from blender_gs.capture import point_rows
from blender_gs.capture.reader import read_capture
from blender_gs.capture.sfm.sources import gather
from blender_gs.capture.sfm.video import frame_count
from blender_gs.cli.console import main
from blender_gs.core.errors import UserError
from blender_gs.formats.cameras_json import read_cameras, write_cameras
from blender_gs.formats.splat_files import write_splats
from tests.capture.walk import write_clip
from tests.synthetic import random_splats, ring_of_cameras, write_colmap_text, write_photo

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")


def decomposed(name):
    return unicodedata.normalize("NFD", name)


def facts(capture):
    views = [(view.name, Image.open(view.photo).getpixel((0, 0)), view.camera.fx) for view in capture.views]
    return views, capture.test_names, capture.points.tolist(), capture.notes


def write_project(folder, spelling=str):
    # Decomposed, the first would come before the others, and be the test photo.
    cameras = dict(zip(["été 1.png", "f 庭.png", "й.png"], ring_of_cameras(3).values(), strict=True))
    spelt = {spelling(name): camera for name, camera in cameras.items()}
    write_colmap_text(folder / "sparse/0", spelt, [[0, 0, 1], [1, 0, 0]], [[1, 2, 3], [4, 5, 6]])
    for index, name in enumerate(spelt):
        write_photo(folder / "images" / name, np.full((48, 64), index, np.uint8))
    return folder


def as_notepad_saves(path):
    text = path.read_text(encoding="utf-8").replace("\n", " \r\n\r\n")
    path.write_bytes(text.encode("utf-8-sig"))


def test_a_project_from_a_mac_that_was_edited_on_windows(tmp_path):
    wanted = facts(read_capture(write_project(tmp_path / "clean")))
    folder = write_project(tmp_path / decomposed("мой café"), decomposed)
    for file in (folder / "sparse/0").iterdir():
        as_notepad_saves(file)
    for path in sorted(folder.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.upper()))
    assert facts(read_capture(folder)) == wanted
    assert wanted[1] == {"f 庭.png"}


def test_transforms_and_cameras_that_were_edited_on_windows(tmp_path):
    write_transforms(read_capture(write_project(tmp_path / "clean")), folder := tmp_path / "copy")
    wanted, file = facts(read_capture(folder)), folder / "transforms.json"
    text = json.dumps(json.loads(file.read_text()), indent=1, ensure_ascii=False)
    file.write_text(decomposed(text).replace("images/", r".\\Images\\"), encoding="utf-8")
    as_notepad_saves(file)
    assert facts(read_capture(folder)) == wanted
    write_cameras(file, {decomposed("é"): ring_of_cameras(1)["photo_00.png"]})
    as_notepad_saves(file)
    assert list(read_cameras(file)) == ["é"]


def test_a_large_text_model_is_parsed_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(point_rows, "PART_BYTES", 400)
    points, colors = np.random.default_rng(0).normal(size=(9, 3)), np.arange(27).reshape(9, 3)
    write_colmap_text(folder := tmp_path / "мой сад", ring_of_cameras(2), points, colors)
    as_notepad_saves(file := folder / "points3D.txt")
    assert len(list(point_rows.parts(file))) == 2
    capture = read_capture(folder)
    assert (capture.points.tolist(), capture.colors.tolist()) == (
        np.float32(points).tolist(),
        colors.tolist(),
    )
    file.write_bytes(file.read_bytes() + b"10 1,5 0 0 0 0 0\n")
    with pytest.raises(UserError, match="line 19: expected POINT3D_ID"):
        read_capture(folder)


def test_photos_are_taken_in_the_order_of_their_numbers(tmp_path):
    for name in ("b 10.jpg", "B 9.jpg", decomposed("é.jpg"), "a.jpg"):
        (tmp_path / name).touch()
    assert list(gather([tmp_path]).photos) == ["a.jpg", "B 9.jpg", "b 10.jpg", "é.jpg"]


def test_postscript_that_is_named_as_a_photo_is_not_opened(project):
    Image.new("RGB", (64, 48)).save(project / "images/photo_00.png", "EPS")
    with pytest.raises(UserError, match="damaged, or no image"):
        read_capture(project)


def test_a_playlist_that_is_named_as_a_video_is_not_followed(tmp_path):
    write_clip(tmp_path / "private.mp4", np.zeros((3, 32, 32, 3), np.uint8))
    (tmp_path / "clip.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    assert frame_count(tmp_path / "private.mp4") == 3
    with pytest.raises(UserError, match="Cannot read the video"):
        frame_count(tmp_path / "clip.mp4")


@posix_only
def test_a_pipe_or_a_broken_link_is_a_missing_photo(project):
    for name, make in (("photo_01.png", os.mkfifo), ("photo_02.png", lambda path: path.symlink_to("gone"))):
        (project / "images" / name).unlink()
        make(project / "images" / name)
    assert read_capture(project).notes == ("2 of 9 photos were not found: photo_01.png, photo_02.png",)
    assert len(gather([project]).photos) == 7


@pytest.mark.parametrize("kind", ["COLMAP", "transforms.json", "cameras.json"])
def test_no_image_name_leads_out_of_the_output_folder(tmp_path, kind):
    project, out, splats = tmp_path / "a/project", tmp_path / "b/out", tmp_path / "a.ply"
    names = ["../../up.png", (tmp_path / "a/whole.png").as_posix(), r"..\..\back.png", "aux.png"]
    (project / "images").mkdir(parents=True)
    write_splats(splats, random_splats(5))
    for name in ("up", "whole", "back"):
        write_photo(tmp_path / f"a/{name}.png", np.zeros((48, 64, 3), np.uint8))
    cameras, commands = dict(zip(names, ring_of_cameras(4).values(), strict=True)), []
    if kind == "cameras.json":
        write_cameras(project / kind, cameras | {"C:\\a\ud800": cameras["aux.png"]})
        commands.append(["render", splats, "--cameras", project / kind])
    for index, name in enumerate(names[:3] if kind != "cameras.json" else ()):
        place = project if kind == "COLMAP" else project / "images"
        if kind == "COLMAP":
            write_colmap_text(project / f"sparse/{index}", {name: cameras[name]}, [], [])
            commands.append(["eval", splats, project / f"sparse/{index}"])
        else:
            frame = {"file_path": name, "transform_matrix": np.eye(4).tolist(), "fl_x": 50}
            (place / f"transforms{index}.json").write_text(json.dumps({"frames": [frame]}))
            commands.append(["eval", splats, place / f"transforms{index}.json"])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert not any(main([*map(str, command), "-o", str(out)]) for command in commands)
    outside = (path for path in tmp_path.rglob("*") if path.is_file() and not path.is_relative_to(out))
    assert {path: path.read_bytes() for path in outside} == before
    written = {path.name for path in out.rglob("*.png")}
    assert written - {"aux_.png", "a_.png"} == {"up.png", "whole.png", "back.png"}


@posix_only
def test_a_link_in_the_output_folder_is_not_written_through(tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/left").symlink_to(tmp_path)
    write_splats(tmp_path / "a.ply", random_splats(5))
    write_cameras(tmp_path / "c.json", {"left/a": ring_of_cameras(1)["photo_00.png"]})
    assert main(["render", f"{tmp_path}/a.ply", f"--cameras={tmp_path}/c.json", f"-o{tmp_path}/out"]) == 1
    assert "through a link" in capsys.readouterr().err
    assert not (tmp_path / "a.png").exists()

"""Projects as COLMAP's scripts and other programs lay them out, and what is no project."""

import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest

from blender_gs.capture.capture import scene_extent
from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError
from blender_gs.formats.ply import write_point_cloud
from tests.capture.conftest import COLORS, POINTS
from tests.capture.test_colmap import assert_is_the_project
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo


def move(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


@pytest.mark.parametrize("chosen", ["images", "images/photo_03.png", "database.db", ".."])
def test_a_project_is_found_from_its_photos_and_from_outside(project, chosen):
    (project / "database.db").touch()
    assert_is_the_project(read_capture(project / chosen))


@pytest.mark.parametrize("model", ["colmap/sparse/0", "distorted/sparse/1", "sparse/text", "colmap_text"])
@pytest.mark.parametrize("photos", ["input", "images/day 1", "Fotos"])
def test_other_places_for_the_model_and_the_photos(project, model, photos):
    move(project / "sparse/0", project / model)
    move(project / "images", project / "aside")
    move(project / "aside", project / photos)
    for chosen in (project, project / model / "cameras.txt"):
        capture = read_capture(chosen)
        assert_is_the_project(capture)
        assert_is_the_project(read_capture(capture.model))


def test_photos_beside_the_text_files(project):
    for file in [*(project / "images").iterdir(), *(project / "sparse/0").iterdir()]:
        move(file, project.parent / "export" / file.name)
    assert_is_the_project(read_capture(project.parent / "export/images.txt"))


@pytest.mark.parametrize("prefix", ["images/", "C:\\Users\\Zoë\\scan\\", "/home/elsewhere/", "./"])
def test_names_with_folders_of_another_machine(project, prefix):
    file = project / "sparse/0/images.txt"
    file.write_text(file.read_text().replace("photo_", f"{prefix}photo_"), encoding="utf-8")
    assert [view.photo for view in read_capture(project).views] == sorted((project / "images").iterdir())


def test_a_missing_photo_is_not_replaced_by_its_namesake(tmp_path):
    cameras = dict(zip(["left/1.png", "right/1.png"], ring_of_cameras(2).values(), strict=True))
    write_colmap_text(tmp_path / "sparse", cameras, [], [])
    write_photo(tmp_path / "images/right/1.png", np.zeros((48, 64, 3), np.uint8))
    write_photo(tmp_path / "masks/left/1.png", np.zeros((48, 64), np.uint8))
    left, right = read_capture(tmp_path).views
    assert (left.photo, right.photo, right.mask) == (None, tmp_path / "images/right/1.png", None)


def test_photos_elsewhere(project, tmp_path):
    move(project / "images", tmp_path / "far/away")
    assert_is_the_project(read_capture(project, tmp_path / "far"))
    with pytest.raises(UserError, match="nowhere does not exist"):
        read_capture(project, tmp_path / "nowhere")


@pytest.mark.parametrize(("size", "lens"), [((640, 480), None), ((632, 474), "SIMPLE_RADIAL")])
def test_of_a_distorted_and_an_undistorted_model_the_one_that_fits(tmp_path, size, lens):
    """Both have the same shape, so only the size tells them apart."""
    write_colmap_text(tmp_path / "sparse", ring_of_cameras(2, 640, 480), [], [])
    distorted = "SIMPLE_RADIAL 632 474 700 316 237 0.02"
    write_colmap_text(tmp_path / "distorted/sparse/0", ring_of_cameras(2), [], [], distorted)
    for name in ring_of_cameras(2):
        write_photo(tmp_path / "images" / name, np.zeros(size[::-1], np.uint8))
    capture = read_capture(tmp_path)
    assert (capture.views[0].lens and capture.views[0].lens.model) == lens
    assert "fits the photos" in capture.notes[0]


def test_a_chosen_distorted_model_gets_the_original_photos(tmp_path):
    write_colmap_text(
        tmp_path / "distorted/sparse/0", ring_of_cameras(1), [], [], "SIMPLE_RADIAL 632 474 700 316 237 0.1"
    )
    write_photo(tmp_path / "images/photo_00.png", np.zeros((480, 640), np.uint8))
    write_photo(tmp_path / "input/photo_00.png", np.zeros((474, 632), np.uint8))
    assert read_capture(tmp_path / "distorted/sparse/0").views[0].photo.parent.name == "input"


def test_a_chosen_model_is_read_and_the_larger_one_named(project):
    write_colmap_text(project / "sparse/1", ring_of_cameras(2), [], [])
    capture = read_capture(project / "sparse/1/images.txt")
    assert len(capture.views) == 2
    assert f"{project / 'sparse/0'} has 9" in capture.notes[0]


def test_points_in_a_ply_alone(project):
    (project / "sparse/0/points3D.txt").write_text("")
    write_point_cloud(project / "sparse/0/points3D.ply", np.float32(POINTS), np.uint8(COLORS))
    assert_is_the_project(read_capture(project))


def test_strays_do_not_set_the_scale(tmp_path):
    cameras, away = ring_of_cameras(12), np.eye(4)
    away[:3, 3] = 3e4
    cameras["photo_05.png"] = replace(cameras["photo_05.png"], world_to_camera=away)
    points = [*POINTS, *POINTS, [1e12, 0, 0], ["nan", 0, 0], [300, 0, 0]]
    write_colmap_text(tmp_path, cameras, points, [COLORS[0]] * 7)
    capture = read_capture(tmp_path)
    assert (len(capture.views), len(capture.points), capture.origin.any()) == (12, 5, False)
    assert 4 < scene_extent(capture.views, capture.points) < 5.5


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("cameras.xml", "cameras.xml is not read.*Metashape.*Export Cameras"),
        ("poses.CSV", "poses.CSV is not read.*RealityScan.*Registration"),
        ("a.jpg", "no camera poses.*reconstruct"),
        ("sparse/0/images.bin", "lacks cameras.bin"),
        ("scan.zip", "unpack"),
    ],
)
def test_what_is_no_capture_is_explained(tmp_path, file, message):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()
    for chosen in (tmp_path, tmp_path / file):
        with pytest.raises(UserError, match=message):
            read_capture(chosen)


def test_a_folder_of_captures_lists_them(project):
    shutil.copytree(project, project.parent / "second")
    with pytest.raises(UserError, match="Choose one of those in it: project, second"):
        read_capture(project.parent)


@pytest.mark.parametrize(("length", "cause"), [(0, "empty"), (6, "damaged"), (-20, "cut short")])
def test_a_damaged_photo_is_named_before_any_is_decoded(project, length, cause):
    photo = project / "images/photo_07.png"
    photo.write_bytes(photo.read_bytes()[:length])
    with pytest.raises(UserError, match=rf"photo_07\.png: it is {cause}.*Copy it again"):
        read_capture(project)


@pytest.mark.parametrize("form", ["binary", "text"])
def test_a_model_cut_or_changed_anywhere_is_read_or_explained(tmp_path, form):
    model = pycolmap.synthesize_dataset(
        pycolmap.SyntheticDatasetOptions(num_frames_per_rig=2, num_points3D=9)
    )
    getattr(model, f"write_{form}")(tmp_path)
    random = np.random.default_rng(0)
    for file in (path for path in tmp_path.iterdir() if path.stem in {"cameras", "images", "points3D"}):
        whole = file.read_bytes()
        for at in random.integers(len(whole), size=25):
            for content in (whole[:at], whole[:at] + random.bytes(2) + whole[at + 2 :]):
                file.write_bytes(content)
                try:
                    capture = read_capture(tmp_path)
                except UserError as error:
                    assert str(tmp_path) in str(error)  # noqa: PT017
                else:
                    assert np.isfinite(capture.points).all()
                    assert form == "text" or len(content) == len(whole)
        file.write_bytes(whole)


def test_a_text_file_cut_within_a_line_is_refused(tmp_path):
    pycolmap.synthesize_dataset(pycolmap.SyntheticDatasetOptions()).write_text(tmp_path)
    lines = (tmp_path / "points3D.txt").read_text().splitlines(keepends=True)
    (tmp_path / "points3D.txt").write_text("".join(lines[:13]))
    assert any("10 of the 100 points" in note for note in read_capture(tmp_path).notes)
    (tmp_path / "points3D.txt").write_text("".join(lines[:13])[:-3])
    with pytest.raises(UserError, match=r"points3D\.txt is cut short"):
        read_capture(tmp_path)


def test_a_numbered_project_keeps_apart_from_its_neighbours(project):
    project.rename(project.parent / "1")
    write_colmap_text(project.parent / "2/sparse/0", ring_of_cameras(2), [], [])
    capture = read_capture(project.parent / "2")
    assert (capture.path.name, len(capture.views)) == ("2", 2)

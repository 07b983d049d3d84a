import ast
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.portable import write_transforms
from blender_gs.capture.frame_files import frame_paths
from blender_gs.capture.reader import read_capture
from blender_gs.cli.console import main
from blender_gs.formats.ply import read_ply, read_point_cloud
from blender_gs.training.scoring.metrics import psnr
from tests.training.room import room_capture


def blender_gs(*arguments):
    return main([str(argument) for argument in arguments])


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def result_of(capsys):
    def run(*arguments):
        assert blender_gs(*arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def error_of(capsys):
    def run(*arguments):
        assert blender_gs(*arguments) == 1
        output, errors = capsys.readouterr()
        assert not output
        assert errors.count("Error") == 1
        return errors.splitlines()[-1]

    return run


@pytest.fixture(scope="module")
def run(rendered_capture, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "it's a run"
    options = ("--preset", "paper", "--steps", 300, "--warmup-steps", 0, "--eval")
    assert blender_gs("train", rendered_capture, "-o", folder, *options) == 0
    return folder


@pytest.fixture
def ply(run):
    return run / "point_cloud/iteration_300/point_cloud.ply"


def test_the_run_folder(run, ply, rendered_capture):
    expected = {"cameras.json", "cfg_args", "input.ply", "metrics.json", ply.relative_to(run).as_posix()}
    assert files_in(run).keys() == expected | {"run_settings.json", "curves.csv", "curves.png"}
    metrics = json.loads((run / "metrics.json").read_text())
    assert (metrics["format_version"], metrics["steps"], metrics["splats"]) == (1, 300, len(read_ply(ply)))
    assert 0 < metrics["loop_seconds"] < metrics["total_seconds"]
    assert metrics["psnr"] > 16.5  # untrained, 15
    assert list(metrics["per_view"]) == ["photo_00.png", "photo_08.png"]
    assert len(read_point_cloud(run / "input.ply")[0]) == 50
    call = ast.parse((run / "cfg_args").read_bytes(), mode="eval").body
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    assert call.func.id == "Namespace"
    assert (
        arguments.items() >= {"source_path": str(rendered_capture), "images": "images", "eval": True}.items()
    )


def test_eval_and_render_agree_with_the_runs_scores(run, ply, rendered_capture, tmp_path, result_of):
    metrics = json.loads((run / "metrics.json").read_text())
    assert result_of("eval", ply, rendered_capture)["psnr"] == pytest.approx(metrics["psnr"], abs=0.01)
    assert result_of("render", ply, "--cameras", run / "cameras.json", "-o", tmp_path)["images"] == 16
    render, photo = (
        np.asarray(Image.open(f / "photo_08.png")) / 255 for f in (tmp_path, rendered_capture / "images")
    )
    assert psnr(render, photo) == pytest.approx(metrics["per_view"]["photo_08.png"]["psnr"], abs=0.01)


def test_eval_lists_each_photo_and_puts_it_beside_its_render(run, rendered_capture, tmp_path, capsys):
    assert blender_gs("eval", run, rendered_capture, "-o", tmp_path) == 0
    per_view = json.loads((run / "metrics.json").read_text())["per_view"]
    for line, (name, scores) in zip(capsys.readouterr().out.splitlines(), per_view.items(), strict=False):
        assert line == f"{name}  PSNR {scores['psnr']:.2f} dB, SSIM {scores['ssim']:.4f}"
        photo, render, _ = np.hsplit(np.asarray(Image.open(tmp_path / name))[:48], 3)
        np.testing.assert_array_equal(photo, Image.open(rendered_capture / "images" / name))
        assert psnr(render / 255, photo / 255) == pytest.approx(scores["psnr"], abs=1e-3)
    assert files_in(tmp_path).keys() == per_view.keys()


def test_options_reach_the_run_and_stay_for_a_resume(rendered_capture, tmp_path, result_of, monkeypatch):
    shutil.copytree(rendered_capture, tmp_path / "capture")
    (tmp_path / "capture/images").rename(tmp_path / "elsewhere")
    monkeypatch.chdir(tmp_path)
    options = ["--images", "elsewhere", "--preset", "Paper", "--background", "white", "--sh-degree", 1]
    options += ["--save-at", "2,", 6, "--test-at", "3;7", "--box", -1, -1, -1, 1, 1, 1, "--budget", 40]
    result_of("train", "capture", "-o", "run", "--steps", 4, *options)
    monkeypatch.chdir(tmp_path / "run")
    result = result_of("train", "../capture", "-o", ".", "--resume", "--steps", 8)
    assert (result["background"], list(result["tests"])) == ([1, 1, 1], ["3", "4", "7", "8"])
    models = {path.parent.name: read_ply(path) for path in tmp_path.glob("run/point_cloud/*/*")}
    assert models.keys() == {f"iteration_{step}" for step in (2, 4, 6, 8)}
    assert all(model.sh_degree == 1 and len(model) <= 40 for model in models.values())


def test_test_photos_never_touch_training(rendered_capture, tmp_path, result_of):
    shutil.copytree(rendered_capture, tmp_path / "changed")
    Image.new("RGB", (64, 48), "red").save(tmp_path / "changed/images/photo_08.png")
    first, second = (
        result_of(
            "train", capture, "-o", tmp_path / f"run{index}", "--steps", 20, "--eval", "--device", "cpu"
        )
        for index, capture in enumerate((rendered_capture, tmp_path / "changed"))
    )
    assert files_in(tmp_path / "run0/point_cloud") == files_in(tmp_path / "run1/point_cloud")
    assert second["psnr"] < first["psnr"]


def test_backgrounds_and_rendering_again(run, ply, tmp_path, result_of):
    for text, corner in (("White", (255, 255, 255)), ("#ff0000", (255, 0, 0)), ("0, 0.2, 1", (0, 51, 255))):
        result_of("render", ply, "--cameras", run / "cameras.json", "-o", tmp_path, "--background", text)
        assert Image.open(tmp_path / "photo_00.png").getpixel((0, 0)) == pytest.approx(corner, abs=8)


def test_render_does_not_replace_photos(run, ply, rendered_capture, tmp_path, error_of):
    photos = shutil.copytree(rendered_capture / "images", tmp_path / "images")
    assert "not an earlier render" in error_of("render", ply, "--cameras", run / "cameras.json", "-o", photos)
    assert files_in(photos) == files_in(rendered_capture / "images")


def test_frames_stay_in_their_folder_and_apart(tmp_path):
    names = ["a.JPG", "A.png", "../../up.jpg", "/root/x", "C:\\photos\\y.jpg", "v1.2", ".."]
    files = [path.relative_to(tmp_path).as_posix() for path in frame_paths(tmp_path, names).values()]
    assert files == ["a.png", "A_1.png", "up.png", "root/x.png", "C_/photos/y.png", "v1.2.png", "6.png"]


def test_a_run_is_replaced_only_when_asked(run, rendered_capture, tmp_path, error_of, result_of):
    copy = shutil.copytree(run, tmp_path / "run")
    assert "already holds a run" in error_of("train", rendered_capture, "-o", copy, "--steps", 2)
    assert files_in(copy) == files_in(run)
    (copy / "notes.txt").write_text("mine")
    result_of("train", rendered_capture, "-o", copy, "--steps", 2, "--overwrite")
    assert [path.name for path in (copy / "point_cloud").iterdir()] == ["iteration_2"]
    assert (copy / "notes.txt").read_text() == "mine"


def test_the_vignette_travels_from_training_to_eval_and_render(tmp_path, result_of):
    capture, run = tmp_path / "capture", tmp_path / "run"
    write_transforms(room_capture(tmp_path, vignette=0.7), capture)
    trained = result_of("train", capture, "-o", run, "--steps", 60, "--eval")
    assert (trained["steps"], trained["vignette"]) == (60, pytest.approx(0.7, rel=0.15))
    assert result_of("eval", trained["ply"], capture)["per_view"] == trained["per_view"]
    for score, options in (("psnr", []), ("psnr_without_vignette", ["--no-vignette"])):
        result_of("render", trained["ply"], "--cameras", run / "cameras.json", "-o", run, *options)
        render, photo = (np.asarray(Image.open(folder / "08.png")) / 255 for folder in (run, tmp_path))
        assert psnr(render, photo) == pytest.approx(trained["per_view"]["08.png"][score], abs=0.01)


def test_eval_says_when_the_run_has_seen_the_test_photos(ply, rendered_capture, tmp_path, capsys, result_of):
    seen = result_of("train", rendered_capture, "-o", tmp_path, "--preset", "paper", "--steps", 1)["ply"]
    for splats, is_noted in ((seen, True), (ply, False)):
        assert blender_gs("eval", splats, rendered_capture) == 0
        assert ("without --eval" in capsys.readouterr().err) == is_noted


def test_a_failed_training_loses_nothing_and_blocks_nothing(run, rendered_capture, tmp_path, error_of):
    photo = shutil.copytree(rendered_capture, tmp_path / "capture") / "images/photo_03.png"
    photo.write_bytes(photo.read_bytes()[:200])
    copy = shutil.copytree(run, tmp_path / "old")
    assert "photo_03.png" in error_of("train", tmp_path / "capture", "-o", copy, "--overwrite")
    assert files_in(copy) == files_in(run)
    assert "photo_03.png" in error_of("train", tmp_path / "capture", "-o", tmp_path / "new")
    assert not files_in(tmp_path / "new")


def test_info(ply, rendered_capture, result_of):
    assert result_of("info", ply).items() >= {"splats": 50, "sh_degree": 3}.items()
    assert result_of("info", rendered_capture).items() >= {"images": 16, "points": 50}.items()


def test_doctor(result_of):
    result = result_of("doctor")
    assert result["can_train"]
    assert {backend["name"]: backend["ok"] for backend in result["backends"]}["cpu"]
    assert all(backend["detail"] for backend in result["backends"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent", "-o", "run"], "absent does not exist"),
        (["train", ".", "-o", "run", "--steps", "0"], "steps is 0"),
        (["train", ".", "-o", "run", "--width", "-5"], "at least 16"),
        (["train", ".", "-o", "run", "--preset", "fast"], "paper"),
        (["train", ".", "-o", "run", "--refine"], "--start"),
        (["train", ".", "-o", "run", "--save-at", "7,000"], "thousands"),
        (["train", ".", "-o", "run", "--box", "0", "0", "0", "1", "1"], "two opposite corners"),
        (["info", "absent.ply"], "Cannot read absent.ply"),
        (["render", "a.ply", "--cameras", "b", "-o", "c", "--background", "255,0,0"], "from 0 to 1"),
        ([], "COMMAND"),
    ],
)
def test_errors_are_one_message(arguments, message, error_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in error_of(*arguments)
    assert not list(tmp_path.iterdir())


def test_eval_scores_over_the_runs_background(rendered_capture, tmp_path, result_of, error_of):
    trained = result_of(
        "train", rendered_capture, "-o", tmp_path, "--steps", 1, "--eval", "--background", "red"
    )
    assert result_of("eval", tmp_path, rendered_capture)["psnr"] == trained["psnr"]
    assert result_of("eval", tmp_path, rendered_capture, "--background", "black")["psnr"] > trained["psnr"]
    assert result_of("info", tmp_path)["splats"] == trained["splats"]
    assert result_of("convert", tmp_path, tmp_path / "a.spz")["splats"] == trained["splats"]
    assert result_of("render", tmp_path, "-o", tmp_path / "frames")["images"] == 16
    assert result_of("render", trained["ply"], "-o", tmp_path / "frames")["images"] == 16
    assert Image.open(tmp_path / "frames/photo_00.png").getpixel((0, 0))[0] > 128  # the run's white
    elsewhere = Path(trained["ply"]).rename(tmp_path / "moved.ply")
    assert "Give --cameras" in error_of("render", elsewhere, "-o", tmp_path / "frames")
    assert "a trained run" in error_of("eval", tmp_path, tmp_path)


def test_a_damaged_test_photo_is_found_before_training(rendered_capture, tmp_path, error_of):
    write_transforms(read_capture(rendered_capture), capture := tmp_path / "capture")
    content = json.loads((capture / "transforms.json").read_text())
    content["test_filenames"] = [f"photo_{index:02}.png" for index in range(6)]
    (capture / "transforms.json").write_text(json.dumps(content))
    whole = (photo := capture / "images/photo_00.png").read_bytes()
    photo.write_bytes(whole[:100] + bytes(300) + whole[400:])
    assert "photo_00.png" in error_of("train", capture, "-o", tmp_path / "run", "--steps", 1, "--eval")
    assert not files_in(tmp_path / "run")

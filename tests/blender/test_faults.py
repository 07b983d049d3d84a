"""What the user may do while a training runs, and what a stranger's file may hold."""

import json
import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest

from blender_gs.formats.ply import read_ply
from blender_gs.jobs import live
from blender_gs.operators import background
from blender_gs.scene import preferences
from blender_gs.scene.training import run_folders
from tests.blender.layouts import click, side_panel
from tests.blender.trainings import active, begin_training, finish_jobs, splats


def files_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def photo_folders():
    return {Path(image.filepath_from_user()).resolve().parent for image in bpy.data.images}


def undo_and_redo():
    bpy.ops.object.empty_add()
    bpy.ops.ed.undo_push()
    for step in (bpy.ops.ed.undo, bpy.ops.ed.redo, bpy.ops.ed.undo):
        step()


def rename():
    for obj in bpy.data.objects[:]:
        obj.name = f"other/{obj.name}"


def delete_the_splats():
    bpy.data.batch_remove(splats())


def delete_everything():
    bpy.data.batch_remove(bpy.data.objects)


def delete_the_scene():
    scene, bpy.context.window.scene = bpy.context.scene, bpy.data.scenes.new("Other")
    bpy.data.scenes.remove(scene)


@pytest.mark.parametrize(
    "meddle", [undo_and_redo, rename, delete_the_splats, delete_everything, delete_the_scene]
)
def test_the_result_arrives_in_its_place_whatever_was_done_meanwhile(root, commands, meddle, request):
    commands.stop_at = 2
    bpy.ops.gs.train()
    commands.stop_at, place = None, np.array(root.matrix_world)
    bpy.ops.ed.undo_push()
    request.getfixturevalue("interface")
    begin_training(commands, "continue_training")
    meddle()
    commands.pause_at = None
    finish_jobs()
    done, verdict = background.messages
    assert done.icon == "CHECKMARK"
    assert verdict.text.startswith("The result is poor")  # as it is after eight steps
    assert (splats(), active()["gs_step"], live.current) == ([active()], 8, None)
    bpy.context.view_layer.update()
    np.testing.assert_allclose(active().matrix_world, place, atol=1e-5)


def open_another_file(folder):
    bpy.ops.wm.open_mainfile(filepath=str(shutil.copy(folder / "scene.blend", folder / "other.blend")))


def start_a_new_file(_folder):
    bpy.ops.wm.read_homefile()


def disable_and_enable(_folder):
    bpy.ops.preferences.addon_disable(module="blender_gs")
    assert not background.jobs
    bpy.ops.preferences.addon_enable(module="blender_gs")


@pytest.mark.parametrize("leave", [open_another_file, start_a_new_file, disable_and_enable])
def test_a_training_that_is_left_saves_and_is_offered_again(root, commands, interface, leave, tmp_path):
    root.gs_training.steps = 12  # which the saved file knows nothing of
    begin_training(commands)
    leave(tmp_path)
    finish_jobs()
    (run,) = (tmp_path / "splat_runs").iterdir()
    assert (splats(), background.messages, live.current) == ([], [], None)
    assert len(read_ply(run / "point_cloud/iteration_3/point_cloud.ply"))

    commands.pause_at = None
    assert f"{run.name}, unfinished" in side_panel().text
    if leave is start_a_new_file:
        click("gs.open_run")
        finish_jobs()
        assert active()["gs_step"] == 3
    click("gs.continue_training")
    finish_jobs()
    assert [(obj["gs_run"], obj["gs_step"]) for obj in splats()] == [(str(run), 12)]
    assert run.name not in side_panel().text


def test_a_finished_run_is_offered_until_a_saved_file_has_it(root, interface):
    def is_offered():
        return bool(run_folders.unsaved())

    bpy.ops.gs.train()
    finish_jobs()
    assert not is_offered()
    bpy.ops.wm.revert_mainfile()
    assert is_offered()
    click("gs.open_run")
    finish_jobs()
    assert (active()["gs_step"], len(bpy.data.cameras)) == (8, 16)
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.read_homefile()
    assert not is_offered()


def test_continue_takes_up_a_run_that_got_ahead_of_the_saved_file(root, commands):
    commands.stop_at = 2
    bpy.ops.gs.train()
    bpy.ops.wm.save_mainfile()
    commands.stop_at = 5
    bpy.ops.gs.continue_training()
    bpy.ops.wm.revert_mainfile()
    commands.stop_at = None
    bpy.ops.gs.continue_training()
    assert [(Path(obj["gs_run"]).name[-3:], obj["gs_step"]) for obj in splats()] == [("001", 8)]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_project_keeps_its_capture_photos_and_run_in_another_place(
    unsaved_root, rendered_capture, commands, move, tmp_path
):
    old, new = tmp_path / "old", tmp_path / "new"
    bpy.ops.gs.relink_capture(filepath=str(shutil.copytree(rendered_capture, old / "capture")))
    bpy.ops.wm.save_as_mainfile(filepath=str(old / "scene.blend"))
    commands.stop_at = 2
    bpy.ops.gs.train()
    (old / "shots").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(old / "shots/scene.blend"))

    bpy.ops.wm.open_mainfile(filepath=str(shutil.copy(old / "shots/scene.blend", tmp_path)))
    assert active().parent.gs_capture.path == str(old / "capture"), "a file that moved alone"
    move(old, new)
    bpy.ops.wm.open_mainfile(
        filepath=str(new / "scene.blend")
    )  # of the first save, whose photos are absolute
    assert photo_folders() == {new / "capture/images"}
    bpy.ops.wm.open_mainfile(filepath=str(new / "shots/scene.blend"))
    assert photo_folders() == {new / "capture/images"}
    commands.stop_at = None
    bpy.ops.gs.continue_training()
    assert commands.options.capture.is_relative_to(new)
    assert [Path(obj["gs_run"]) for obj in splats()] == list((new / "splat_runs").iterdir())


def test_a_run_from_another_machine_opens_on_the_scenes_copy_of_its_capture(root, commands):
    commands.stop_at = 2
    bpy.ops.gs.train()
    settings = Path(active()["gs_run"], "run_settings.json")
    record = json.loads(settings.read_text()) | {"capture": "/farm/capture"}
    commands.stop_at = None
    bpy.ops.wm.revert_mainfile()

    settings.write_text(json.dumps(record | {"cameras": "those of another capture"}))
    with pytest.raises(RuntimeError, match="no longer at"):
        bpy.ops.gs.open_run(filepath=str(settings))
    settings.write_text(json.dumps(record))
    bpy.ops.gs.open_run(filepath=str(settings))
    bpy.ops.gs.continue_training()
    assert [(obj["gs_run"], obj["gs_step"]) for obj in splats()] == [(str(settings.parent), 8)]
    assert len(bpy.data.cameras) == 16


def test_train_clicked_twice_trains_once(root, commands, interface, tmp_path):
    begin_training(commands)
    for operator in (bpy.ops.gs.train, bpy.ops.gs.continue_training):
        with pytest.raises(RuntimeError, match="under way"):
            operator()
    assert "gs.train" not in side_panel().operators
    commands.pause_at = None
    finish_jobs()
    assert len(splats()) == len(list((tmp_path / "splat_runs").iterdir())) == 1


def test_a_new_training_leaves_every_earlier_run_as_it_was(root, commands, tmp_path):
    commands.stop_at = 2
    bpy.ops.gs.train()
    (tmp_path / "splat_runs" / f"{root.name}_002").write_text("a file in the way")
    before = files_in(tmp_path / "splat_runs")
    bpy.ops.wm.revert_mainfile()
    bpy.ops.gs.train()
    assert files_in(tmp_path / "splat_runs").items() > before.items()
    assert active()["gs_run"].endswith("_003")


@pytest.mark.parametrize("is_autosave", [False, True])
def test_a_run_never_goes_to_a_temporary_folder(unsaved_root, is_autosave):
    if is_autosave:
        bpy.ops.wm.save_as_mainfile(filepath=str(Path(bpy.app.tempdir, "quit.blend")))
    bpy.ops.gs.train(steps=1)
    assert Path(active()["gs_run"]).parent == preferences.user_folder() / "splat_runs"


@pytest.mark.parametrize("path", ["~nobody at all/capture", "/" + "x" * 300, "//", ""])
def test_the_panel_draws_whatever_paths_a_file_holds(root, path):
    bpy.ops.gs.train(steps=1)
    root.gs_capture.path = root.gs_capture.photos = root.gs_training.depths = active()["gs_run"] = path
    assert "gs.train" in side_panel(unfolded=True).operators
    with pytest.raises(RuntimeError) as refusal:
        bpy.ops.gs.evaluate()
    assert "Traceback" not in str(refusal.value)


def test_a_strangers_file_chooses_no_program_no_option_and_no_folder(root, commands, tmp_path, monkeypatch):
    (theirs := tmp_path / "precious").mkdir()
    (theirs / "checkpoint.npz").write_text("not a run")
    bpy.ops.gs.train(steps=1)
    root.name, active()["gs_run"] = "../../up", str(theirs)
    for owner in (root, root.gs_training, root.gs_capture, bpy.context.scene):
        for key in ("python", "wheels", "output", "start", "overwrite", "images"):
            owner[key] = str(theirs)
    root.gs_training.test_at = f"1 --output={theirs}"
    root.gs_capture.photos = "--overwrite"
    bpy.ops.wm.save_mainfile()

    before = files_in(tmp_path, preferences.user_folder())
    bpy.ops.wm.revert_mainfile()
    side_panel(unfolded=True)
    assert files_in(tmp_path, preferences.user_folder()) == before
    assert preferences.trainer_python() is None
    with pytest.raises(RuntimeError, match="test_at"):
        bpy.ops.gs.continue_training()
    root = active().parent
    root.gs_training.test_at = ""
    with pytest.raises(RuntimeError, match="--overwrite"):
        bpy.ops.gs.continue_training()
    assert (commands.options.images.name, commands.options.overwrite) == ("--overwrite", False)
    root.gs_capture.photos = ""
    bpy.ops.gs.continue_training(steps=1)
    run = Path(active()["gs_run"])
    assert (run.parent, json.loads((run / "metrics.json").read_text())["steps"]) == (
        tmp_path / "splat_runs",
        1,
    )
    assert files_in(theirs) == {theirs / "checkpoint.npz": b"not a run"}

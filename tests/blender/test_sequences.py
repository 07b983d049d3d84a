"""Numbered files as one object, and an animation as numbered files."""

import shutil
import time

import bpy
import numpy as np
import pytest

from blender_gs.formats.splat_files import read_splats, write_splats
from blender_gs.operators import background, export_sequence
from blender_gs.scene.modifiers.node_builder import settings_of
from blender_gs.scene.sequences import playback, read_ahead
from tests.blender.editing import add_splats, shown
from tests.blender.helpers import add_camera, assert_shows, blobs, import_splats, placed, read_png, render
from tests.formats.compare import assert_close

FRAMES = [blobs(seed, count=40 + 7 * (seed % 3), degree=seed % 4) for seed in range(8)]


@pytest.fixture
def dancer(scene, tmp_path):
    (folder := tmp_path / "project/мой танец").mkdir(parents=True)
    for number, splats in enumerate(FRAMES, 7):
        write_splats(folder / f"dance_{number}.ply", splats)
    bpy.ops.gs.import_sequence(filepath=str(folder / "dance_10.ply"))
    return bpy.context.object


def test_it_follows_the_timeline_and_holds_few_files(scene, dancer):
    assert (dancer.name, scene.frame_end, len(scene.objects)) == ("dance", 8, 1)
    for frame, index in ((3, 2), (4, 3), (1, 0), (-5, 0), (99, 7)):
        scene.frame_set(frame)
        assert_close(shown(dancer), FRAMES[index])
        assert len(playback._readers[dancer.data.session_uid]._pending) <= read_ahead.FILES_AHEAD
    settings = dancer.data.gs_sequence
    settings.frame_start, settings.speed, settings.use_loop = 77, 0.5, True
    assert_close(shown(dancer), FRAMES[3])
    playback.start_playing()
    scene.frame_set(100)
    assert_close(shown(dancer), FRAMES[3].with_sh_degree(0))
    playback.stop_playing(scene)
    assert_close(shown(dancer), FRAMES[3])
    assert not bpy.ops.gs.delete_selected.poll()


def test_playback_unpacks_a_file_once_unless_it_changes(scene, dancer, tmp_path, monkeypatch):
    def play():
        playback.start_playing()
        for frame in range(2, 9):
            scene.frame_set(frame)
            assert_close(shown(dancer), frames[frame - 1].with_sh_degree(0))

    frames, read = FRAMES.copy(), []
    play()
    monkeypatch.setattr(read_ahead, "read_splats", lambda path: read.append(path.name) or read_splats(path))
    frames[3] = blobs(99)
    write_splats(tmp_path / "project/мой танец/dance_10.ply", frames[3])
    play()
    playback.forget_files()
    assert read == ["dance_10.ply"]


def test_it_renders_from_a_moved_project_and_never_with_a_stale_frame(scene, dancer, tmp_path):
    add_camera()
    dancer.rotation_euler.z, scene.frame_end = 1, 3
    matrix = placed(None, dancer)[1]
    bpy.ops.gs.apply_transform()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "project/shot.blend"))
    shutil.move(tmp_path / "project", farm := tmp_path / "farm")
    bpy.ops.wm.open_mainfile(filepath=str(farm / "shot.blend"))
    scene = bpy.context.scene
    scene.gs_film.use_auto_supersampling, scene.gs_film.supersampling = False, 1
    bpy.ops.render.render(animation=True)
    for frame in (1, 2, 3):
        assert_shows(read_png(tmp_path / f"frame_{frame:04}.png"), scene, [(FRAMES[frame - 1], matrix)])
    (farm / "мой танец/dance_14.ply").unlink()
    scene.frame_current = 8
    with pytest.raises(RuntimeError, match="dance_14"):
        render(scene)


@pytest.mark.parametrize("is_clicked", [False, True])
def test_an_animation_is_exported_frame_by_frame(scene, tmp_path, monkeypatch, is_clicked):
    obj = import_splats(splats := blobs())
    bpy.ops.gs.add_reveal()
    factor, scene.frame_end = settings_of(obj.modifiers[0])["Factor"], 3
    for frame in (1, 2, 3):
        obj.location.x, factor.value = frame, frame > 1
        obj.keyframe_insert("location", frame=frame)
        factor.keyframe_insert("value", frame=frame)
    scene.frame_set(2)
    timers = []
    monkeypatch.setattr(background, "is_interactive", lambda _: is_clicked)
    monkeypatch.setattr(export_sequence.bpy.app.timers, "register", lambda timer, **_: timers.append(timer))
    bpy.ops.gs.export_splats(filepath=str(tmp_path / "out.glb"), animation=True)
    while timers := [timer for timer in timers if timer()]:
        time.sleep(0.001)
    assert scene.frame_current == 2
    assert read_splats(tmp_path / "out_0001.glb").opacity_logits.max() < -10
    for frame in (2, 3):
        positions = read_splats(tmp_path / f"out_{frame:04}.glb").positions
        assert np.allclose(positions, splats.positions + np.array([frame, 0, 0]), atol=1e-5)


def test_an_export_spares_the_files_that_it_plays(dancer, tmp_path):
    with pytest.raises(RuntimeError, match="would overwrite"):
        bpy.ops.gs.export_splats(filepath=str(tmp_path / "project/мой танец/dance_#.ply"), animation=True)


def test_splats_that_are_joined_to_it_outlast_the_frame(scene, dancer):
    add_splats(blobs(9, count=5)).select_set(True)
    dancer.select_set(True)
    bpy.context.view_layer.objects.active = dancer
    bpy.ops.object.join()
    scene.frame_set(2)
    assert len(shown(dancer)) == len(FRAMES[0]) + 5

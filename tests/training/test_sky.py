"""The dome for a sky or a backdrop."""

from dataclasses import replace

import numpy as np
import pytest

from blender_gs.capture.reader import read_capture
from blender_gs.formats.ply import read_ply
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.photos.backdrop import backdrop_color
from blender_gs.training.photos.photo_set import PhotoSet
from blender_gs.training.preparation.preparation import BACKDROP_NOTE, SKY_NOTE
from blender_gs.training.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from blender_gs.training.runs.run_folder import model_path, save_model
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.settings.presets import PRESETS
from tests.synthetic import write_photo, write_rendered_capture

from .devices import CPU
from .room import arc_of_cameras, camera_at, photograph, room_capture, trace


def trainer_of(capture, steps, preset="standard", **options):
    recipe = replace(PRESETS[preset].recipe.lasting(steps), max_splats=2000)
    return Trainer(capture, recipe, views=capture.split()[0], device="cpu", **options)


@pytest.mark.parametrize("color", [(1, 1, 1), (0.3, 0.5, 0.8)])
def test_a_plain_backdrop_does_not_become_fog(tmp_path, color):
    write_rendered_capture(tmp_path, offset=(40, 0, 0), background=color)
    capture = read_capture(tmp_path)
    trainer = trainer_of(capture, 200)
    trainer.run()
    assert BACKDROP_NOTE in trainer.notes
    assert len(trainer.splats()) <= 2000
    assert np.abs(trainer.splats().without_sky().positions - (40, 0, 0)).max() < 20
    assert evaluate(trainer.splats(), capture.split()[1], trainer.backend).psnr > 20
    for options in ({"background": color}, {"preset": "paper"}):
        assert np.abs(trainer_of(capture, 1, **options).splats().positions - (40, 0, 0)).max() < 10


def test_a_black_backdrop_gets_no_splats(rendered_capture):
    assert BACKDROP_NOTE not in trainer_of(read_capture(rendered_capture), 1).notes


@pytest.mark.parametrize("name", ["garden", "castle", "bear"])
def test_real_captures_have_no_plain_backdrop(shared_data, name):
    views = read_capture(shared_data / "captures" / name).photographed()
    views = views[:: len(views) // 6]
    assert backdrop_color(PhotoSet(views, 200, CPU)) is None


def is_open_air(camera):
    """The walls end a little above the ball, at one height, as they would under a ceiling. Up is -y."""
    return trace(camera)[1][..., 1] < -1.2


@pytest.fixture(scope="module")
def outdoors(tmp_path_factory):
    cameras = [camera.resized(96, 72) for camera in arc_of_cameras()]
    capture = room_capture(tmp_path_factory.mktemp("outdoors"), cameras, has_points=False)
    for view in capture.views:
        photo = photograph(view.camera)
        is_sky = is_open_air(view.camera)
        photo[is_sky] = (120, 170, 240) + np.linspace(-12, 12, 96)[np.nonzero(is_sky)[1], None]
        write_photo(view.photo, photo)
    trainer = trainer_of(capture, 250)
    trainer.run()
    return capture, trainer


def drawn(splats, camera):
    renderer = Renderer(CPU)
    return renderer.render([Instance(renderer.upload(splats))], camera)


def test_the_sky_is_a_whole_dome_with_nothing_before_it(outdoors):
    capture, trainer = outdoors
    splats, camera = trainer.splats(), capture.views[6].camera
    assert SKY_NOTE in trainer.notes
    is_sky, bare = is_open_air(camera), drawn(splats.without_sky(), camera)[..., 3]
    assert bare[is_sky].mean() < 0.1
    assert bare[~is_sky].mean() > 0.85
    zenith = drawn(splats, camera_at((0, -2, -3), 180, 70, size=(16, 12)))
    assert np.abs(zenith - (120 / 255, 170 / 255, 240 / 255, 1)).mean() < 0.08
    assert len(splats) <= 2000


def test_a_sky_outlasts_a_checkpoint_a_file_and_further_training(outdoors, tmp_path):
    capture, trainer = outdoors
    splats = trainer.splats()
    write_checkpoint(tmp_path / "saved", Checkpoint(trainer.saved(), [], 0))
    resumed = trainer_of(capture, 300, saved=read_checkpoint(tmp_path / "saved").trainer)
    np.testing.assert_equal(vars(resumed.splats()), vars(splats))
    np.testing.assert_equal(vars(resumed.priors.guides), vars(trainer.priors.guides))
    save_model(tmp_path, splats, 1)
    again = trainer_of(capture, 10, start=read_ply(model_path(tmp_path, 1))).splats()
    assert (len(again), again.sky.sum()) == (len(splats), splats.sky.sum())


def test_one_near_splat_of_the_sky_does_not_cost_further_training_the_rest(outdoors):
    """Averaging leaves one there if it became sky during the last steps."""
    capture, trainer = outdoors
    splats, dome = trainer.splats(), trainer.priors.dome
    splats.positions[splats.sky.argmax()] = np.add(dome.centre, (0, -0.4 * dome.radius, 0))
    assert trainer_of(capture, 10, start=splats).splats().sky.sum() == splats.sky.sum()


def test_further_training_gives_a_backdrop_no_ground(tmp_path):
    write_rendered_capture(tmp_path, background=(1, 1, 1))
    first = trainer_of(capture := read_capture(tmp_path), 1).splats()
    again = trainer_of(capture, 1, start=first).splats()
    assert again.sh[again.sky, 0].min() == pytest.approx(first.sh[first.sky, 0].min(), abs=0.05)

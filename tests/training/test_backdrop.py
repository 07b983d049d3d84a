from dataclasses import replace

import numpy as np
import pytest

from blender_gs.capture.reader import read_capture
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.photos.photo_set import PhotoSet
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.start import backdrop
from tests.synthetic import write_rendered_capture

from .devices import CPU


def trainer_of(capture, steps, preset="standard", **options):
    recipe = replace(PRESETS[preset].recipe.lasting(steps), max_splats=2000)
    return Trainer(capture, recipe, views=capture.split()[0], device="cpu", **options)


@pytest.mark.parametrize("color", [(1, 1, 1), (0.3, 0.5, 0.8)])
def test_a_plain_backdrop_does_not_become_fog(tmp_path, color):
    write_rendered_capture(tmp_path, offset=(40, 0, 0), background=color)
    capture = read_capture(tmp_path)
    trainer = trainer_of(capture, 120)
    trainer.run()
    assert backdrop.NOTE in trainer.notes
    assert trainer.splat_count <= 2000
    assert evaluate(trainer.splats(), capture.split()[1], trainer.backend).psnr > 20
    for options in ({"background": color}, {"preset": "paper"}):
        assert np.abs(trainer_of(capture, 1, **options).splats().positions - (40, 0, 0)).max() < 10


def test_a_black_backdrop_gets_no_splats(rendered_capture):
    assert backdrop.NOTE not in trainer_of(read_capture(rendered_capture), 1).notes


@pytest.mark.parametrize("name", ["garden", "castle", "bear", "lego"])
def test_real_captures_have_no_plain_backdrop(shared_data, name):
    views = read_capture(shared_data / "captures" / name).photographed()
    views = views[:: len(views) // 6]
    assert backdrop.backdrop_color(PhotoSet(views, 200, CPU)) is None

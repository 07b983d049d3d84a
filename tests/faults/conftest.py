import sys

import pytest

from blender_gs.training.runs.run import train_capture
from tests.synthetic import write_rendered_capture
from tests.training.test_runs import BUDGETED, model

from .processes import Process, checkpoint_often


@pytest.fixture(scope="session")
def rendered_capture(tmp_path_factory):
    """Over grey: black rims would cost each of the many trainings here a stereo pass."""
    folder = tmp_path_factory.mktemp("grey") / "мой сад 庭"
    write_rendered_capture(folder, background=(0.2, 0.2, 0.2))
    return folder


@pytest.fixture
def start():
    if sys.platform != "linux":
        pytest.skip("these processes are forked")
    started = []
    yield lambda *given: started.append(Process(*given)) or started[-1]
    for process in started:
        process.close()


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def train(rendered_capture, run):
    def train(recipe=None, capture=rendered_capture, **options):
        return train_capture(capture, run, recipe, device="cpu", **options)

    return train


@pytest.fixture(scope="session")
def unbroken(rendered_capture, tmp_path_factory):
    """The PLY of `BUDGETED`."""
    return model(train_capture(rendered_capture, tmp_path_factory.mktemp("unbroken"), BUDGETED, device="cpu"))


@pytest.fixture
def checkpoint_each_25_steps(monkeypatch):
    checkpoint_often(25, monkeypatch.setattr)

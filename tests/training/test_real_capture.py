"""The default recipe on real photos, shrunk so that a training takes seconds."""

import pytest

from benchmarks.suite.measures import Examination
from blender_gs import api
from blender_gs.capture.reader import read_capture
from blender_gs.formats.splat_files import read_splats
from blender_gs.raster.backends import open_backend
from blender_gs.training.runs.run_folder import splat_file


@pytest.mark.parametrize(
    ("name", "width", "least_psnr"),
    [("bear", 128, 26.0), pytest.param("lego", 100, 35.0, marks=pytest.mark.long)],
)
def test_it_trains_sharp_and_solid(shared_data, tmp_path, name, width, least_psnr):
    capture = shared_data / "captures" / name
    api.train(capture, tmp_path, width=width, hold_out=True, device="cpu")
    splats = read_splats(splat_file(tmp_path, print))
    found = Examination(splats, read_capture(capture), width, open_backend("cpu")).measures()
    assert found["psnr"] > least_psnr
    assert found["see_through"] < 2
    assert found["needles"] < 0.1

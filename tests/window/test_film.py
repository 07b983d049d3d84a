"""Final frames in a real window."""

from pathlib import Path

from blender_gs.formats.ply import write_ply
from tests.synthetic import random_splats
from tests.window.launch import needs_window, run_in_window


@needs_window
def test_esc_ends_a_long_frame_and_writes_nothing(tmp_path):
    write_ply(tmp_path / "splats.ply", random_splats(200))
    job = {"ply": str(tmp_path / "splats.ply"), "frames": f"{tmp_path}/frames/"}
    seen = run_in_window(Path(__file__).with_name("film_script.py"), tmp_path, job)
    assert seen["later_samples"] < 50  # of 4096
    assert seen["time"] == 7
    assert not list(tmp_path.glob("frames/*"))

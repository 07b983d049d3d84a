"""Drag and drop, and the export dialog, in a real window."""

from pathlib import Path

from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import STEPS, assert_close, scene
from tests.window.launch import needs_window, run_in_window


@needs_window
def test_a_dropped_file_is_exported_in_the_format_chosen(tmp_path):
    write_splats(tmp_path / "in.spz", scene())
    seen = run_in_window(Path(__file__).with_name("courier.py"), tmp_path)
    assert seen == {"format": "SPZ", "names": ["splats.ply", "out v1.2.sog"]}
    assert_close(read_splats(tmp_path / "out v1.2.sog"), read_splats(tmp_path / "in.spz"), STEPS[".sog"])

"""Placing things and relighting in a real window. lighter.py does the clicking."""

from pathlib import Path

import numpy as np
import pytest

from blender_gs.formats.ply import write_ply
from tests.blender import shots
from tests.window.launch import needs_window, pixels, run_in_window


@needs_window
def test_the_cursor_lands_on_splats_and_a_lamp_lights_them(tmp_path):
    write_ply(tmp_path / "floor.ply", shots.sheet(2, 0, 3, 0.4, 40))
    job = {"ply": str(tmp_path / "floor.ply")}
    seen = run_in_window(Path(__file__).with_name("lighter.py"), tmp_path, job, size=(640, 480), seconds=600)
    on_floor, on_cube = [(2, -1, 0), (1, -2, 0)], (0, 0, 2.5)
    assert np.array(seen["cursors"]) == pytest.approx(
        np.array([on_floor[0], on_cube, on_cube, on_floor[1]]), abs=0.1
    )
    assert seen["cube"] == pytest.approx((0, 0, 0.5), abs=0.01)
    world, unlit, lit = (pixels(tmp_path / f"{name}.png") for name in ("world", "unlit", "lit"))
    assert np.ptp(world[:10]) > 0.3
    assert (lit - unlit)[50:60, 50:70, 0].mean() > 0.1
    assert (seen["active"], seen["scenes"], seen["drawn_as"]) == ("floor Relit", 2, "BOUNDS")

"""Long renders, and renders that are split over processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest

from tests.blender.film import move_steadily, set_world
from tests.blender.helpers import add_camera, add_nodes, blobs, import_splats, read_png

NODE = """
import sys
sys.modules["torch"] = None  # so that importing it fails
import bpy
bpy.ops.preferences.addon_enable(module="blender_gs")
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.ops.render.render(animation=True, frame_start=int(sys.argv[2]), frame_end=int(sys.argv[3]))
"""


def test_two_processes_in_a_moved_folder_give_the_same_frames(scene, tmp_path):
    set_world(scene, (0.1, 0.2, 0.3))
    obj, camera = import_splats(blobs(photo_size=180)), add_camera()
    move_steadily(obj, "location", (-1, 0, 0), (1, 0, 0))
    move_steadily(camera.data, "lens", 30, 50)
    camera.data.dof.use_dof, camera.data.dof.aperture_fstop = True, 0.2
    scene.render.use_motion_blur = scene.gs_film.use_per_pixel_order = True
    scene.gs_film.samples, scene.frame_end, scene.render.filepath = 4, 3, "//frames/"
    (tmp_path / "blobs.ply").unlink()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.render.render(animation=True)

    farm = tmp_path / "farm ферма"
    farm.mkdir()
    shutil.move(tmp_path / "shot.blend", farm)
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    nodes = [
        subprocess.Popen([sys.executable, "-c", NODE, farm / "shot.blend", *frames], env=variables)
        for frames in (("1", "1"), ("2", "3"))
    ]
    assert [node.wait() for node in nodes] == [0, 0]
    for name in ("0001.png", "0002.png", "0003.png"):
        frame = read_png(farm / "frames" / name)
        assert frame.std(axis=(0, 1)).max() > 0.05
        assert np.array_equal(frame, read_png(tmp_path / "frames" / name))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_500_frames_whose_splats_all_differ(scene):
    add_camera()
    splats = blobs(count=2000, degree=0)
    splats.log_scales[:] = -5
    tree, source, result = add_nodes(import_splats(splats))
    move, clock = map(tree.nodes.new, ("GeometryNodeSetPosition", "GeometryNodeInputSceneTime"))
    tree.links.new(source, move.inputs["Geometry"])
    tree.links.new(clock.outputs["Seconds"], move.inputs["Offset"])
    tree.links.new(move.outputs[0], result)
    scene.frame_end, scene.view_layers[0].use_pass_z = 500, True
    scene.render.image_settings.file_format, resident = "BMP", []

    def measure(*_):
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))

    bpy.app.handlers.render_write.append(measure)  # the next test's new file drops it
    bpy.ops.render.render(animation=True)
    assert len(resident) == 500
    # Keeping each frame's pixels would take 39 MB, and its splats 130.
    assert resident[-1] - resident[50] < 8e6

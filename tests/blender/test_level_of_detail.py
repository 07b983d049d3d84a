"""Final frames use the tree by themselves, and can do without it."""

import numpy as np

from blender_gs.lod import renderer
from tests.blender.helpers import add_camera, import_splats, render
from tests.lod.test_tree import ground, psnr


def test_a_huge_scene_is_merged_unless_that_is_turned_off(scene, monkeypatch):
    obj = import_splats(ground(5000))
    obj.scale = (0.3, 0.3, 0.3)
    add_camera()
    exact = render(scene)
    assert exact[..., :3].max() > 0.1
    monkeypatch.setattr(renderer, "MOST_EXACT_SPLATS", 2000)
    obj.data.update_tag()
    merged = render(scene)
    scene.gs_film.use_level_of_detail = False
    assert 30 < psnr(merged, exact) < 70
    np.testing.assert_allclose(render(scene), exact, atol=1.5 / 255)

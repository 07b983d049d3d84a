import inspect
import logging
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from blender_gs import api
from blender_gs.core.constants import ARRAYS
from tests.docs.pages import examples, sections, signatures
from tests.raster import oracle
from tests.raster.measures import psnr
from tests.synthetic import random_splats, ring_of_cameras

TEXT = sections("reference/python.md")["The library"]
(CAMERA,) = ring_of_cameras(1).values()


def test_the_example_runs(rendered_capture, tmp_path, monkeypatch, capsys):
    shutil.copytree(rendered_capture, tmp_path / "capture")
    monkeypatch.chdir(tmp_path)
    exec(examples(TEXT), {})
    trained, packed = (float(line.split()[0]) for line in capsys.readouterr().out.splitlines())
    assert packed > trained - 2 > 15
    darkest, lightest = Image.open("frame.png").convert("L").getextrema()
    assert darkest < 128 < lightest


def test_the_page_has_each_public_name_with_its_parameters():
    documented = signatures(TEXT)
    del documented["len"]
    assert all(re.search(rf"`{name}[`(]", TEXT) for name in api.__all__)
    for name, words in documented.items():
        owner = next(each for each in (api, api.Splats, api.SplatRenderer) if hasattr(each, name))
        assert owner is not api or name in api.__all__
        real = inspect.signature(getattr(owner, name)).parameters.values()
        real = [(each.name, each.kind >= each.KEYWORD_ONLY) for each in real if each.name != "self"]
        by_name = words.index("*") if "*" in words else len(words)
        listed = [(word.strip("*"), at > by_name) for at, word in enumerate(words) if word != "*"]
        assert listed == (real[: len(listed)] if name == "Camera" else real)


def test_a_frame_and_its_depth():
    splats = replace(random_splats(40, degree=1), log_scales=np.full((40, 3), -1.5, np.float32))
    renderer = api.SplatRenderer(splats, device="cpu")
    wanted = oracle.render([(splats, None)], CAMERA, (0, 1, 0)).clip(0, 1)
    assert psnr(renderer.render(CAMERA, background=(0, 1, 0)), wanted) > 60
    lone = replace(splats.take(slice(1)), positions=np.zeros((1, 3), np.float32))
    depth = api.SplatRenderer(lone).depth(CAMERA, width=32)
    assert (depth.shape, depth[0, 0], depth[11, 16]) == ((24, 32), np.inf, pytest.approx(4, abs=0.01))


def test_joined_parts_keep_their_places_on_the_map():
    parts = [random_splats(count, origin=np.array([5e5 + 10 * count, 4e6, 0])) for count in (3, 5)]
    whole = api.joined(parts)
    wanted = np.vstack([part.positions + part.origin for part in parts])
    np.testing.assert_allclose(whole.positions + whole.origin, wanted, rtol=0, atol=1e-5)


def test_notes_are_logged_and_progress_is_told(rendered_capture, tmp_path, caplog):
    splats, told = random_splats(9), []
    splats.positions[0] = np.nan
    with caplog.at_level(logging.WARNING, "blender_gs"):
        api.write_splats(file := str(tmp_path / "a.ply"), splats)
    assert "Dropped 1 of 9" in caplog.text
    api.evaluate(file, rendered_capture, width=32, progress=lambda *count: told.append(count))
    assert told == [("Scoring", 1, 2), ("Scoring", 2, 2)]
    assert len(api.reduced(api.read_splats(file), 4, cameras=[CAMERA])) == 4


@pytest.mark.parametrize(
    "call",
    [
        lambda: api.find_floaters(random_splats(3), 5),
        lambda: api.joined([]),
        lambda: api.read_splats("~no such user.ply"),
        lambda: api.reconstruct("nowhere", "capture"),
        lambda: api.train("nowhere", "run", stepz=1),
        lambda: api.SplatRenderer(random_splats(3)).render(CAMERA, width=0),
        lambda: api.SplatRenderer(random_splats(3)).render(CAMERA, supersampling=99),
    ],
)
def test_bad_input_is_a_user_error(call):
    with pytest.raises(api.UserError):
        call()


def test_plain_python_values_and_float64_serve(tmp_path):
    splats = random_splats(9)
    assert np.array_equal(splats.take([0, 5]).positions, splats.positions[[0, 5]])
    assert len(splats.take([])) == 0
    with pytest.raises(IndexError):
        splats.take([True, False])
    assert len(api.reduced(splats, 4, cameras={"photo": CAMERA})) == 4
    wide = api.Splats(*(getattr(splats, name).astype(np.float64) for name in ARRAYS))
    assert np.array_equal(*(api.SplatRenderer(each).render(CAMERA) for each in (splats, wide)))
    for name in ("a.ply", "a.spz", "a.sog", "a.splat", "a.glb", "a.compressed.ply"):
        api.write_splats(tmp_path / name, wide)
        assert api.read_splats(tmp_path / name).log_scales.sum() == pytest.approx(
            splats.log_scales.sum(), abs=0.3
        )


@pytest.mark.parametrize(
    "call",
    [
        lambda splats: api.transformed(splats, np.eye(3)),
        lambda splats: api.reduced(splats, -5),
        lambda splats: replace(splats, positions=splats.positions[1:]),
        lambda splats: api.SplatRenderer(splats).render(CAMERA, background="white"),
        lambda _: replace(CAMERA, world_to_camera=np.eye(3, 4)),
    ],
)
def test_values_of_the_wrong_shape_are_refused(call):
    with pytest.raises(api.UserError):
        call(random_splats(9))

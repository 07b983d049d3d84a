"""The web page, in a real browser with no network."""

import base64
import json
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import web_viewer
from benchmarks.browser import CHROMIUM, offline_browser
from blender_gs import api
from blender_gs.core.camera import Camera
from blender_gs.core.errors import UserError
from blender_gs.formats import page
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import scene
from tests.raster import oracle
from tests.raster.measures import psnr
from tests.raster.scenes import affine, splats_in_view

needs_viewer = pytest.mark.skipif(not page.VIEWER.is_dir(), reason="run python -m web_viewer")
NAME = "<img src=x onerror=alert(1)> $splats &amp; \"庭'"


@needs_viewer
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_it_opens_at_the_camera_and_plays_its_move(tmp_path):
    poses = [affine((0.3, -0.5 + 0.05 * step, 0.2 + 0.1 * step), (0.2, -0.1, 4)) for step in range(4)]
    cameras = [Camera(120, 80, 100, 100, 54, 45, pose) for pose in poses]  # rolled, and shifted
    splats = splats_in_view(cameras[1], 300, degree=1, pixels=(1, 5), depths=(3, 5))
    path, background = tmp_path / f"{NAME}.html", tuple(np.float32([0.1, 0.2, 0.4]))
    shot = page.Presentation(cameras, np.array([0.6, -0.8, 0]), 1, 24, background)
    write_splats(path, splats, present=lambda _: shot)
    wanted = [oracle.render([(splats, np.eye(4))], each, background)[..., :3].clip(0, 1) for each in cameras]
    with offline_browser() as browser:
        browser.open(path, (120, 80))
        assert psnr(browser.picture(), wanted[1]) > 32
        browser.evaluate("viewer.state.animationPaused = false")
        assert psnr(browser.picture(), wanted[3]) > 32 > psnr(wanted[1], wanted[3]) + 10
        assert browser.evaluate("document.title") == NAME
        assert "Copyright (c) 2011" in browser.evaluate("document.getElementById('licences').textContent")
        assert not browser.complaints
        assert {url.partition(":")[0] for url in browser.requests} <= {"file", "blob", "data"}
        assert sum(url.startswith("file") for url in browser.requests) == 1


def embedded_sog(path):
    pieces = re.findall(r'class="splats">([^<]*)', path.read_text(encoding="utf-8"))
    (sog := path.with_suffix(".sog")).write_bytes(base64.b64decode("".join(pieces)))
    return sog


@needs_viewer
def test_a_scene_far_from_zero_keeps_its_shape_and_its_camera(tmp_path):
    splats = scene(degree=0)
    splats.positions[-1] = -3000  # as a sky's splat would, it widens the range
    away = replace(splats, positions=splats.positions + np.float32(500))
    camera = Camera(2, 2, 2, 2, 1, 1, affine((0, 0, 0), (-500, -500, -495)))
    shot = page.Presentation([camera], np.array([0.0, -1, 0]))
    write_splats(path := tmp_path / "a.html", away, present=lambda _: shot)
    eye = json.loads(re.search(r'"initial":{"position":(\[.*?])', path.read_text(encoding="utf-8"))[1])
    seen = read_splats(embedded_sog(path)).positions - page.TO_VIEWER * eye
    wanted = splats.positions + np.float32([0, 0, 5])
    np.testing.assert_allclose(*(np.sort(each, axis=0)[1:] for each in (seen, wanted)), atol=2e-3)


@needs_viewer
def test_it_holds_the_splats_but_not_their_place_on_earth(tmp_path):
    api.write_splats(tmp_path / "a.html", scene(degree=0, origin=np.array([451234.0, 5412345, 321])))
    text, sog = (tmp_path / "a.html").read_text(encoding="utf-8"), embedded_sog(tmp_path / "a.html")
    assert len(read_splats(sog)) == 300
    assert "5412345." not in text + zipfile.ZipFile(sog).read("meta.json").decode()
    with pytest.raises(UserError, match="only written"):
        read_splats(tmp_path / "a.html")


def test_without_the_viewer_a_page_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "VIEWER", tmp_path)
    with pytest.raises(UserError, match="without npm"):
        write_splats(tmp_path / "a.html", scene())
    assert not list(tmp_path.iterdir())


def test_the_build_takes_only_the_pinned_viewer(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(web_viewer.Unavailable, match="Install Node"):
        web_viewer.fetch(tmp_path / "viewer")
    (tmp_path / "npm").write_text("#!/bin/sh\necho other > viewer.tgz")
    (tmp_path / "npm").chmod(0o755)
    with pytest.raises(SystemExit, match="pinned hash"):
        web_viewer.fetch(tmp_path / "viewer")
    assert not (tmp_path / "viewer").exists()

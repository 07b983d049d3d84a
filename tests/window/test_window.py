"""From the File menu to a rendered animation, by clicks in a real window. artist.py does them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import build_addon
from blender_gs.core.vignette import vignetted
from blender_gs.formats.cameras_json import read_cameras
from blender_gs.formats.ply import read_ply
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster.measures import psnr
from tests.window.launch import needs_window, pixels, python_version, run_in_window
from tests.window.screens import INSIDE, shown, viewport_camera

pytestmark = needs_window

JOBS = {
    "blobs": {"steps": 3000, "width": 64, "frames": 6, "patience": 300},
    "garden": {"steps": 700, "width": 648, "frames": 24, "patience": 3000},
}
VIGNETTE = 1.5  # far stronger than a lens's, so that its absence would show


@pytest.fixture(scope="module")
def addon(tmp_path_factory):
    return build_addon.build(python_version=python_version(), output=tmp_path_factory.mktemp("addon"))


@pytest.fixture(scope="module", params=["blobs", pytest.param("garden", marks=pytest.mark.long)])
def session(request, addon, tmp_path_factory):
    """The folder that Blender worked in, with its screenshots, and what the script saw."""
    if request.param == "garden":
        capture = request.getfixturevalue("shared_data") / "captures" / "garden"
    else:
        capture = request.getfixturevalue("rendered_capture")
    folder = tmp_path_factory.mktemp(request.param, numbered=False)
    job = JOBS[request.param] | {"addon": str(addon), "capture": str(capture), "vignette": VIGNETTE}
    script, seconds = Path(__file__).with_name("artist.py"), 6 * job["patience"]
    return folder, job | run_in_window(script, folder, job, size=(1400, 900), seconds=seconds, checkout=False)


def trained(seen):
    (ply,) = Path(seen["run"]).glob("point_cloud/*/point_cloud.ply")
    return read_ply(ply)


def render(splats, camera, to_world=None):
    renderer = Renderer(open_backend("cpu"))
    instance = Instance(renderer.upload(splats), np.array(to_world or np.eye(4)))
    return renderer.render([instance], camera)[..., :3].clip(0, 1)


@pytest.mark.parametrize("name", ["perspective", "orthographic", "camera", "edited", "reopened"])
def test_the_viewport_shows_the_trained_splats(session, name):
    folder, seen = session
    splats = trained(seen)
    if name == "edited":
        splats = replace(splats, positions=-splats.positions)
    wanted = render(splats, viewport_camera(seen["views"][name]), seen["to_world"])[INSIDE]
    assert wanted.std() > 0.03
    assert psnr(shown(folder, seen, name)[INSIDE], wanted) > 45


def test_hidden_splats_are_gone(session):
    assert np.ptp(shown(*session, "hidden")[INSIDE]) < 0.02


@pytest.mark.parametrize("name", ["photo", "render"])
def test_a_capture_camera_flips_between_its_photo_and_its_render(session, name):
    folder, seen = session
    splats, cameras = trained(seen), read_cameras(Path(seen["run"], "cameras.json"))
    camera = next(camera for key, camera in cameras.items() if Path(key).stem == Path(seen["photo"]).stem)
    camera = camera.resized(splats.photo_size, round(camera.height * splats.photo_size / camera.width))
    wanted = pixels(seen["photo"]) if name == "photo" else vignetted(render(splats, camera), VIGNETTE)
    view = viewport_camera(seen["views"][name])
    left, right = view.cx + view.fx / camera.fx * np.subtract((0, camera.width), camera.cx)
    top, bottom = view.cy + view.fy / camera.fy * np.subtract((0, camera.height), camera.cy)

    def small(picture, box=None):
        image = Image.fromarray(np.uint8(np.rint(255 * picture)))
        return np.asarray(image.resize((32, 24), Image.Resampling.BILINEAR, box))[1:-1, 1:-1] / 255

    assert psnr(small(shown(folder, seen, name), (left, top, right, bottom)), small(wanted)) > 42


def test_the_animation_is_a_move_through_the_splats(session):
    folder, seen = session
    frames = np.array([pixels(path) for path in sorted((folder / "frames").iterdir())])
    assert len(frames) == seen["frames"]
    assert frames.std(axis=(1, 2, 3)).min() > 0.1
    assert np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2, 3)).min() > 0.02

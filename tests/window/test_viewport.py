"""Splats among meshes and overlays in a real window, on OpenGL and Vulkan. viewer.py photographs them."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from blender_gs.core.pixels import to_linear, to_srgb
from blender_gs.core.splats import SH_DC, Splats
from blender_gs.formats.ply import write_ply
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster.measures import psnr
from tests.window.launch import needs_window, run_in_window
from tests.window.screens import INSIDE, depth_of_cubes, rays, shown, viewport_camera

pytestmark = [needs_window, pytest.mark.long]

# Centres and half sides. The wall of splats stands in the plane y = 0.
CUBES = {"front": ((-1, -1.5, 0.5), 0.4), "behind": ((0.2, 1.2, 0.7), 0.5), "through": ((1.3, 0.2, 1.6), 0.5)}
SHADINGS = {
    "solid": ("CYCLES", "SOLID"),
    "wireframe": ("CYCLES", "WIREFRAME"),
    "workbench": ("BLENDER_WORKBENCH", "RENDERED"),
    "cycles": ("CYCLES", "RENDERED"),
    "material": ("BLENDER_EEVEE", "MATERIAL"),
    "eevee": ("BLENDER_EEVEE", "RENDERED"),
    "splat_engine": ("GAUSSIAN_SPLAT", "RENDERED"),
}


def wall():
    """An opaque, patterned wall that reaches below the floor, and a haze before the nearest cube."""
    x, z = (each.ravel() for each in np.meshgrid(np.linspace(-2, 2, 61), np.linspace(-0.7, 2, 41)))
    positions = np.stack([x, 0.01 * np.sin(1000 * x * z + x), z], axis=1)
    colors = np.stack(
        [0.15 + 0.1 * np.sin(5 * z), 0.5 + 0.4 * np.sin(3 * x), 0.6 + 0.35 * np.cos(4 * z)], axis=1
    )
    count = len(x)
    return Splats(
        np.float32([*positions, (-0.9, -2.4, 1)]),
        np.log(np.float32([(0.07, 0.02, 0.07)] * count + [(0.3, 0.05, 0.3)])),
        np.float32([(1, 0, 0, 0)] * (count + 1)),
        np.float32([3] * count + [-0.5]),
        np.float32((np.array([*colors, (0.9, 0.2, 0.9)])[:, None] - 0.5) / SH_DC),
    )


class Session:
    def __init__(self, folder, seen):
        self.folder, self.seen = folder, seen

    def shown(self, name):
        return shown(self.folder, self.seen, name)

    def camera(self, name):
        return viewport_camera(self.seen["views"][name])

    def splats(self, name, cubes=CUBES, style="splats"):
        """Their premultiplied pixels before the cubes, and where no cube's edge is near."""
        renderer, camera = Renderer(open_backend("cpu")), self.camera(name)
        limit = depth_of_cubes(camera, cubes.values())
        frame = renderer.render_deep(
            [Instance(renderer.upload(wall()))], camera, depth_limit=limit, style=style
        )
        is_clear = np.zeros(limit.shape, bool)
        is_clear[INSIDE] = (ndimage.morphological_gradient(limit.clip(0, 1e4), 5) < 0.4)[INSIDE]
        return frame.pixels, is_clear

    def assert_shows_splats(self, name, under=None, cubes=CUBES):
        splats, is_clear = self.splats(name, cubes)
        under = self.shown(f"{name}_bare") if under is None else under
        if name == "wireframe":
            is_clear &= ndimage.morphological_gradient(under[..., 0], 5) < 0.02  # lines show through
        wanted = splats[..., :3] + (1 - splats[..., 3:]) * under
        errors = np.abs(self.shown(name) - wanted).max(axis=-1)
        is_opaque = splats[..., 3] > 0.999
        is_on_cube = np.isfinite(depth_of_cubes(self.camera(name), cubes.values()))
        assert np.abs(wanted - under)[is_clear].max() > 0.5
        assert errors[is_clear & is_opaque].max() < 2.5 / 255
        assert errors[is_clear & ~is_on_cube].max() < 0.03
        assert errors[is_clear].max() < 0.2  # the haze over a cube, whose colour the shader guesses


def run(folder, gpu, shadings=SHADINGS):
    write_ply(folder / "wall.ply", wall())
    job = {"ply": str(folder / "wall.ply"), "cubes": CUBES, "shadings": shadings}
    script = Path(__file__).with_name("viewer.py")
    return Session(folder, run_in_window(script, folder, job, size=(640, 480), gpu=gpu, seconds=900))


@pytest.fixture(scope="module", params=["opengl", "vulkan"])
def session(request, tmp_path_factory):
    session = run(tmp_path_factory.mktemp(request.param, numbered=False), request.param)
    assert session.seen["gpu"] == request.param.upper()
    return session


@pytest.mark.parametrize("name", SHADINGS)
def test_splats_hide_meshes_and_are_hidden_by_them_in_their_own_colours(session, name):
    session.assert_shows_splats(name, cubes={} if name == "wireframe" else CUBES)


@pytest.mark.parametrize("name", ["orthographic", "side", "camera"])
def test_other_projections(session, name):
    session.assert_shows_splats(name)


@pytest.mark.parametrize("style", ["ellipsoids", "centres"])
def test_styles(session, style):
    splats, is_clear = session.splats(style, style=style)
    wanted = splats[..., :3] + (1 - splats[..., 3:]) * session.shown("solid_bare")
    assert psnr(session.shown(style)[is_clear], wanted[is_clear]) > 40
    assert psnr(session.shown(style), session.shown("splats")) < 35


@pytest.mark.parametrize("name", [name for name in SHADINGS if name != "wireframe"])
def test_the_grid_lies_among_the_splats_and_the_outline_is_whole(session, name):
    plain, lined, bare = (session.shown(name + end) for end in ("", "_overlays", "_overlays_bare"))
    splats, is_clear = session.splats(name)
    origins, steps = rays(session.camera(name))
    x, _, z = np.moveaxis(origins - steps * (origins / steps)[..., 1:2], -1, 0)
    is_wall = is_clear & (splats[..., 3] > 0.99)
    is_line = np.abs(bare - session.shown(f"{name}_bare")).max(axis=-1) > 0.03
    is_changed = np.abs(lined - plain).max(axis=-1) > 0.03
    # Both parts are clear of the cursor and of the splats' bounding box.
    above = is_line & is_wall & (z > 0.4) & (z < 1.2) & (np.abs(x) < 0.9) & (x > -0.3)
    below = is_line & is_wall & (z < -0.15) & (x > 0.4)
    assert min(above.sum(), below.sum()) > 30
    assert is_changed[above].mean() < 0.02
    assert is_changed[below].mean() > 0.8
    is_outline = (bare[..., 0] > 0.9) & (bare[..., 2] < 0.3)
    assert (is_outline & (splats[..., 3] > 0.9)).sum() > 20
    assert np.abs(lined - bare)[is_outline].mean() < 0.06


def test_the_grid_of_a_side_view_is_behind_the_splats(session):
    splats, is_clear = session.splats("side")
    change = np.abs(session.shown("side_overlays") - session.shown("side")).max(axis=-1)
    origins, _ = rays(session.camera("side"))
    part = (
        is_clear & (splats[..., 3] > 0.99) & (np.abs(origins[..., ::2] - (0, 1.1)) < (1.8, 0.7)).all(axis=-1)
    )
    assert (change[part] > 0.03).mean() < 0.012  # the Z axis stays


def test_the_splat_engine_grades_its_viewport_as_it_does_frames(session):
    splats, is_clear = session.splats("graded")
    is_opaque = is_clear & (splats[..., 3] > 0.999)
    halved = to_srgb(to_linear(splats[is_opaque][:, :3]) / 2)
    assert psnr(session.shown("graded")[is_opaque], halved) > 45


def test_local_view(session):
    assert np.ptp(session.shown("local_without")[INSIDE], axis=-1).max() < 0.05  # all is grey
    session.assert_shows_splats("local_with", under=session.shown("local_with")[50, 50], cubes={})


@pytest.mark.parametrize("number", range(4))
def test_each_quarter_of_a_quad_view_is_right_from_one_copy(session, number):
    splats, is_clear = session.splats(f"quad_{number}")
    is_opaque = is_clear & (splats[..., 3] > 0.99)
    assert is_opaque.sum() > 100
    assert psnr(session.shown(f"quad_{number}")[is_opaque], splats[is_opaque][:, :3]) > 40
    assert session.seen["uploads_for_quad_view"] == 0


def test_clicks_select_what_is_seen(session):
    assert session.seen["selected"] == [["wall"], ["front"], ["front", "wall"], []]


def test_edit_mode_shows_the_splats_and_their_selection(session):
    splats, is_clear = session.splats("edit_mode")
    is_opaque = is_clear & (splats[..., 3] > 0.999)
    unselected, selected = (session.shown(name)[is_opaque] for name in ("edit_mode", "edit_mode_selected"))
    assert psnr(unselected, splats[is_opaque][:, :3]) > 35
    assert (selected - unselected)[:, 0].mean() > 0.15


def test_only_changes_cause_work(session):
    idle, drawn, read_and_drawn = [0, 0], [0, 1], [1, 1]
    assert session.seen["work"] == {
        **dict.fromkeys(["redraw", "change_frame", "move_light"], idle),
        **dict.fromkeys(["move_mesh", "move_splats"], drawn),
        "edit_splats": read_and_drawn,
    }
    assert session.seen["frames_in_still_stereo"] == 0


def test_a_slow_view_is_coarse_while_it_moves_and_exact_at_rest(session):
    assert np.prod(session.seen["moving_size"]) == pytest.approx(480 * 270, rel=0.01)
    session.assert_shows_splats("refined", under=session.shown("solid_bare"))


def test_keeping_blender_from_drawing_splats_stores_nothing(session):
    assert session.seen["stored"] == ["TEXTURED", True]
    assert session.seen["restored"] == "TEXTURED"

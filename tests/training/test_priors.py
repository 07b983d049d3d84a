"""Solid surfaces, plain walls, near things and needles, on scenes whose depth is known."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from blender_gs.kernels.elements.plane_sweep import KeepNearer
from blender_gs.kernels.elements.priors import (
    SOLID,
    UNSURE,
    FollowGuides,
    LimitShapes,
    RewardCoverage,
    RewardSolidity,
)
from blender_gs.raster.layout import pack, unpack
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.start.sparse import flat_splats
from tests.raster.conftest import element_backend  # noqa: F401
from tests.synthetic import write_photo

from .room import arc_of_cameras, camera_at, photograph, room_capture, trace

# ruff: noqa: F811  (a fixture is an argument too)

STANDARD = PRESETS["standard"].recipe


def trained(capture, steps):
    recipe = replace(STANDARD.lasting(steps), max_splats=4000)
    trainer = Trainer(capture, recipe, views=capture.split()[0], device="cpu")
    trainer.run()
    renderer, camera = Renderer(trainer.backend), capture.views[5].camera
    return trainer, camera, renderer.render_deep([Instance(renderer.upload(trainer.splats()))], camera)


def discs(positions, thickness=0.3):
    positions = np.array(positions, np.float32)
    normals = np.tile(np.float32([0.6, 0, 0.8]), (len(positions), 1))
    return flat_splats(
        positions, normals, np.zeros_like(positions), np.full(len(positions), 0.1), thickness, 0.5
    )


def test_guides_fade_floaters_and_lay_splats_flat_on_a_plane(element_backend):
    """The map's left cell has a wall at a depth of 4, and its right cell knows nothing."""
    backend, before = element_backend, discs([(-1, 0, 4.2), (-1, 0, 2), (1, 0, 4.2), (-1, 0, -4), (-1, 0, 9)])
    parameters = backend.array(pack(before))
    projection = backend.array([[1, 0, 1, 0], [0, 1, 0.5, 0], [0, 0, 1, 0]], np.float32)
    maps = backend.array([0.3, 1e30], np.float32), backend.array([1, 0], np.int32)
    planes = backend.array([[0, 0, 0, 0], [0, 0, 1, 4]], np.float32)
    for _ in range(25):
        following = FollowGuides(parameters, projection, *maps, planes, 1, 0, 1, 2, 1, fade=0.1, pull=0.3)
        backend.launch(following, (1, 32))
    after = unpack(parameters.read(), 5, 0)
    np.testing.assert_allclose(after.opacity_logits, [0, -2.5, 0, 0, 0], atol=1e-4)
    np.testing.assert_allclose(after.positions[0], (-1, 0, 4), atol=1e-3)
    axes = Rotation.from_quat(after.rotations[0], scalar_first=True).as_matrix() * np.exp(after.log_scales[0])
    assert np.linalg.norm(axes[2]) < 0.005
    assert np.linalg.norm(axes[:2], axis=1).min() > 0.09
    for name in ("positions", "log_scales", "rotations"):
        np.testing.assert_array_equal(getattr(after, name)[1:], getattr(before, name)[1:])


def test_needles_widen_and_the_sky_stays_on_its_dome(element_backend):
    before = discs([(1, 0, 5), (1, 0, 50), (1, 200, 0)])
    before.log_scales[:] = np.log([(1, 100, 0.5), (3, 1, 0.01), (1, 1, 16)])
    parameters = element_backend.array(pack(before))
    element_backend.launch(LimitShapes(parameters, np.log(4), (1, 0, 0), 30, 60, 100), (1, 32))
    after = unpack(parameters.read(), 3, 0)
    np.testing.assert_allclose(np.exp(after.log_scales), [(5, 20, 0.5), (3, 1, 0.01), (2, 2, 8)], rtol=1e-4)
    np.testing.assert_allclose(after.positions, [(1, 0, 5), (1, 0, 60), (1, 100, 0)], rtol=1e-4)


def test_only_pixels_of_the_sky_s_own_colour_are_kept_clear(element_backend):
    backend, row = element_backend, [200, 200, 195, 40, 200, 200, 40, 40]
    photo, mask = backend.array([[row]] * 3, np.uint8), backend.array([[255] * 7 + [0]], np.uint8)
    gradient, narrowed = backend.zeros((1, 8)), backend.zeros((1, 8), np.uint8)
    contents = backend.array([0, 0, UNSURE, SOLID], np.float32)
    backend.launch(
        RewardSolidity(contents, photo, mask, gradient, narrowed, 4, 1, 2, 3, has_mask=True), (1, 8)
    )
    assert gradient.read().tolist() == [[3, 3, 3, -2, 0, 0, -2, 0]]
    assert narrowed.read().tolist() == [[0, 0, 0, 0, 0, 0, 255, 0]]


def test_a_plain_wall_is_opaque_and_in_its_place_and_no_sky(tmp_path):
    """All that has texture is the ball, the floor, and two bands along the walls."""
    capture = room_capture(tmp_path, arc_of_cameras(), has_points=False)

    def is_plain(camera):
        positions = trace(camera)[1]
        return (np.abs(np.abs(positions[..., 1]) - 2) > 0.4) & (
            np.abs(positions[..., ::2]).max(axis=-1) > 4.99
        )

    for view in capture.views:
        shading = 225 + 4 * trace(view.camera)[1][..., :1] * (1, -0.5, 0.3)
        photo = np.where(is_plain(view.camera)[..., None], shading.clip(0, 255), photograph(view.camera))
        write_photo(view.photo, photo.astype(np.uint8))
    trainer, camera, frame = trained(capture, 200)
    assert trainer.splats().sky is None
    assert (frame.pixels[..., 3] < 0.95).mean() < 0.03
    depths, positions = trace(camera)
    is_wall = is_plain(camera) & (np.abs(positions[..., 1]) < 2)  # beyond the bands it may as well be ceiling
    assert (np.abs(frame.depth / depths - 1) < 0.1)[is_wall].mean() > 0.75


def test_near_things_are_found_without_sparse_points(tmp_path, monkeypatch):
    """The ball is thirty times nearer than the walls, and only neighbours on the path see it alike."""
    monkeypatch.setattr("tests.training.room.HALF_SIDE", 60.0)
    monkeypatch.setattr("tests.training.room.PAINT", np.random.default_rng(0).random((8, 8, 8)))
    places = [(x, 0.05 * np.sin(9 * x), -2.5) for x in np.arange(-12, 12) * 0.1]
    places += [(x, 0, -2.5) for x in (-7, -6, -5, -4, 4, 5, 6, 7)]
    capture = room_capture(tmp_path, [camera_at(place, 0, size=(96, 72)) for place in places])
    is_far = np.linalg.norm(capture.points, axis=1) > 1
    capture = replace(capture, points=capture.points[is_far], colors=capture.colors[is_far])
    start = Trainer(capture, replace(STANDARD, max_splats=4000), device="cpu").splats()
    assert (np.abs(np.linalg.norm(start.positions, axis=1) - 0.8) < 0.1).sum() > 100


def test_a_hard_capture_gets_more_steps_unless_they_are_given():
    steps = [STANDARD.for_photos(100, 1, unsure).steps for unsure in (0, 0.2, 0.4, 1)]
    assert STANDARD.steps == steps[0] == steps[1] < steps[2] < steps[3] <= 3 * STANDARD.steps
    assert STANDARD.lasting(700).for_photos(100, 1, 1).steps == 700


def test_the_reward_for_coverage_spares_masked_pixels(element_backend):
    mask, gradient = element_backend.array([[255, 0, 255]], np.uint8), element_backend.zeros((1, 3))
    element_backend.launch(RewardCoverage(mask, gradient, 2, has_mask=True), (1, 3))
    assert gradient.read().tolist() == [[-2, 0, -2]]


def test_a_second_sweep_wins_only_where_it_is_better_and_near(element_backend):
    rows = (1, 1, 1), (0.5, 0.5, 0.5), (9, 9, 2), (0.6, 0.4, 0.6)
    inverse, *others = (element_backend.array(row, np.float32) for row in rows)
    element_backend.launch(KeepNearer(inverse, *others, least=3), 3)
    assert inverse.read().tolist() == [9, 1, 1]

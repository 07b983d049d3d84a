"""Depth, a depth limit, per-pixel order, styles, lens blur and panoramas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import norm

from blender_gs.core.splats import SH_DC, Splats
from blender_gs.raster.panorama import render_panorama
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster import oracle_deep
from tests.raster.device import render
from tests.raster.measures import psnr
from tests.raster.scenes import affine, changed, splats_in_view, straight_camera, tilted_camera

PINHOLE = tilted_camera(70, 37)
ORTHOGRAPHIC = replace(PINHOLE, orthographic=True, fx=14.0, fy=16.0)


def deep(backend, splats, camera, *arguments, **options):
    renderer = Renderer(backend)
    return renderer.render_deep([Instance(renderer.upload(splats))], camera, *arguments, **options)


def plain_splats(positions, scales, colors, turns=None, logit=5.0):
    count = len(positions)
    rotations = Rotation.from_rotvec(turns or [(0, 0, 0)] * count).as_quat(scalar_first=True)
    sh = (np.array(colors, float)[:, None] - 0.5) / SH_DC
    arrays = (positions, np.log(scales), rotations, np.full(count, logit), sh)
    return Splats(*(np.array(values, np.float32) for values in arrays))


def slanted_limit(camera):
    y, x = np.mgrid[: camera.height, : camera.width]
    return np.select([x < 5, y < 9], [np.inf, 0], 3 + 0.02 * x + 0.03 * y).astype(np.float32)


@pytest.mark.parametrize("camera", [PINHOLE, ORTHOGRAPHIC], ids=["pinhole", "orthographic"])
@pytest.mark.parametrize("per_pixel", [False, True])
def test_a_limited_frame_and_its_depth_match_the_oracle(backend, camera, per_pixel):
    splats, limit = splats_in_view(camera, 150, depths=(3, 5)), slanted_limit(camera)
    frame = deep(backend, splats, camera, depth_limit=limit, per_pixel_order=per_pixel)
    pixels, median = oracle_deep.render(splats, camera, limit, per_pixel)
    assert psnr(frame.pixels, pixels) > 58
    assert psnr(frame.pixels, oracle_deep.render(splats, camera, limit, not per_pixel)[0]) < 50
    covered = ~np.isnan(median)
    assert covered.mean() > 0.2
    assert np.isclose(frame.depth, median, rtol=1e-4)[covered].mean() > 0.995
    assert np.array_equal(np.isinf(frame.depth), frame.pixels[..., 3] == 0)


def centre_coverages(backend, splats, limits, **options):
    camera = straight_camera(len(limits), 1)
    limit = np.array([limits], np.float32)
    return deep(backend, splats, camera, depth_limit=limit, **options).pixels[0, :, 3]


def test_a_thick_splat_is_cut_by_the_share_of_it_before_the_limit(backend):
    mist = plain_splats([(0, 0, 40)], [(1e3, 1e3, 0.5)], [(1, 1, 1)], logit=0.0)
    limits = np.linspace(38, 42, 33)
    coverages = centre_coverages(backend, mist, limits)
    assert coverages == pytest.approx(0.5 * norm.cdf(limits, 40, 0.5), abs=0.02)
    assert coverages[0] == 0


@pytest.mark.parametrize("per_pixel", [False, True])
def test_a_deep_cloud_that_is_opaque_is_cut_as_a_surface_and_a_haze_is_not(backend, per_pixel):
    def sheets(depths):
        count = len(depths)
        return plain_splats(
            [(0, 0, z) for z in depths], [(1e3, 1e3, 1e-3)] * count, [(1, 1, 1)] * count, logit=-2
        )

    def coverages(depths, limits):
        return centre_coverages(backend, sheets(depths), limits, per_pixel_order=per_pixel)

    cloud, clear = 4 + 0.01 * np.arange(30), 1 - 1 / (1 + np.exp(2))
    assert coverages(cloud, [4.015, 4.105]) == pytest.approx([0, 1 - clear**30], abs=0.001)
    assert coverages(cloud[:5], [4.015, 4.105]) == pytest.approx([1 - clear**2, 1 - clear**5], abs=0.001)
    assert coverages([2, *cloud], [4.015]) == pytest.approx([1 - clear], abs=0.001)
    # Wisps before a mesh are no part of a wall behind it, however near either of them is.
    for wisps, mesh in (([3.92], 3.93), ([3.9], 3.99), ([3.8] * 7, 3.9)):
        assert coverages([*wisps, *cloud], [mesh]) == pytest.approx([1 - clear ** len(wisps)], abs=0.001)


def test_without_options_the_pixels_are_a_plain_frame_s(backend):
    splats = splats_in_view(PINHOLE, 100)
    assert (
        psnr(
            deep(backend, splats, PINHOLE, (0.2, 0.3, 0.4)).pixels,
            render(backend, splats, PINHOLE, (0.2, 0.3, 0.4)),
        )
        > 110
    )


def test_a_frame_for_blender_turns_its_depth_and_limit_over(backend):
    splats, limit = splats_in_view(PINHOLE, 100), slanted_limit(PINHOLE)
    turned = deep(backend, splats, PINHOLE, None, depth_limit=limit[::-1], for_blender=True)
    assert np.array_equal(turned.depth[::-1], deep(backend, splats, PINHOLE, depth_limit=limit).depth)


@pytest.mark.parametrize("logit", [-1.0, 5.0])
def test_a_flat_splat_s_depth_is_where_rays_meet_its_plane(backend, logit):
    camera, centre, turn = straight_camera(), (0.3, -0.2, 4), (0.5, 0.8, 0)
    splats = plain_splats([centre], [(1, 1, 1e-4)], [(1, 1, 1)], [turn], logit)
    frame = deep(backend, splats, camera)
    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    rays = np.dstack([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, np.ones_like(x)])
    normal = Rotation.from_rotvec(turn).apply((0, 0, 1))
    covered = frame.pixels[..., 3] > 0.1
    assert np.ptp(frame.depth[covered]) > 1.5
    assert frame.depth[covered] == pytest.approx((normal @ centre / (rays @ normal))[covered], rel=3e-3)


def test_per_pixel_order_does_not_pop_when_centres_change_places(backend):
    crossed = plain_splats(
        [(-0.2, 0, 4), (0.2, 0, 4)],
        [(0.6, 0.6, 0.01)] * 2,
        [(1, 0, 0), (0, 0, 1)],
        [(0, 0.6, 0), (0, -0.6, 0)],
    )
    before, after = (
        replace(straight_camera(), world_to_camera=affine((0, turn, 0))) for turn in (-1e-5, 1e-5)
    )

    def jump(**options):
        return np.abs(
            deep(backend, crossed, before, **options).pixels - deep(backend, crossed, after, **options).pixels
        ).max()

    assert jump() > 0.5
    assert jump(per_pixel_order=True) < 0.01


@pytest.mark.parametrize("depths", [(2, 6), (4, 4)], ids=["apart", "in one plane"])
def test_many_flat_layers_keep_their_order(backend, depths):
    camera = straight_camera(20, 12)
    layers = splats_in_view(camera, 90, pixels=(8, 12), logits=(-4, -2), span=(0.3, 0.7), depths=depths)
    layers = changed(layers, rotations=(1, 0, 0, 0), log_scales=np.minimum(layers.log_scales, (9, 9, -19)))
    ordered = deep(backend, layers, camera, per_pixel_order=True).pixels
    assert psnr(ordered, render(backend, layers, camera)) > 70


@pytest.mark.parametrize("camera", [PINHOLE, ORTHOGRAPHIC], ids=["pinhole", "orthographic"])
def test_a_thicket_of_faint_splats_is_ordered_exactly(backend, camera):
    camera = camera.resized(21, 11)
    splats = splats_in_view(camera, 400, pixels=(0.7, 5), logits=(-4, -1), depths=(4, 4.5))
    assert np.median((oracle_deep.fragments(splats, camera)[2] > 0).sum(-1)) > 60
    ordered = deep(backend, splats, camera, per_pixel_order=True).pixels
    assert psnr(ordered, oracle_deep.render(splats, camera, per_pixel=True)[0]) > 65


def test_lens_blur_matches_the_oracle(backend):
    camera = replace(PINHOLE, aperture_sigma=0.3, focus_distance=3.0)
    splats = splats_in_view(camera, 100)
    assert psnr(render(backend, splats, camera), oracle_deep.render(splats, camera)[0]) > 60
    assert psnr(render(backend, splats, camera), render(backend, splats, PINHOLE)) < 35


def test_styles_draw_solid_ellipses_and_dots(backend):
    camera = straight_camera()
    splats = plain_splats([(0, 0, 4), (1, 0, 4)], [(0.3, 0.2, 0.2)] * 2, [(1, 0.5, 0)] * 2)
    splats = changed(splats, opacity_logits=(-1, -4))
    solid = deep(backend, splats, camera, style="ellipsoids").pixels
    area = np.pi * (2 * 0.3 * camera.fx / 4) * (2 * 0.2 * camera.fy / 4)
    assert (solid[..., 3] > 0).sum() == (solid[..., 3] > 0.98).sum() == pytest.approx(area, rel=0.05)
    assert solid[int(camera.cy), int(camera.cx), 0] > 2 * solid[..., 0][solid[..., 3] > 0].min()
    dots = deep(backend, splats, camera, style="centres").pixels[..., 3]
    x = np.arange(camera.width) + 0.5
    assert 2 < dots.sum() < 6
    assert dots.sum(0) @ x / dots.sum() == pytest.approx(camera.cx + camera.fx / 8, abs=0.1)


@pytest.mark.parametrize("for_blender", [False, True])
@pytest.mark.parametrize(
    ("longitudes", "latitudes"), [((-np.pi, np.pi), (-np.pi / 2, np.pi / 2)), ((-1, 2), (-0.4, 1.1))]
)
def test_a_panorama_shows_each_splat_in_its_direction(cpu_backend, longitudes, latitudes, for_blender):
    random = np.random.default_rng(0)
    directions = random.normal(size=(60, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    pose = affine((0.3, 1, -0.2), (1, 2, 3))
    positions = (3 * directions - pose[:3, 3]) @ pose[:3, :3]
    splats = plain_splats(positions, np.full((60, 3), 0.15), np.ones((60, 3)), logit=1.0)
    renderer, (width, height) = Renderer(cpu_backend), (400, 200)
    options = {"longitudes": longitudes, "latitudes": latitudes, "for_blender": for_blender}
    frame = render_panorama(
        renderer, [Instance(renderer.upload(splats))], pose, width, height, None, **options
    )

    longitude = np.interp(np.arange(width) + 0.5, (0, width), longitudes)
    latitude = np.interp(np.arange(height) + 0.5, (0, height), latitudes)[:: 1 if for_blender else -1, None]
    rays = np.dstack(
        np.broadcast_arrays(
            np.cos(latitude) * np.sin(longitude), -np.sin(latitude), np.cos(latitude) * np.cos(longitude)
        )
    )
    angles = np.arccos((rays @ directions.T).clip(-1, 1))
    coverage = 1 - np.prod(1 - np.exp(-((3 * angles / 0.15) ** 2) / 2) / (1 + np.exp(-1)), axis=-1)
    assert psnr(frame.pixels[..., 3], coverage) > 38
    assert frame.depth[coverage > 0.5] == pytest.approx(3, rel=0.02)

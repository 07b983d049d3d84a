import re

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from blender_gs.capture.capture import View
from blender_gs.capture.pairing import pair_up
from blender_gs.capture.photos import fitted_camera, load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from blender_gs.core.errors import UserError
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo


def view_of(photo, width, height):
    camera = Camera(width, height, width, width, width / 2, height / 2, np.eye(4))
    return pair_up([View("a", camera, None)], [photo], [])[0]


def slopes(camera):
    across, down = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    return (across - camera.cx) / camera.fx, (down - camera.cy) / camera.fy


def world(x, y):
    """The colour that lies in each direction."""
    return 128 + 100 * np.stack([np.sin(30 * x), np.sin(30 * y), np.cos(20 * (x + y))], axis=-1)


@pytest.mark.parametrize("width", [None, 120])
@pytest.mark.parametrize(
    ("model", "bend"),
    [
        ("PINHOLE 800 600 700 700 410 295", lambda radius: radius),
        ("SIMPLE_RADIAL 800 600 700 410 295 -0.16", lambda radius: radius * (1 - 0.16 * radius**2)),
        ("SIMPLE_RADIAL 800 600 700 410 295 0.2", lambda radius: radius * (1 + 0.2 * radius**2)),
        ("OPENCV_FISHEYE 800 600 700 700 410 295 0 0 0 0", np.arctan),
    ],
)
def test_photos_come_out_as_their_pinhole_camera_sees_the_world(tmp_path, model, bend, width):
    write_colmap_text(tmp_path, ring_of_cameras(1), [], [], model)
    x, y = slopes(Camera(400, 300, 350, 350, 205, 147.5, np.eye(4)))
    radii = np.linspace(0, 1.4, 2000)
    unbend = np.interp(np.hypot(x, y), bend(radii), radii) / np.hypot(x, y)
    write_photo(tmp_path / "images_2/photo_00.png", np.rint(world(x * unbend, y * unbend)).astype(np.uint8))

    camera, pixels = load_photo(read_capture(tmp_path).views[0], width)
    error = np.abs(pixels - world(*slopes(camera)))
    assert error.mean() < 1  # half a pixel's shift would give 1.8 or more
    assert error.max() < 10  # so no blank border either
    assert camera.width == width or camera.fx == pytest.approx(350, rel=0.01)


def test_a_jpeg_decoded_at_a_fraction_stays_aligned(tmp_path):
    camera = Camera(1001, 747, 1001, 1001, 500.5, 373.5, np.eye(4))
    write_photo(
        tmp_path / "a.jpg", np.rint(world(*slopes(camera))).astype(np.uint8), quality=100, subsampling=0
    )
    camera, pixels = load_photo(view_of(tmp_path / "a.jpg", 1001, 747), 110)
    assert np.abs(pixels - world(*slopes(camera))).mean() < 0.8


@pytest.mark.parametrize(
    ("size", "width", "expected"),
    [
        ((1297, 840), None, (1297, 840)),
        ((1297, 840), 648, (648, 420)),
        ((1297, 840), 2000, (1297, 840)),
        ((4000, 3000), None, (1600, 1200)),
        ((3000, 4000), None, (1200, 1600)),
        ((4000, 3000), 2000, (2000, 1500)),
    ],
)
def test_sizes(size, width, expected):
    camera = fitted_camera(view_of(None, *size), width)
    assert (camera.width, camera.height) == expected


@pytest.mark.parametrize(
    ("pixel", "expected"),
    [
        (np.uint8(77), [77] * 3),
        (np.uint16(77 * 257), [77] * 3),
        (np.array([200, 100, 50, 51], np.uint8), [40, 20, 10]),
        (np.array([200, 51], np.uint8), [40] * 3),
    ],
)
def test_pixel_formats(tmp_path, pixel, expected):
    write_photo(tmp_path / "a.png", np.full((6, 8, *pixel.shape), pixel))
    assert (load_photo(view_of(tmp_path / "a.png", 8, 6))[1] == expected).all()


def test_exif_rotation_is_applied_only_where_the_model_did(tmp_path):
    stored = np.arange(60 * 80 * 3).reshape(60, 80, 3).astype(np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    write_photo(tmp_path / "a.png", stored, exif=exif)
    np.testing.assert_array_equal(load_photo(view_of(tmp_path / "a.png", 80, 60))[1], stored)
    np.testing.assert_array_equal(load_photo(view_of(tmp_path / "a.png", 60, 80))[1], np.rot90(stored, -1))


def test_a_cut_photo_is_named(tmp_path):
    write_photo(tmp_path / "a.jpg", np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8))
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:1500])
    with pytest.raises(UserError, match=r"Cannot read the photo .*a\.jpg"):
        load_photo(view_of(tmp_path / "a.jpg", 80, 60))


def test_a_portrait_heic(tmp_path):
    stored, exif = np.zeros((64, 96, 3), np.uint8), Image.Exif()
    stored[:32, :32], exif[ExifTags.Base.Orientation] = 200, 6
    pillow_heif.from_pillow(Image.fromarray(stored)).save(tmp_path / "a.heic", exif=exif.tobytes())
    for expected in (stored, np.rot90(stored, -1)):
        pixels = load_photo(view_of(tmp_path / "a.heic", *expected.shape[1::-1]))[1]
        assert np.abs(pixels - expected.astype(float)).mean() < 2


def test_a_colour_profile_is_converted_to_srgb(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    swapped = re.sub(b"[rb]XYZ", lambda tag: b"bXYZ" if tag[0] == b"rXYZ" else b"rXYZ", profile)
    write_photo(tmp_path / "a.png", np.full((6, 8, 3), (200, 100, 50), np.uint8), icc_profile=swapped)
    np.testing.assert_allclose(load_photo(view_of(tmp_path / "a.png", 8, 6))[1][0, 0], (50, 100, 200), atol=1)

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, uniform_filter1d

from blender_gs.capture.sfm.hdr import HLG, PQ
from blender_gs.capture.sfm.spacing import well_spaced
from blender_gs.capture.sfm.video import write_frames
from blender_gs.core.errors import UserError
from blender_gs.core.progress import SILENT
from tests.capture.walk import write_clip

PATCHES = np.array([[[190, 60, 50], [60, 150, 70]], [[50, 70, 180], [118, 118, 118]]])
BT709_TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def as_hdr(levels, transfer):
    """sRGB with white at 203 nits, through the encoding side of BT.2100."""
    nits = 203 * ((levels / 255 + 0.055) / 1.055) ** 2.4 @ BT709_TO_2020.T
    if transfer == PQ:
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    scene = nits / 1000 * (nits @ (0.2627, 0.678, 0.0593) / 1000)[..., None] ** (-0.2 / 1.2)
    return np.where(
        scene < 1 / 12, np.sqrt(3 * scene), 0.178833 * np.log(np.abs(12 * scene - 0.284669)) + 0.559911
    )


@pytest.mark.parametrize(("transfer", "rotation"), [(HLG, -90), (PQ, 90), (None, 180), (None, 0)])
def test_a_clip_comes_out_upright_and_in_srgb(tmp_path, transfer, rotation):
    stored = np.rot90(PATCHES, -rotation // 90).repeat(48, axis=0).repeat(80, axis=1)
    frame = (
        np.rint(65535 * as_hdr(stored, transfer)).astype(np.uint16) if transfer else stored.astype(np.uint8)
    )
    write_clip(tmp_path / "a.mov", [frame] * 4, rotation=rotation, transfer=transfer)
    (photo,) = write_frames(tmp_path / "a.mov", tmp_path / "frames", SILENT)
    pixels = np.asarray(Image.open(photo))
    height, width, _ = pixels.shape
    assert (width, height) == ((96, 160) if rotation % 180 else (160, 96))
    np.testing.assert_allclose(pixels[height // 4 :: height // 2, width // 4 :: width // 2], PATCHES, atol=5)


@pytest.mark.parametrize("shift", [0, 6])
def test_an_interlaced_clip_gives_frames_of_one_moment(tmp_path, shift):
    wall = (128 + 300 * gaussian_filter(np.random.default_rng(0).normal(size=(96, 200)), 2)).clip(0, 255)
    frame = wall[:, :160].copy()
    frame[1::2] = wall[1::2, shift : shift + 160]
    write_clip(tmp_path / "a.mov", [np.dstack([frame] * 3).astype(np.uint8)] * 4)
    (photo,) = write_frames(tmp_path / "a.mov", tmp_path / "frames", SILENT)
    assert np.abs(np.asarray(Image.open(photo).convert("L")) - wall[:, :160]).mean() < 4


def test_frames_are_sharp_and_spaced_by_movement_not_time():
    random = np.random.default_rng(0)
    noise = random.normal(size=(180, 1400))
    wall = (128 + 700 * gaussian_filter(noise, 8) + 40 * gaussian_filter(noise, 1)).clip(0, 255)
    speeds = np.repeat([1, 0, 4], [200, 200, 150])
    places = 5 + speeds.cumsum() + random.integers(-1, 2, len(speeds))  # a hand shakes
    views = (wall[:, place : place + 320] for place in places)
    frames = (uniform_filter1d(view, 5) if index % 3 else view for index, view in enumerate(views))
    chosen = np.array(list(well_spaced(enumerate(frame.astype(np.uint8) for frame in frames), 10_000)))
    assert np.mean(chosen % 3 == 0) > 0.9
    assert 0.03 * 320 <= np.diff(places[chosen]).min() <= np.diff(places[chosen]).max() <= 0.12 * 320


def test_a_time_lapse_keeps_every_frame():
    wall = 128 + 500 * gaussian_filter(np.random.default_rng(0).normal(size=(180, 1400)), 4)
    frames = [wall[:, place : place + 320].clip(0, 255).astype(np.uint8) for place in range(0, 1000, 50)]
    assert list(well_spaced(enumerate(frames), 10_000)) == list(range(20))


@pytest.mark.parametrize(("length", "cause"), [(0, "empty"), (-300, "damaged or cut short")])
def test_a_damaged_video_is_named(tmp_path, length, cause):
    write_clip(tmp_path / "a.mp4", np.zeros((3, 32, 32, 3), np.uint8))
    (tmp_path / "a.mp4").write_bytes((tmp_path / "a.mp4").read_bytes()[:length].partition(b"moov")[0])
    with pytest.raises(UserError, match=rf"a\.mp4: it is {cause}"):
        write_frames(tmp_path / "a.mp4", tmp_path / "frames", SILENT)

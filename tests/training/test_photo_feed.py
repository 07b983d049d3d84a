from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from blender_gs.core.progress import Observer
from blender_gs.training.loop import photo_feed
from blender_gs.training.loop.photo_feed import PhotoFeed
from blender_gs.training.photos import photo_set, shelf
from blender_gs.training.settings.presets import PRESETS
from blender_gs.training.settings.schedule import schedule_of

from .room import arc_of_cameras, room_capture
from .test_cutouts import cut
from .test_depth_prior import write_depths
from .test_exposure import expose, random_stops
from .test_preparation import prepared
from .test_standard import trained

PAPER = PRESETS["paper"].recipe


@pytest.fixture
def capture(tmp_path):
    return room_capture(tmp_path, [camera.resized(96, 72) for camera in arc_of_cameras()], vignette=0.6)


def feed_of(capture, recipe=PAPER):
    return PhotoFeed(prepared(capture, recipe=recipe), recipe, np.random.default_rng(0), Observer())


def deal(feed, downscale=1):
    return feed.deal(schedule_of(PAPER).plan(1)._replace(downscale=downscale))


def test_each_round_deals_every_photo_once_with_its_own_camera(capture):
    feed = feed_of(capture)
    dealt = [deal(feed, downscale) for downscale in [4] * 5 + [2] * 15 + [1] * 16]
    assert [dealt[index]["photo"].shape for index in (0, 5, 20)] == [(3, 18, 24), (3, 36, 48), (3, 72, 96)]
    photos = {view.camera.world_to_camera.tobytes(): view.photo for view in capture.views}
    rounds = np.reshape([photos[step["camera"].world_to_camera.tobytes()] for step in dealt], (3, 12))
    assert all(len(set(files)) == 12 for files in rounds)
    assert list(rounds[0]) != list(rounds[1])
    for file, step in zip(rounds[2], dealt[24:], strict=True):
        np.testing.assert_array_equal(step["photo"].permute(1, 2, 0), Image.open(file))


def test_noise_goes_behind_opaque_photos_only_when_asked_for(capture):
    plain, noisy = feed_of(capture), feed_of(capture, replace(PAPER, background_noise=1.0))
    assert {deal(plain)["background"] for _ in range(3)} == {(0, 0, 0)}
    assert len({deal(noisy)["background"] for _ in range(3)}) == 3


def test_queued_photos_are_kept_within_a_limit(capture, monkeypatch):
    monkeypatch.setattr(photo_feed, "MOST_BYTES", 2.5 * 3 * 96 * 72)
    feed = feed_of(capture)
    assert [deal(feed) and feed.is_due() for _ in range(3)] == [False, False, True]
    feed.settle()
    assert not feed.is_due()


@pytest.mark.parametrize("is_disk_full", [False, True])
def test_photos_that_do_not_fit_in_memory_train_the_same(capture, tmp_path, monkeypatch, is_disk_full):
    expose(capture.views, random_stops(12))
    capture, depths = cut(capture, "mask", "intruders"), write_depths(capture, tmp_path / "depths")
    expected = trained(capture, 30, depths=depths).splats()
    decoded, load_layers = [], photo_set.load_layers
    monkeypatch.setattr(photo_set, "load_layers", lambda *given: decoded.append(1) or load_layers(*given))
    monkeypatch.setattr(photo_set, "room_for_photos", lambda device: 100_000)
    monkeypatch.setattr(shelf, "SPARE_BYTES", 2**62 * is_disk_full)
    files = set(tmp_path.iterdir())
    np.testing.assert_equal(
        vars(trained(capture, 30, depths=depths, scratch=tmp_path).splats()), vars(expected)
    )
    assert (len(decoded) > 10) == is_disk_full
    assert set(tmp_path.iterdir()) == files

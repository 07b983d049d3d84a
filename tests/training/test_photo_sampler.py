import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from blender_gs.core.progress import Observer
from blender_gs.training.loop import trainer
from blender_gs.training.loop.photo_sampler import PhotoSampler
from blender_gs.training.photos import disk_cache, photo_set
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


def sampler_of(capture, recipe=PAPER):
    return PhotoSampler(prepared(capture, recipe=recipe), recipe, np.random.default_rng(0), Observer())


def target_of(sampler, downscale=1):
    return sampler.next_target(schedule_of(PAPER).plan(1)._replace(downscale=downscale))


def test_each_epoch_has_every_photo_once_with_its_own_camera(capture):
    sampler = sampler_of(capture)
    targets = [target_of(sampler, downscale) for downscale in [4] * 5 + [2] * 15 + [1] * 16]
    assert [targets[index].photo.shape for index in (0, 5, 20)] == [(3, 18, 24), (3, 36, 48), (3, 72, 96)]
    photos = {view.camera.world_to_camera.tobytes(): view.photo for view in capture.views}
    epochs = np.reshape([photos[step.camera.world_to_camera.tobytes()] for step in targets], (3, 12))
    assert all(len(set(files)) == 12 for files in epochs)
    assert list(epochs[0]) != list(epochs[1])
    for file, step in zip(epochs[2], targets[24:], strict=True):
        np.testing.assert_array_equal(step.photo.read().transpose(1, 2, 0), Image.open(file))


def test_noise_goes_behind_opaque_photos_only_when_asked_for(capture):
    plain, noisy = sampler_of(capture), sampler_of(capture, replace(PAPER, background_noise=1.0))
    assert {target_of(plain).background for _ in range(3)} == {(0, 0, 0)}
    assert len({target_of(noisy).background for _ in range(3)}) == 3


def test_queued_photos_are_kept_within_a_limit(capture, monkeypatch):
    monkeypatch.setattr(trainer, "MOST_QUEUED_BYTES", 2.5 * 3 * 96 * 72)
    training, have_happened = trainer.Trainer(capture, replace(PAPER, warmup_steps=0), device="cpu"), []
    for _ in range(3):
        training.step()
        have_happened.append(training.loss is not None)
    assert have_happened == [False, False, True]


@pytest.mark.parametrize("is_disk_full", [False, True])
def test_photos_that_do_not_fit_in_memory_train_the_same(capture, tmp_path, monkeypatch, is_disk_full):
    expose(capture.views, random_stops(12))
    capture, depths = cut(capture, "mask", "intruders"), write_depths(capture, tmp_path / "depths")
    expected = trained(capture, 30, depths=depths).splats()
    decoded, load_layers = [], photo_set.load_layers
    monkeypatch.setattr(photo_set, "load_layers", lambda *given: decoded.append(1) or load_layers(*given))
    monkeypatch.setattr(photo_set, "room_for_photos", lambda device: 100_000)
    monkeypatch.setattr(disk_cache, "SPARE_BYTES", 2**62 * is_disk_full)
    files = set(tmp_path.iterdir())
    np.testing.assert_equal(
        vars(trained(capture, 30, depths=depths, archive=tmp_path / "photos.zip").splats()), vars(expected)
    )
    assert (len(decoded) > 10) == is_disk_full
    assert set(tmp_path.iterdir()) == files


@pytest.mark.parametrize("room", [2**30, 100_000], ids=["in memory", "swapped"])
def test_a_resume_decodes_only_the_photos_that_have_changed(capture, tmp_path, monkeypatch, room):
    expose(capture.views, random_stops(12))
    capture, depths = cut(capture, "mask", "intruders"), write_depths(capture, tmp_path / "depths")
    monkeypatch.setattr(photo_set, "room_for_photos", lambda device: room)
    monkeypatch.setattr(disk_cache, "SPARE_BYTES", 0)
    archive, decoded, load_layers = tmp_path / "photos.zip", [], photo_set.load_layers
    first = prepared(capture, depths=depths, archive=archive)
    first.archive_photos()
    monkeypatch.setattr(
        photo_set, "load_layers", lambda view, *rest: decoded.append(view) or load_layers(view, *rest)
    )

    def layers(preparation):
        return [[layer and layer.read() for layer in preparation.photos[index]] for index in range(12)]

    def decoded_in_resume(calibration=first.calibration):
        decoded.clear()
        resumed = prepared(capture, depths=depths, archive=archive, calibration=calibration)
        if calibration is first.calibration:
            np.testing.assert_equal(layers(resumed), layers(first))
        return len(decoded)

    assert decoded_in_resume() == 0
    os.utime(capture.views[3].mask, (1, 1))
    assert decoded_in_resume() == 1
    assert decoded_in_resume(replace(first.calibration, vignette=0.2)) == 12
    damaged = bytearray(archive.read_bytes())
    damaged[1000] ^= 1
    archive.write_bytes(damaged)
    assert decoded_in_resume() == 2
    archive.write_bytes(damaged[:5000])
    assert decoded_in_resume() == 12

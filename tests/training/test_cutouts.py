from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.casual import with_border, with_intruders
from blender_gs.core.errors import UserError
from blender_gs.film.stills import SplatRenderer
from blender_gs.training.loop.trainer import Trainer
from blender_gs.training.photos.blank_border import blank_border
from blender_gs.training.settings.presets import PRESETS
from tests.synthetic import write_photo

from .room import arc_of_cameras, nearest_surface, room_capture, trace
from .test_preparation import STANDARD, prepared, start_of
from .test_standard import trained

NO_START = replace(STANDARD, stereo_photos=0)  # cutouts are judged by a stereo pass of their own


def on_ball(view):
    return np.uint8(255) * (np.linalg.norm(trace(view.camera)[1], axis=-1) < 1)


def cut(capture, kind, what, seed=0):
    """Cuts out the walls or some intruders, by alpha, a mask file or black paint."""
    views, random = [], np.random.default_rng(seed)
    for view in capture.views:
        photo = Image.open(view.photo)
        photo, mask = map(
            np.asarray, (photo, on_ball(view)) if what == "walls" else with_intruders(photo, random)
        )
        if kind == "mask":
            view = replace(view, mask=view.photo.with_suffix(".mask.png"))
            write_photo(view.mask, mask)
        painted = {"mask": photo, "alpha": np.dstack([photo, mask]), "black": photo * (mask[..., None] > 0)}
        write_photo(view.photo, painted[kind])
        views.append(view)
    return replace(capture, views=tuple(views))


@pytest.mark.parametrize("kind", ["alpha", "mask"])
def test_what_outlines_a_subject_is_empty(tmp_path, kind):
    capture = cut(room_capture(tmp_path), kind, "walls")
    preparation = prepared(capture)
    photo = preparation.photos[4]
    assert photo.mask is None
    np.testing.assert_array_equal(photo.alpha.read(), on_ball(capture.views[4]))
    assert not photo.colors.read()[:, photo.alpha.read() == 0].any()
    assert (np.linalg.norm(start_of(preparation, STANDARD).positions, axis=1) < 1).mean() > 0.95


@pytest.mark.parametrize("unmasked", [(3,), (2, 5, 8)])
def test_photos_that_lack_their_subject_s_mask_leave_no_fog(tmp_path, unmasked):
    capture = cut(room_capture(tmp_path), "mask", "walls")
    views = [replace(view, mask=None) if at in unmasked else view for at, view in enumerate(capture.views)]
    trainer = Trainer(replace(capture, views=tuple(views)), STANDARD.lasting(300), device="cpu")
    trainer.run()
    assert f"{len(unmasked)} of 12 photos have no mask round the subject, and are left out." in trainer.notes
    renderer = SplatRenderer(trainer.splats(), device="cpu")
    for view in views:
        coverage, is_ball = renderer.render(view.camera)[..., 3], on_ball(view) > 0
        assert coverage[~is_ball].mean() < 0.01
        assert coverage[is_ball].mean() > 0.95


def test_photos_with_no_intruder_to_mask_are_kept(tmp_path):
    capture = cut(room_capture(tmp_path), "mask", "intruders")
    views = [replace(view, mask=None) if at % 3 == 0 else view for at, view in enumerate(capture.views)]
    assert prepared(replace(capture, views=tuple(views))).photos[3].mask is None


@pytest.mark.parametrize("kind", ["alpha", "mask"])
def test_what_hides_things_that_other_photos_show_is_ignored(tmp_path, kind):
    preparation = prepared(cut(room_capture(tmp_path), kind, "intruders"))
    assert preparation.photos[4].alpha is None
    assert 0.6 < (preparation.photos[4].mask.read() > 0).mean() < 0.98
    splats = start_of(preparation)
    assert np.median(nearest_surface(splats.positions)[0]) < 0.06
    assert np.ptp(splats.sh[:, 0], axis=1).max() < 0.6  # the room is nearly grey


def test_the_papers_recipe_tells_the_meanings_apart_too(tmp_path):
    capture = cut(room_capture(tmp_path), "alpha", "intruders")
    assert prepared(capture, recipe=PRESETS["paper"].recipe).photos[0].alpha is None


def test_the_meaning_can_be_set(tmp_path):
    capture = cut(room_capture(tmp_path), "mask", "walls")
    photo = prepared(capture, recipe=replace(NO_START, mask_meaning="ignore")).photos[4]
    np.testing.assert_array_equal(photo.mask.read(), on_ball(capture.views[4]))
    with pytest.raises(UserError, match="auto, ignore, empty"):
        replace(STANDARD, mask_meaning="both")


def test_ignored_pixels_change_nothing(tmp_path):
    cameras = [camera.resized(96, 72) for camera in arc_of_cameras()]
    capture = cut(room_capture(tmp_path, cameras), "mask", "intruders")
    first = trained(capture, 40).splats()
    for view in capture.views:
        is_kept = np.asarray(Image.open(view.mask))[..., None] > 0
        write_photo(view.photo, np.where(is_kept, Image.open(view.photo), np.uint8(200)))
    np.testing.assert_equal(vars(trained(capture, 40).splats()), vars(first))


def test_blank_borders_are_ignored(tmp_path):
    capture = room_capture(tmp_path)
    for view in capture.views:
        with_border(Image.open(view.photo)).save(view.photo, "JPEG", quality=90)
    is_blank = np.asarray(with_border(Image.new("RGB", (160, 120), "white")))[..., 0] == 0
    mask = prepared(capture, recipe=NO_START).photos[2].mask.read()
    assert (mask[is_blank] > 0).mean() < 0.01
    assert (mask[~is_blank] > 0).mean() > 0.9


def test_a_black_backdrop_is_no_border(tmp_path):
    assert prepared(cut(room_capture(tmp_path), "black", "walls"), recipe=NO_START).photos[2].mask is None


def test_only_black_that_reaches_in_from_an_edge_may_be_a_border():
    colors = np.full((3, 40, 60), 100, np.uint8)
    colors[:, 10:30, 20:40] = colors[:, :5, 50] = 0
    assert blank_border(colors) is None
    assert blank_border(0 * colors) is None
    colors[:, 20:, :3] = 0
    filled = blank_border(colors)
    assert not filled[20:, :3].any()
    assert filled[:, 3:].all()
    assert (filled[18:, :5] < 255).all()
    assert (filled[:, 5:] == 255).all()

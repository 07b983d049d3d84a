import itertools

import numpy as np
import pytest
from PIL import ExifTags, Image

from blender_gs.capture.lens import photo_warp
from blender_gs.capture.photos import load_layers, load_map
from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError
from tests.synthetic import ring_of_cameras, write_colmap_text, write_photo

KEPT = np.zeros((48, 64), bool)
KEPT[:24, 16:] = True
LEVELS = 255 * KEPT.astype(np.uint8)


@pytest.mark.parametrize(
    "name",
    [
        "masks/photo_02.png",
        "masks/photo_02.png.png",
        "Masks/PHOTO_02.tif",
        "masks_2/photo_02.mask.png",
        "images/photo_02.png.mask.png",
        "images/photo_02_mask.png",
    ],
)
def test_masks_are_found_and_only_some_photos_need_one(project, name):
    write_photo(project / name, LEVELS)
    photos = [load_layers(view) for view in read_capture(project).views]
    assert [photo.mask is not None for photo in photos] == [index == 2 for index in range(9)]
    np.testing.assert_array_equal(photos[2].mask, LEVELS)
    assert (photos[2].colors == 2).all()


@pytest.mark.parametrize(
    "pixels",
    [
        KEPT,
        KEPT.astype(np.uint8),
        65535 * KEPT.astype(np.uint16),
        np.dstack([LEVELS] * 3),
        np.dstack([0 * LEVELS] * 3 + [LEVELS]),
        np.dstack([LEVELS] * 3 + [LEVELS | 255]),
        LEVELS.repeat(3, axis=0).repeat(3, axis=1),
    ],
    ids=["1 bit", "0 and 1", "16 bits", "RGB", "in alpha", "opaque RGBA", "larger"],
)
def test_masks_as_programs_save_them(project, pixels):
    write_photo(project / "masks/photo_00.png", pixels)
    np.testing.assert_array_equal(load_layers(read_capture(project).views[0]).mask > 127, KEPT)


def test_alpha_is_apart_from_the_mask(project):
    write_photo(project / "images/photo_00.png", np.dstack([LEVELS | 200] * 3 + [LEVELS]))
    photo = load_layers(read_capture(project).views[0])
    assert photo.mask is None
    np.testing.assert_array_equal([photo.alpha, *photo.colors], [LEVELS] * 4)


def test_a_mask_of_another_shape_is_named(project):
    write_photo(project / "masks/photo_00.png", LEVELS[:30])
    with pytest.raises(UserError, match=r"mask .*photo_00\.png is 64x30"):
        read_capture(project)


@pytest.mark.parametrize(
    ("suffix", "posed_turns", "mask_turns"),
    [*itertools.product([".png"], [0, -1], [0, -1]), (".tif", 0, 0), (".tif", 0, -1), (".tif", -1, -1)],
)
def test_photo_mask_and_map_agree_whichever_was_turned(tmp_path, suffix, posed_turns, mask_turns):
    exif, expected = Image.Exif(), np.rot90(LEVELS, posed_turns)
    exif[ExifTags.Base.Orientation] = 6
    write_colmap_text(tmp_path, ring_of_cameras(1, *expected.shape[::-1]), [], [])
    write_photo(tmp_path / f"images/photo_00{suffix}", np.dstack([LEVELS] * 3), exif=exif)
    write_photo(tmp_path / "masks/photo_00.png", np.rot90(LEVELS, mask_turns))
    (view,) = read_capture(tmp_path).views
    photo, values = load_layers(view), load_map(view, np.rot90(LEVELS, mask_turns)[::2, ::2], nearest=True)
    np.testing.assert_array_equal([photo.colors[0], photo.mask, values], [expected] * 3)
    assert view.orientation == (1 if posed_turns else 6)
    if (warp := photo_warp(view)) is not None:
        decoded = np.asarray(Image.open(view.photo))[..., 0]
        columns, rows = (warp[1::2, 1::2] * decoded.shape[::-1]).astype(int).T
        frame = np.indices((17, 17)).T[1::2, 1::2] / 16 * expected.shape[::-1]
        assert np.mean(decoded[rows, columns] == expected[*frame.astype(int).T[::-1]]) == 1

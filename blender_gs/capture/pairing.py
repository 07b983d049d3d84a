"""Giving each posed view its photo and its mask."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import UserError
from .capture import View, sample
from .finder import (
    MASK_ENDINGS,
    MASK_FOLDER,
    NOT_PHOTOS,
    PHOTO_FOLDER,
    PHOTO_SUFFIXES,
    Finder,
    find_companions,
    subfolders,
    without_photo_suffix,
)
from .lens import cube_views
from .photo_file import QUARTER_TURNS, check_whole, has_shape, opened, orientations
from .photos import grid_size, map_turn

ENOUGH = 0.8  # of the photos, for a folder to be preferred to a complete one of smaller copies


@dataclass(frozen=True)
class PhotoFolder:
    path: Path
    photos: list[Path | None]
    fit: int  # 0: another shape than the cameras'; 1: their shape; 2: their size, or a whole multiple

    @property
    def count(self) -> int:
        return len(self.photos) - self.photos.count(None)


def choose_folder(
    views: Sequence[View], homes: Sequence[Path], given: Path | None, finder: Finder
) -> PhotoFolder:
    """Of the folders in `homes`, the first that has most of the photos at a size that fits the cameras."""
    names, choices = [view.name for view in views], []
    for folder, search in [(given, True)] if given else _candidates(homes):
        photos = finder.photos(folder, names, search=search)
        pairs = [(view, photo) for view, photo in zip(views, photos, strict=True) if photo]
        fits = sorted(_fit(*pair) for pair in sample(pairs, 5))
        choices.append(PhotoFolder(folder, photos, fits[len(fits) // 2] if fits else 0))
        # Smaller copies come later, and are no better for being an exact fraction.
        if choices[-1].count >= ENOUGH * len(views) and choices[-1].fit == 2:
            break
    fitting = [choice for choice in choices if choice.fit] or choices
    most = max(choice.count for choice in fitting)
    whole = [choice for choice in fitting if choice.count >= ENOUGH * most]
    return next((each for each in whole if each.fit == 2 and not _is_shrunk_copy(each, whole[0])), whole[0])


def pair_up(views: Sequence[View], photos: Sequence[Path | None], homes: Sequence[Path]) -> list[View]:
    """The views with their photos and masks, and each 360-degree photo as six."""
    views = [attach_photo(view, photo) for view, photo in zip(views, photos, strict=True)]
    masks = find_masks(views, homes)
    return [face for pair in zip(views, masks, strict=True) for face in cube_views(_attach_mask(*pair))]


def attach_photo(view: View, photo: Path | None) -> View:
    """The view with its camera on the pixel grid of `photo`, which is often a shrunk copy.

    COLMAP poses the pixels as they are stored, and other programs first turn them as EXIF says.
    """
    if photo is None:
        return view
    with opened(photo) as image:
        check_whole(photo, image)
        size, (applied, pending) = image.size, orientations(image)
    grid, turn = grid_size(view), 1
    if not has_shape(size, grid):
        if not (has_shape(size[::-1], grid) and {applied, pending} & QUARTER_TURNS.keys()):
            raise UserError(
                f"{photo} is {size[0]}x{size[1]}, which is no scaled copy of its camera's "
                f"{grid[0]}x{grid[1]}. Use the photos that the model was made from, neither turned nor "
                "cropped, and undistorted only if the model is."
            )
        turn, pending = (pending, 1) if pending in QUARTER_TURNS else (QUARTER_TURNS[applied], applied)
        size = size[::-1]
    return replace(view, camera=view.camera.resized(*size), photo=photo, turn=turn, orientation=pending)


def find_masks(views: Sequence[View], homes: Sequence[Path]) -> list[Path | None]:
    """A view's own, or else one beside its photo, or else one in a folder of masks."""
    finder = Finder()
    places = [*homes, *dict.fromkeys(up for view in views if view.photo for up in view.photo.parents[:2])]
    folders = [
        folder
        for place in dict.fromkeys(places)
        for folder in sorted(subfolders(place), key=lambda path: (len(path.name), path))
        if MASK_FOLDER.fullmatch(folder.name)
    ]
    apart = find_companions(views, folders, PHOTO_SUFFIXES, ("", *MASK_ENDINGS)) if folders else None

    def beside(photo: Path) -> Path | None:
        stems = (photo.name, without_photo_suffix(photo.name))
        names = (f"{stem}{ending}.png" for stem in stems for ending in MASK_ENDINGS)
        folder = photo.parent
        return next(filter(None, (finder.child(folder, name) for name in names)), None)

    return [
        view.photo and (view.mask or beside(view.photo) or (apart[index] if apart else None))
        for index, view in enumerate(views)
    ]


def _attach_mask(view: View, mask: Path | None) -> View:
    if mask:
        with opened(mask) as image:
            check_whole(mask, image)
            size = image.size
        if not has_shape(size[::-1] if map_turn(view, size) in QUARTER_TURNS else size, grid_size(view)):
            raise UserError(
                f"The mask {mask} is {size[0]}x{size[1]}, which is not the shape of its photo. "
                f"Make it again from {view.photo}, or remove it."
            )
    return replace(view, mask=mask)


def _candidates(homes: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """images, images_2 and so on, the other usual names, the homes themselves, and their other folders.

    Each comes with whether its whole tree may be searched.
    """
    others = []
    for home in homes:
        usual = []
        for folder in subfolders(home):
            if match := PHOTO_FOLDER.fullmatch(folder.name):
                usual.append((match[1].lower() != "images", int(match[2] or 1), folder))
            elif not NOT_PHOTOS.fullmatch(folder.name):
                others.append(folder)
        yield from ((folder, True) for *_, folder in sorted(usual))
    yield from ((folder, False) for folder in (*homes, *others))


def _is_shrunk_copy(choice: PhotoFolder, first: PhotoFolder) -> bool:
    return choice.path.name.lower().startswith(f"{first.path.name.lower()}_")


def _fit(view: View, photo: Path) -> int:
    with suppress(UserError):
        sides = attach_photo(view, photo).camera.width, view.camera.width
        return 2 if abs(max(sides) / round(max(sides) / min(sides)) - min(sides)) < 1 else 1
    return 0

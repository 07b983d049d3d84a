"""Giving each posed view its photo and its mask."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from pathlib import Path

from ..core.errors import UserError
from .capture import NO_POINTS, Points, View, sample
from .finder import (
    MASK_ENDINGS,
    MASK_FOLDER,
    MASK_LIKE,
    NOT_PHOTOS,
    PHOTO_FOLDER,
    PHOTO_SUFFIXES,
    Finder,
    files_below,
    find_companions,
    subfolders,
    without_photo_suffix,
)
from .lens import cube_views
from .photo_file import QUARTER_TURNS, check_whole, has_shape, opened, orientations
from .photos import grid_size, map_turn
from .repairs import unstretched
from .turns import Choice, settled, turn_choice

ENOUGH = 0.8  # the share of the photos that a folder needs, to beat a complete one of smaller copies
MOST_DEEPER_FOLDERS = 200
SET_ASIDE = re.compile("reject|trash|delet|remov|exclu|unused|blur|bad", re.IGNORECASE)


class Fit(IntEnum):
    """How well photos fit their cameras' pixel grid."""

    NONE = 0
    ADAPTED = 1  # only once they are turned or stretched
    SHAPE = 2
    SIZE = 3  # or a whole multiple or fraction of it


@dataclass(frozen=True)
class PhotoFolder:
    path: Path
    photos: list[Path | None]
    fit: Fit

    @property
    def count(self) -> int:
        return len(self.photos) - self.photos.count(None)

    def notes(self, homes: Sequence[Path]) -> list[str]:
        """Names the folders of the photos, unless they are where the user would expect them."""
        is_usual = self.path in homes or (
            self.path.parent in homes and PHOTO_FOLDER.fullmatch(self.path.name)
        )
        others = {photo.parent for photo in self.photos if photo and not photo.is_relative_to(self.path)}
        folders = [self.path] * bool(self.count and (others or not is_usual)) + sorted(others)
        return [f"The photos were taken from {', '.join(map(str, folders))}"] if folders else []


def choose_folder(
    names: Sequence[str],
    view_of: Callable[[int, Path], View],
    homes: Sequence[Path],
    given: Path | None,
    finder: Finder,
) -> PhotoFolder:
    """Chooses the first folder that has most of the photos, at a size that fits the cameras.

    `homes` are the project's folders, in which to look. `view_of` makes the view for a name's index and a
    candidate photo.
    """

    def looked_into(candidates: Iterable[tuple[Path, bool]]) -> Iterator[PhotoFolder]:
        for folder, search in candidates:
            photos = finder.photos(folder, names, search=search)
            found = [(index, photo) for index, photo in enumerate(photos) if photo]
            fits = sorted(_fit(view_of, *each) for each in sample(found, 5))
            yield (choice := PhotoFolder(folder, photos, fits[len(fits) // 2] if fits else Fit.NONE))
            # Smaller copies come later, and are no better for being an exact fraction.
            if choice.count >= ENOUGH * len(names) and choice.fit == Fit.SIZE:
                break

    choices = list(looked_into([(given, True)] if given else _candidates(homes)))
    if not given and max(choice.count for choice in choices) < ENOUGH * len(names):
        choices += [each for each in looked_into(_far_candidates(homes)) if each.fit]
    fitting = (
        [each for each in choices if each.fit >= Fit.SHAPE]
        or [each for each in choices if each.fit]
        or choices
    )
    most = max(choice.count for choice in fitting)
    whole = [choice for choice in fitting if choice.count >= ENOUGH * most]
    best = next(
        (each for each in whole if each.fit == Fit.SIZE and not _is_shrunk_copy(each, whole[0])), whole[0]
    )
    # The photos may be spread over folders. One that shares a photo with the best holds copies instead.
    for other in fitting if best.count < ENOUGH * len(names) else ():
        pairs = list(zip(best.photos, other.photos, strict=True))
        if not (any(map(all, pairs)) or SET_ASIDE.search(other.path.name)):
            best = replace(best, photos=[ours or theirs for ours, theirs in pairs])
    return best


def pair_up(
    views: Sequence[View],
    photos: Sequence[Path | None],
    homes: Sequence[Path],
    points: Points = NO_POINTS,
    notes: list[str] | None = None,
) -> list[View]:
    """The views with their photos and masks, and each 360-degree photo as six."""
    notes = [] if notes is None else notes
    attached = [_attach(view, photo) for view, photo in zip(views, photos, strict=True)]
    paired, choices = [view for view, _ in attached], [choice for _, choice in attached]
    if stretched := [
        (old, new)
        for old, new in zip(views, paired, strict=True)
        if not has_shape(grid_size(old), grid_size(new))
    ]:
        sizes = ["{}x{}".format(*grid_size(view)) for view in stretched[0]]
        notes.append(
            f"The solver saw {len(stretched)} photos of {sizes[1]} stretched or trimmed to {sizes[0]}. "
            "Their cameras were fitted to the photos."
        )
    paired = settled(paired, choices, points, notes)
    masks = find_masks(paired, homes)
    return [face for pair in zip(paired, masks, strict=True) for face in cube_views(_attach_mask(*pair))]


def find_masks(views: Sequence[View], homes: Sequence[Path]) -> list[Path | None]:
    """Finds each view's mask: the one that it names, or else one beside its photo, or else one in a folder of
    masks.
    """
    finder = Finder()
    places = [*homes, *dict.fromkeys(up for view in views if view.photo for up in view.photo.parents[:2])]
    folders = [
        folder
        for place in dict.fromkeys(places)
        for folder in sorted(subfolders(place), key=lambda path: (len(path.name), path))
        if MASK_FOLDER.fullmatch(folder.name)
    ]
    apart = find_companions(views, folders, PHOTO_SUFFIXES, ("", *MASK_ENDINGS))
    if folders and not any(apart):
        apart = _by_number(views, folders[0])

    def beside(photo: Path) -> Path | None:
        stems = (photo.name, without_photo_suffix(photo.name))
        names = (f"{stem}{ending}.png" for stem in stems for ending in MASK_ENDINGS)
        return next(filter(None, (finder.file(photo.parent, name) for name in names)), None)

    return [
        view.photo and (view.mask or beside(view.photo) or mask)
        for view, mask in zip(views, apart, strict=True)
    ]


def _attach(view: View, photo: Path | None) -> tuple[View, Choice | None]:
    """Returns the view with its photo in the likeliest rotation, and the choice of all rotations that fit."""
    if photo is None:
        return view, None
    with opened(photo) as image:
        check_whole(photo, image)
        size, tags = image.size, orientations(image)
    grid = grid_size(view)
    if not (choice := turn_choice(size, grid, *tags)):
        sizes = (size, size[::-1]) if QUARTER_TURNS.keys() & set(tags) else (size,)
        if fitted := next(filter(None, (unstretched(view, each) for each in sizes)), None):
            view, choice = fitted, turn_choice(size, grid_size(fitted), *tags)
    if not choice:
        raise UserError(
            f"{photo} is {size[0]}x{size[1]}, which is no scaled copy of its camera's {grid[0]}x{grid[1]}. "
            "Use the photos that the model was made from, not cropped, and undistorted only if the model is."
        )
    turn, orientation = choice.turnings[0]
    camera = view.camera.resized(*(size[::-1] if turn in QUARTER_TURNS else size))
    return replace(view, camera=camera, photo=photo, turn=turn, orientation=orientation), choice


def _by_number(views: Sequence[View], folder: Path) -> list[Path | None]:
    """Masks that share only their number with their photo, as mask_7.png does with frame_0007.jpg."""

    def number(name: str) -> int | None:
        digits = re.findall(r"\d{1,18}", without_photo_suffix(name))
        return int(digits[0]) if len(digits) == 1 else None

    files = [path for path in files_below(folder) if path.suffix.lower() in PHOTO_SUFFIXES]
    masks, numbers = (
        {number(path.name): path for path in files},
        [number(Path(view.name).name) for view in views],
    )
    # Anything less than one mask for each photo might be another numbering, such as one that starts at 1.
    is_one_each = len(files) == len(masks) == len(numbers) and masks.keys() == set(numbers) - {None}
    return [masks[each] if is_one_each else None for each in numbers]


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


def _may_hold_photos(home: Path) -> list[Path]:
    folders = subfolders(home)
    return [each for each in folders if not (NOT_PHOTOS.fullmatch(each.name) or MASK_LIKE.search(each.name))]


def _usual_folders(home: Path) -> list[Path]:
    """Lists the photo folders in order of preference: images, images_2 and so on, and then the other usual
    names.
    """
    matches = ((PHOTO_FOLDER.fullmatch(folder.name), folder) for folder in subfolders(home))
    ranked = [
        (match[1].lower() != "images", int(match[2] or 1), folder) for match, folder in matches if match
    ]
    return [folder for *_, folder in sorted(ranked)]


def _candidates(homes: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """The usual folders, the homes, and their other folders. Each comes with whether to search below it."""
    usual = [folder for home in homes for folder in _usual_folders(home)]
    others = [folder for home in homes for folder in _may_hold_photos(home) if folder not in usual]
    yield from ((folder, True) for folder in usual)
    yield from ((folder, False) for folder in (*homes, *others))


def _far_candidates(homes: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """The folder that COLMAP's project.ini names, deeper ones, and the usual ones beside the project."""
    for home in homes:
        with suppress(OSError, ValueError):
            if stated := re.search(
                r"^image_path=(.+)", (home / "project.ini").read_text("utf-8"), re.MULTILINE
            ):
                yield homes[-1] / stated[1].strip(), False
    folders = [each for each in _may_hold_photos(homes[-1]) if not PHOTO_FOLDER.fullmatch(each.name)]
    for folder in islice(folders, MOST_DEEPER_FOLDERS):  # The list grows as it is walked.
        folders += (inside := _may_hold_photos(folder))
        yield from ((each, False) for each in inside)
    yield from ((folder, True) for folder in _usual_folders(homes[-1].parent))


def _is_shrunk_copy(choice: PhotoFolder, first: PhotoFolder) -> bool:
    return choice.path.name.lower().startswith(f"{first.path.name.lower()}_")


def _fit(view_of: Callable[[int, Path], View], index: int, photo: Path) -> Fit:
    with suppress(UserError):
        attached, choice = _attach(view := view_of(index, photo), photo)
        if not (choice and choice.has_default and has_shape(grid_size(attached), grid_size(view))):
            return Fit.ADAPTED
        small, large = sorted((attached.camera.width, view.camera.width))
        return Fit.SIZE if abs(large / round(large / small) - small) < 1 else Fit.SHAPE
    return Fit.NONE

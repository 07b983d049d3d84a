"""Finding files by names that another system wrote."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..core.errors import UserError
from ..formats.names import folded, spelling
from .capture import View

HEIF_SUFFIXES = frozenset({".heic", ".heif", ".hif"})
PHOTO_SUFFIXES = HEIF_SUFFIXES | {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".avif"}
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mxf", ".3gp"})
PHOTO_FOLDER = re.compile(
    r"(images?|imgs?|input|photos|pictures|frames|rgb|colou?r)(?:_(\d+))?", re.IGNORECASE
)
MASK_FOLDER = re.compile(r"((fg|foreground|object|images?)[-_]?)?masks?(_\d+)?", re.IGNORECASE)
# Other masks, such as sky_masks, may show what to keep or what to hide, so they are reported but not used.
MASK_LIKE = re.compile("mask(?!ed)|mattes?\\b|segmentation|\\balphas?\\b", re.IGNORECASE)
SPLIT_FOLDER = re.compile("train|test|val", re.IGNORECASE)
OVERVIEW = "overview.png"  # the picture of the path and the points that `reconstruct` leaves in a capture
MASK_ENDINGS = (".mask", "_mask")  # RealityScan's and Metashape's
# Folders whose files are named as the photos are, but are no photos of the capture.
NOT_PHOTOS = re.compile(
    r"\..*|__macosx|@eadir|(masks?|depths?|normals?|confidence|renders|sparse|stereo|splat_runs)([-_].*)?",
    re.IGNORECASE,
)

type Model = tuple[Path, Path, Path | None]  # COLMAP's cameras, images and points3D
type Entry = tuple[list[str], Path]  # a file's folders below where the search began, folded, and its path


def without_photo_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in PHOTO_SUFFIXES else name


def subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(Path(entry) for entry in os.scandir(folder) if entry.is_dir())
    except OSError:
        return []


def files_below(folder: Path) -> Iterator[Path]:
    """Yields the files below a folder, following links.

    It skips hidden files, and folders of masks, depths and the like.
    """
    seen = set()
    for parent, folders, files in folder.walk(follow_symlinks=True):
        if (real := parent.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not NOT_PHOTOS.fullmatch(name))
        shown = (parent / name for name in sorted(files) if not name.startswith("."))
        yield from filter(Path.is_file, shown)


class Finder:
    """Looks names up in any letter case or Unicode form, listing each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._trees: dict[Path, dict[str, list[Entry]]] = {}

    def child(self, folder: Path, name: str) -> Path | None:
        matches = self._listing(folder).get(folded(name), [])
        return folder / spelling(name, matches) if matches else None

    def file(self, folder: Path, name: str, suffixes: Collection[str] = PHOTO_SUFFIXES) -> Path | None:
        """The file of that relative name, or else the same in another of these formats."""
        if name.startswith("/"):
            folder = Path(folder.anchor)
        elif Path(name).drive:
            folder, name = Path(Path(name).anchor), name[len(Path(name).drive) :]
        *parents, last = name.split("/")
        for part in filter(None, parents):
            folder = self.child(folder, part) or folder / part
        listing, stem = self._listing(folder), folded(without_photo_suffix(last))
        has_suffix = last[last.rfind(".") :].lower() in suffixes
        if has_suffix and (found := self.child(folder, last)):
            return found
        return _only([folder / each for suffix in suffixes for each in listing.get(stem + suffix, [])], name)

    def photos(self, folder: Path, names: Sequence[str], *, search: bool) -> list[Path | None]:
        """Finds each name's photo.

        With `search`, a name may have more or fewer leading folders than its file.
        """
        found = [self.file(folder, name) for name in names]
        guesses = [
            photo or self._search(folder, name, search) for name, photo in zip(names, found, strict=True)
        ]
        # left/1.jpg and right/1.jpg are not both 1.jpg.
        claims = Counter(guesses)
        return [
            photo or (each if claims[each] == 1 else None) for photo, each in zip(found, guesses, strict=True)
        ]

    def _search(self, folder: Path, name: str, below: bool) -> Path | None:
        *parents, last = folded(name).split("/")
        if not below:
            return self.file(folder, last) if parents else None
        matches = [
            (len(folders), path)
            for folders, path in self._tree(folder).get(without_photo_suffix(last), [])
            if all(ours == theirs for ours, theirs in zip(folders[::-1], parents[::-1], strict=False))
        ]
        shared = max((min(depth, len(parents)) for depth, _ in matches), default=0)
        best = [path for depth, path in matches if min(depth, len(parents)) == shared]
        return _only([path for path in best if folded(path.name) == last] or best, name)

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            try:
                for entry in os.scandir(folder):
                    if entry.is_file() or entry.is_dir():  # not a broken link, a pipe or a device
                        listing[folded(entry.name)].append(entry.name)
            except (OSError, ValueError):  # a name from another machine may be no path at all here
                pass
        return self._listings[folder]

    def _tree(self, folder: Path) -> dict[str, list[Entry]]:
        if folder not in self._trees:
            tree = self._trees[folder] = defaultdict(list)
            for path in files_below(folder):
                if path.suffix.lower() in PHOTO_SUFFIXES:
                    parents = [folded(part) for part in path.parts[len(folder.parts) : -1]]
                    tree[folded(path.stem)].append((parents, path))
        return self._trees[folder]


def find_companions(
    views: Sequence[View], folders: Sequence[Path], suffixes: Collection[str], endings: Sequence[str] = ("",)
) -> list[Path | None]:
    """Finds each view's mask or depth map, in the first folder that has one.

    For a.jpg, its name is "a.jpg" or "a", then one of `endings`, then one of `suffixes`.
    """
    finder = Finder()
    last_parts = Counter(without_photo_suffix(view.name.rpartition("/")[2]) for view in views)

    def find(view: View) -> Path | None:
        names, last = [view.name], view.name.rpartition("/")[2]
        if last_parts[without_photo_suffix(last)] == 1:
            names += [last, view.photo.name] if view.photo else [last]
        stems = dict.fromkeys(stem for name in names for stem in (name, without_photo_suffix(name)))
        # The .png is a placeholder, for which `file` tries each of the suffixes.
        wanted = [f"{stem}{ending}.png" for stem in stems for ending in endings if not stem.startswith("/")]
        found = (finder.file(folder, name, suffixes) for folder in folders for name in wanted)
        return next(filter(None, found), None)

    return [find(view) for view in views]


def _only(matches: list[Path], name: str) -> Path | None:
    if len(matches) > 1:
        raise UserError(f"{name} could be any of {', '.join(sorted(map(str, matches)))}. Keep one of them.")
    return matches[0] if matches else None

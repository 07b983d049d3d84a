"""The photos and videos that the user chose. Needs no decoder, so Blender can ask too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import UserError
from ...formats.names import folded, plain
from ..finder import MASK_ENDINGS, PHOTO_FOLDER, PHOTO_SUFFIXES, VIDEO_SUFFIXES, files_below

RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".exr"})
# A 360 camera's own files hold two fisheye pictures, which only its maker's program can stitch well.
UNSTITCHED = {
    ".insv": "Insta360 Studio or the Insta360 app",
    ".insp": "Insta360 Studio or the Insta360 app",
    ".osv": "DJI Studio or DJI Mimo",
    ".360": "GoPro Player or GoPro Quik",
}


@dataclass(frozen=True)
class Sources:
    photos: dict[str, Path]  # by their names in the capture
    videos: dict[str, Path]  # by the folder that their frames get
    homes: list[Path]  # where their masks may be


def gather(paths: Sequence[Path]) -> Sources:
    """Files, and all that is in and below folders. Names that would clash get a number."""
    files: dict[Path, str] = {}
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise UserError(f"{path} does not exist. Choose a folder of photos, or a video.")
        found = _in_folder(path) if path.is_dir() else [(path, path.name)]
        prefix = f"{path.resolve().name}/" if path.is_dir() and len(paths) > 1 else ""
        files |= {file.absolute(): prefix + name for file, name in found}
    stills = {file.with_suffix("") for file in files if file.suffix.lower() in PHOTO_SUFFIXES}
    sources = Sources({}, {}, [path.absolute() for path in paths if path.is_dir()])
    taken, seen = set[str](), set[Path]()
    # A video's frames get a folder of its name, in which they could replace photos.
    folders = {
        folded(name.rpartition("/")[0]) for file, name in files.items() if file.with_suffix("") in stills
    }
    # A phone's export may hold each photo twice, as JPEG and HEIC, and a Live Photo's clip beside it.
    for file in sorted(files, key=lambda file: (_order(file), file.suffix.lower() != ".jpg")):
        stem, suffix = plain(files[file].removesuffix(file.suffix)), file.suffix
        is_photo, is_video = suffix.lower() in PHOTO_SUFFIXES, suffix.lower() in VIDEO_SUFFIXES
        is_twin = file.with_suffix("") in (seen if is_photo else stills) and not (
            is_video and len(stills) < 3
        )
        if is_twin or not (is_photo or is_video) or (is_photo and _is_mask(file, stills)):
            continue
        name, number = stem, 1
        while folded(name) in taken or (is_video and folded(name) in folders):
            number += 1
            name = f"{stem}_{number}"
        taken.add(folded(name))
        if is_photo:
            seen.add(file.with_suffix(""))
            sources.photos[name + suffix] = file
        else:
            sources.videos[name] = file
    if not (sources.photos or sources.videos):
        if file_360 := next((file for file in files if file.suffix.lower() in UNSTITCHED), None):
            raise UserError(
                f"{file_360} is a 360 camera's unstitched file. In {UNSTITCHED[file_360.suffix.lower()]}, "
                "export it as a 360 (equirectangular, 2:1) MP4 or JPEG, without reframing, and choose that."
            )
        has_raw = any(file.suffix.lower() in RAW_SUFFIXES for file in files)
        advice = (
            "Develop raw files to JPEG first" if has_raw else "Choose JPEG, PNG or HEIC photos, or a video"
        )
        raise UserError(f"{', '.join(map(str, paths))}: there are no photos or videos. {advice}.")
    return sources


def _order(file: Path) -> list[str | int]:
    """As a file browser lists them, with 9 before 10: neighbours by name are the first to be matched."""
    runs = re.split(r"(\d+)", folded(file.with_suffix("").as_posix()))
    return [int(run) if index % 2 else run for index, run in enumerate(runs)]


def _in_folder(folder: Path) -> list[tuple[Path, str]]:
    """Of a project's images, images_2 and so on, only the largest."""
    found = [(file, file.relative_to(folder).as_posix()) for file in files_below(folder)]
    tops = {name.partition("/")[0] for _, name in found if "/" in name}
    # The frames of an earlier reconstruction are not more photos.
    captures = tuple(f"{top}/" for top in tops if (folder / top / "sparse").is_dir())
    found = [(file, name) for file, name in found if not name.startswith(captures)]
    copies = sorted(
        (len(top), top) for top in tops if PHOTO_FOLDER.fullmatch(top) and top.lower().startswith("images")
    )
    if not copies:
        return found
    first = f"{copies[0][1]}/"
    return [(file, name.removeprefix(first)) for file, name in found if name.startswith(first)]


def _is_mask(file: Path, stills: set[Path]) -> bool:
    for ending in MASK_ENDINGS:
        if file.stem.lower().endswith(ending) and len(file.stem) > len(ending):
            photo = file.with_name(file.stem[: -len(ending)])
            return ending == ".mask" or photo in stills or photo.with_suffix("") in stills
    return False

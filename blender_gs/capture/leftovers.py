"""Files in a capture's folder that its COLMAP model or transforms.json does not refer to.

A stray point cloud is used if the capture has no points. Other photos, masks, points and poses are listed in
notes, so that the user learns that they were ignored.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from ..formats.names import folded
from ..formats.ply import read_point_cloud
from ..formats.ply_file import PlyFile
from ..formats.refusals import reading
from .capture import NO_POINTS, Points, View, listed, poses_of, typical_depth
from .finder import MASK_FOLDER, MASK_LIKE, OVERVIEW, PHOTO_FOLDER, PHOTO_SUFFIXES

DEEPEST, MOST_FILES = 5, 200_000
PICTURE_SUFFIXES = PHOTO_SUFFIXES | {".exr", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".jxl", ".ppm"}
POINTS_FILE = re.compile(r".*\.(ply|las|laz|e57|pcd|xyz|pts)|.*(points|cloud).*\.(bin|txt|csv|np[yz]|obj)")
POSES_FILE = re.compile(
    r"images\.(bin|txt)|.*\.(xml|xmp|nvm|sfm|out|psx|r[cs]proj|r[cs]align)"
    r"|.*(transforms|camera|cams|pose|odometry|traj|extrinsic).*\.(json|csv|txt|np[yz]|log|pkl)"
)
POSES_FOLDER = re.compile(r"(corrected_)?(poses?|cams|cameras|extrinsics)")
USUAL_CLOUD = re.compile(r".*(point|cloud|sparse|fused|pcd|lidar|init).*\.ply")
# Folders that are not searched: hidden ones, and the output of COLMAP and of trainers.
PASSED_OVER = re.compile(r"\..*|__macosx|@eadir|stereo|renders|splat_runs|point_cloud")
MAP_LIKE = re.compile(r"(^|[-_. /])(depths?|normals?|confidence|conf|disparity)([-_. /\d]|$)")
RUN_FILES = {"cfg_args", "run_settings.json"}
# The trainer of Kerbl et al. 2023 writes this many random grey points if it finds none.
RANDOM_POINTS = 100_000

ADVICE = {
    "photos": "These pictures were not used, because the capture has no pose for them or took other copies",
    "masks": "These masks were not used. A mask goes in the folder masks, has its photo's name, "
    "and is black where it hides",
    "points": "These point clouds were not used",
    "poses": "These files may hold poses, and were not used",
}


def loose_points(
    folders: Iterable[Path], views: Sequence[View], notes: list[str]
) -> tuple[Points, Path | None]:
    """Finds points for a capture that has none: the first PLY with a usual name whose
    points the cameras see.
    """
    poses = poses_of(views) if views else None
    files = (path for folder in folders for path in sorted(folder.iterdir(), key=_cloud_rank))
    for path in files if poses is not None else ():
        if not (USUAL_CLOUD.fullmatch(path.name.lower()) and path.is_file()):
            continue
        try:
            with reading(path, "PLY"):
                are_splats = "scale_0" in PlyFile(path).columns("vertex")
            positions, colors = NO_POINTS if are_splats else read_point_cloud(path)
        except UserError as error:
            notes.append(str(error))
            continue
        is_random = len(positions) == RANDOM_POINTS and set(np.unique(colors)) == {127}
        if not is_random and poses is not None and typical_depth(poses, positions):
            notes.append(f"The points were taken from {path}")
            return (positions, colors), path
    return NO_POINTS, None


def unused_notes(root: Path, views: Sequence[View], read: Iterable[Path | None]) -> list[str]:
    """Returns a note for each kind of unused file.

    `read` lists the used files and folders besides photos and masks.
    """
    photos, masks = {view.photo for view in views if view.photo}, {view.mask for view in views if view.mask}
    used, photo_folders = {*photos, *masks, *read}, {photo.parent for photo in photos}
    known = {"photos": {folded(path.stem) for path in photos}, "masks": {folded(path.stem) for path in masks}}
    outside = sorted(folder for folder in photo_folders if not folder.is_relative_to(root))
    found: dict[str, list[Path]] = defaultdict(list)
    for top in (root, *outside):
        for path in islice(_files(top, DEEPEST if top == root else 0, used), MOST_FILES):
            name = path.relative_to(top if top == root else top.parent)
            if not (kind := kind_of(name)) or (top != root and kind not in known):
                continue
            # Smaller or distorted copies, as in images_4 and input, lie in nearly every project.
            usual = PHOTO_FOLDER if kind == "photos" else MASK_FOLDER
            is_main = name.parts[0].lower() == "images" and path.parent not in photo_folders
            if kind in known and not is_main and any(map(usual.fullmatch, name.parent.parts)):
                if folded(path.stem) in known[kind] and path.parent not in photo_folders:
                    continue
                known[kind].add(folded(path.stem))
            found[kind].append(name if top == root else path)
    return [f"{advice}: {_by_folder(found[kind])}" for kind, advice in ADVICE.items() if found[kind]]


def kind_of(name: Path) -> str | None:
    """Guesses from its path within the capture what a file holds. Returns a key of ADVICE, or None."""
    text, last = name.as_posix().lower(), name.name.lower()
    if name.suffix.lower() in PICTURE_SUFFIXES or (
        name.suffix.lower() in (".npy", ".npz") and MASK_LIKE.search(text)
    ):
        return "masks" if MASK_LIKE.search(text) else None if MAP_LIKE.search(text) else "photos"
    if name.suffix.lower() in (".zip", ".json") and MASK_LIKE.search(last):
        return "masks"
    if POINTS_FILE.fullmatch(last):
        return "points"
    is_pose = POSES_FILE.fullmatch(last) or POSES_FOLDER.fullmatch(name.parent.name.lower())
    return "poses" if is_pose and last != "cameras.txt" else None


def _cloud_rank(path: Path) -> tuple[bool, str]:
    return not path.name.lower().startswith(("points3d", "sparse")), path.name


def _files(top: Path, deepest: int, used: set[Path | None]) -> Iterator[Path]:
    for parent, folders, files in top.walk(follow_symlinks=True):
        if parent != top and RUN_FILES & set(files):
            folders.clear()
            continue
        is_deepest = len(parent.parts) - len(top.parts) >= deepest
        shown = (
            name for name in folders if not (PASSED_OVER.fullmatch(name.lower()) or parent / name in used)
        )
        folders[:] = [] if is_deepest else sorted(shown)
        paths = (parent / name for name in sorted(files) if not name.startswith(".") and name != OVERVIEW)
        yield from (path for path in paths if path not in used and path.is_file())


def _by_folder(paths: Sequence[Path]) -> str:
    """All the names if they are few, and otherwise a count for each folder."""
    groups: dict[Path, list[str]] = defaultdict(list)
    for path in paths:
        groups[path.parent].append(path.name)
    most = max(2, 20 // len(groups))

    def summary(folder: Path, names: list[str]) -> str:
        place = folder.as_posix() if folder.parts else "the capture's folder"
        return (
            f"{len(names)} in {place} ({listed(names, most)})"
            if names[1:]
            else (folder / names[0]).as_posix()
        )

    return listed([summary(folder, names) for folder, names in groups.items()])

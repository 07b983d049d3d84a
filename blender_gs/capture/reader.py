"""Finding the capture that a path stands for, or saying what is there in its place."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..core.errors import UserError
from .capture import Capture, listed
from .finder import (
    MASK_FOLDER,
    NOT_PHOTOS,
    PHOTO_FOLDER,
    PHOTO_SUFFIXES,
    SPLIT_FOLDER,
    VIDEO_SUFFIXES,
    Finder,
    Model,
    subfolders,
)
from .leftovers import POSES_FOLDER, kind_of
from .phone_apps import phone_export
from .transforms import read_phone_export, read_transforms

# The folders that COLMAP, and the scripts around it, put between a project and its models.
ON_THE_WAY = re.compile(
    r"\d{1,2}|.*sparse.*|(dense|(un)?distorted|colmap|model)([-_].*)?|te?xt|bin(ary)?", re.IGNORECASE
)
DEEPEST = 4
TRANSFORMS = ("transforms.json", "transforms_train.json")
METASHAPE = "In Metashape, choose File > Export > Export Cameras, and the type Colmap"
REALITYSCAN = "In RealityScan, choose Export > Registration, and the type COLMAP"
EXPORTS = {
    **dict.fromkeys((".xml", ".psx", ".psz"), METASHAPE),
    **dict.fromkeys((".csv", ".xmp", ".rcproj", ".rsproj", ".rcalign", ".rsalign"), REALITYSCAN),
}


def read_capture(path: Path, photos: Path | None = None) -> Capture:
    """Reads a project folder, its `sparse` or `sparse/0`, any file in those, or a transforms.json.

    `photos` is the folder of the photos, if they are not in the project. It may be relative to the project.
    """
    path = path.absolute()
    path = path.resolve() if ".." in path.parts else path  # otherwise a linked folder keeps its project
    if not path.exists():
        raise UserError(f"{path} does not exist. If the capture has moved, choose it in its new place.")
    try:
        return _read(path, photos)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error


def _read(path: Path, photos: Path | None) -> Capture:
    finder, start = Finder(), path if path.is_dir() else path.parent
    is_json = path.is_file() and path.suffix.lower() == ".json"
    if is_json and (path.name.lower().startswith("transforms") or b'"frames"' in path.read_bytes()):
        return read_transforms(path, _photo_folder(photos, start), list(models_in(start, finder)))
    for folder in _places(start):
        transforms = next(filter(None, (finder.child(folder, name) for name in TRANSFORMS)), None)
        models = list(models_in(folder, finder))
        # nerfstudio and Instant-NGP keep the COLMAP model that their transforms.json was made from.
        homes = (model[0].parent.relative_to(folder).as_posix().lower() for model in models)
        is_project = any(home.partition("/")[0] in {".", "sparse"} for home in homes)
        if transforms and not is_project:
            return read_transforms(transforms, _photo_folder(photos, folder), models)
        if models:
            from .colmap import read_colmap  # transforms.json needs no pycolmap

            root = project_folder(folder, finder)
            models = list(dict.fromkeys([*models, *models_in(root, finder)]))
            return read_colmap(root, folder, models, _photo_folder(photos, root))
        if export := phone_export(folder, finder):
            return read_phone_export(export, _photo_folder(photos, folder))
    raise UserError(explain(path, start, finder))


def _places(start: Path) -> Iterator[Path]:
    """The folder itself, the project whose photos it holds, and the one folder that unzipping left in it."""
    yield start
    for folder in (start, *start.parents)[:3]:
        if any(
            each.fullmatch(folder.name) for each in (PHOTO_FOLDER, MASK_FOLDER, SPLIT_FOLDER, POSES_FOLDER)
        ):
            yield folder.parent
    inside = [folder for folder in subfolders(start) if not NOT_PHOTOS.fullmatch(folder.name)]
    if len(inside) == 1:
        yield inside[0]


def _photo_folder(photos: Path | None, project: Path) -> Path | None:
    if photos is None:
        return None
    for folder in (project / photos, photos.absolute()):
        if folder.is_dir():
            return folder
    raise UserError(f"The folder of photos {photos} does not exist. Choose the folder that holds them.")


def models_in(folder: Path, finder: Finder, depth: int = 0) -> Iterator[Model]:
    for suffix in (".bin", ".txt"):
        cameras, images, points = model_files(folder, suffix, finder)
        if cameras and images:
            other = ".txt" if suffix == ".bin" else ".bin"
            yield cameras, images, points or finder.child(folder, f"points3D{other}")
            break
    for inner in subfolders(folder) if depth < DEEPEST else ():
        if ON_THE_WAY.fullmatch(inner.name) or folder.name.lower() == "sparse":
            yield from models_in(inner, finder, depth + 1)


def model_files(folder: Path, suffix: str, finder: Finder) -> list[Path | None]:
    return [finder.child(folder, name + suffix) for name in ("cameras", "images", "points3D")]


def project_folder(chosen: Path, finder: Finder) -> Path:
    """Returns the project's root: the nearest folder with photos, or the first above folders such as
    sparse/0.
    """
    folder = chosen
    for _ in range(DEEPEST):
        has_photos = any(PHOTO_FOLDER.fullmatch(each.name) for each in subfolders(folder))
        is_model = any(all(model_files(folder, suffix, finder)[:2]) for suffix in (".bin", ".txt"))
        leads_on = ON_THE_WAY.fullmatch(folder.name) or folder.parent.name.lower() == "sparse"
        # Projects are often numbered too.
        is_numbered = folder.name.isdecimal() and folder.parent.name.lower() not in {"sparse", "dense"}
        if (
            has_photos
            or (is_numbered and not is_model)
            or not (leads_on or (is_model and finder.child(folder.parent, "images")))
        ):
            break
        folder = folder.parent
    return folder


def explain(path: Path, folder: Path, finder: Finder) -> str:
    """What is there in place of a capture, and how to make one of it."""
    start = f"{folder} holds no capture"
    for place in (folder, folder / "sparse", folder / "sparse" / "0"):
        for suffix in (".bin", ".txt"):
            cameras, images, points = model_files(place, suffix, finder)
            if images or points or (cameras and suffix == ".bin"):
                absent = f"{'images' if cameras else 'cameras'}{suffix}"
                return f"The COLMAP model in {place} lacks {absent}. Copy or export the model again."
    if finder.child(folder, "cfg_args"):
        return f"{start}, but a trained run. Its splats are in point_cloud; cfg_args names its capture."
    inside = subfolders(folder)
    files = [path] if path.is_file() else sorted(islice(folder.iterdir(), 10_000))
    if export := next((file for file in files if file.suffix.lower() in EXPORTS), None):
        first = EXPORTS[export.suffix.lower()]
        second = METASHAPE if first == REALITYSCAN else REALITYSCAN
        return (
            f"{export} is not read: cameras are taken from a COLMAP export. {first}. {second}. "
            "For photos alone, use reconstruct."
        )
    captures = [
        each.name
        for each in inside[:200]
        if next(models_in(each, finder), None) or any(finder.child(each, name) for name in TRANSFORMS)
    ]
    if captures:
        return f"{start} itself. Choose one of those in it: {listed(captures)}."
    if any(file.suffix.lower() == ".zip" for file in files):
        return f"{start}. If it is in a zip file, unpack that first."
    names = (Path(file.name, "x") if file.is_dir() else Path(file.name) for file in files)
    if poses := [name.parts[0] for name in names if kind_of(name) == "poses"]:
        return (
            f"{start} that can be read. {listed(poses)} may hold its poses: export them as a COLMAP model "
            "or a transforms.json. For photos alone, use reconstruct."
        )
    has_pictures = any(file.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES for file in files)
    if has_pictures or any(PHOTO_FOLDER.fullmatch(each.name) for each in inside):
        return (
            f"{start}: it has pictures, but no camera poses. Find those with Reconstruct in Blender, "
            "or with: blender-gs reconstruct PHOTOS_OR_VIDEO -o CAPTURE"
        )
    return (
        f"{start}. Choose a folder with a COLMAP model (cameras and images, .bin or .txt, "
        "there or in sparse/0) or a transforms.json."
    )

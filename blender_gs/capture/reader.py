"""Finding the capture that a path stands for."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import UserError
from .capture import Capture
from .finder import MASK_FOLDER, NOT_PHOTOS, PHOTO_FOLDER, Finder, subfolders
from .layout import TRANSFORMS, models_in, project_folder
from .no_capture import explain
from .transforms import read_transforms

SPLIT_FOLDER = re.compile("train|test|val", re.IGNORECASE)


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
        return read_transforms(path, _photo_folder(photos, start))
    for folder in _places(start):
        transforms = next(filter(None, (finder.child(folder, name) for name in TRANSFORMS)), None)
        models = list(models_in(folder, finder))
        # nerfstudio and Instant-NGP keep the COLMAP model that their transforms.json was made from.
        homes = (model[0].parent.relative_to(folder).as_posix().lower() for model in models)
        is_project = any(home.partition("/")[0] in {".", "sparse"} for home in homes)
        if transforms and not is_project:
            return read_transforms(transforms, _photo_folder(photos, folder))
        if models:
            from .colmap import read_colmap  # transforms.json needs no pycolmap

            root = project_folder(folder, finder)
            models = list(dict.fromkeys([*models, *models_in(root, finder)]))
            return read_colmap(root, folder, models, _photo_folder(photos, root))
    raise UserError(explain(path, start, finder))


def _places(start: Path) -> Iterator[Path]:
    """The folder itself, the project whose photos it holds, and the one folder that unzipping left in it."""
    yield start
    for folder in (start, *start.parents)[:3]:
        if any(each.fullmatch(folder.name) for each in (PHOTO_FOLDER, MASK_FOLDER, SPLIT_FOLDER)):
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

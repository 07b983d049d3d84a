"""Where COLMAP's models lie in a project."""

import re
from collections.abc import Iterator
from pathlib import Path

from .finder import PHOTO_FOLDER, Finder, subfolders

type Model = tuple[Path, Path, Path | None]  # cameras, images and points3D

# The folders that COLMAP, and the scripts around it, put between a project and its models.
ON_THE_WAY = re.compile(
    r"\d{1,2}|.*sparse.*|(dense|(un)?distorted|colmap|model)([-_].*)?|te?xt|bin(ary)?", re.IGNORECASE
)
DEEPEST = 4
TRANSFORMS = ("transforms.json", "transforms_train.json")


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
    """Above the folders that only lead to a model, or the nearest with photos."""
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

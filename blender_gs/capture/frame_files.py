"""The PNG files that `render` writes."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from ..core.errors import UserError
from ..core.files import replacing
from ..core.pixels import to_8_bit
from ..formats.names import folded
from .finder import PHOTO_SUFFIXES
from .photo_file import opened

SOFTWARE = "blender-gs"
# What Windows refuses in a name, and the end of a name that it takes for a device.
UNSAFE = re.compile(
    r'[\x00-\x1f<>:"|?*]|(?:(?<=^con|^prn|^aux|^nul)|(?<=^com\d|^lpt\d))(?=\.|$)', re.IGNORECASE
)


def frame_paths(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """A file inside `folder` for each image name, whatever the name holds."""
    paths: dict[str, Path] = {}
    taken: set[str] = set()
    for index, name in enumerate(names):
        parts = [UNSAFE.sub("_", part) for part in re.split(r"[/\\]", name) if part.strip(". ")]
        file = PurePosixPath(*parts or [str(index)])
        stem = str(file.with_suffix("") if file.suffix.lower() in PHOTO_SUFFIXES else file)
        while folded(stem) in taken:
            stem += f"_{index}"
        taken.add(folded(stem))
        paths[name] = folder / f"{stem}.png"
        if not paths[name].resolve().is_relative_to(folder.resolve()):
            raise UserError(f"{paths[name]} leads out of {folder} through a link. Choose another folder.")
        _refuse_to_replace_a_photo(paths[name])
    return paths


def write_frame(path: Path, rgba: NDArray[np.float32]) -> None:
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", SOFTWARE)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream:
        Image.fromarray(to_8_bit(rgba[..., :3])).save(stream, "PNG", compress_level=1, pnginfo=mark)


def _refuse_to_replace_a_photo(path: Path) -> None:
    """Refuses to overwrite a file that is not ours.

    Renders are named after photos, so a wrong output folder could destroy the capture.
    """
    if path.exists():
        with opened(path) as image:
            if image.info.get("Software") != SOFTWARE:
                raise UserError(f"{path} exists and is not an earlier render. Choose another folder.")

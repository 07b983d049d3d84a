"""Reading a folder of depth maps, one for each photo and named like it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...capture.capture import Capture, View
from ...capture.finder import find_companions
from ...capture.photos import load_map
from ...core.errors import UserError
from ...formats.refusals import check_not_lfs_pointer

SUFFIXES = frozenset({".png", ".npy", ".tif", ".tiff", ".pfm"})
FORMATS = ("PNG", "TIFF", "PPM", "JPEG")  # Pillow would hand some other formats to an external program.


def find_depth_files(capture: Capture, views: Sequence[View], folder: Path) -> list[Path | None]:
    """A relative `folder` may lie in the capture's, as the reference trainer has it."""
    root = capture.path if capture.path.is_dir() else capture.path.parent
    found = next((place for place in (root / folder, folder) if place.is_dir()), None)
    if found is None:
        raise UserError(f"The folder of depth maps, {folder}, does not exist.")
    files = find_companions(views, [found], suffixes=SUFFIXES)
    if not any(files):
        raise UserError(
            f"{found} holds no depth map that is named like a photo, such as {Path(views[0].name).stem}.png."
        )
    return files


def depth_width(photo_width: int) -> int:
    return (photo_width + 1) // 2


def load_depth(view: View, file: Path, width: int) -> NDArray[np.float32]:
    """Returns the file's values in its own units, at half the size of a photo that is `width` wide.

    Zero in the file means no value.
    """
    try:
        check_not_lfs_pointer(file)
        if file.suffix.lower() == ".npy":
            with file.open("rb") as stream:
                values = np.lib.format.read_array(stream, allow_pickle=False)  # type: ignore[no-untyped-call]
        else:
            with Image.open(file, formats=FORMATS) as image:
                values = np.asarray(image.convert("RGB") if image.mode in {"P", "RGBA", "LA"} else image)
        values = values.squeeze().astype(np.float32)
    except (OSError, TypeError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read the depth map {file}: {error}") from error
    if values.ndim == 3 and values.shape[2] == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    if values.ndim != 2:
        raise UserError(
            f"The depth map {file} has more than one value a pixel. Save it in grey, not in colours."
        )
    known = np.where(np.isfinite(values) & (values != 0), values, np.float32(np.nan))
    return load_map(view, known, depth_width(width), nearest=True)

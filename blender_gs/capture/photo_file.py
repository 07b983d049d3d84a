"""Image files: their headers, their orientation and their colours."""

import io
import mmap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..core.errors import UserError
from ..formats.refusals import check_not_lfs_pointer
from .finder import HEIF_SUFFIXES

type Size = tuple[int, int]

# What shows a stored image upright, by its EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
QUARTER_TURNS = {5: 5, 6: 8, 7: 7, 8: 6}  # those that swap width and height, and the inverse of each
# Pillow goes by a file's content, and would hand PostScript that is named .jpg to Ghostscript.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF")
MOST_LABELS = 32
END_MARKS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND"}

Image.MAX_IMAGE_PIXELS = 2**28  # phones take 200 megapixels, which Pillow would refuse


@contextmanager
def opened(photo: Path) -> Iterator[Image.Image]:
    formats = list(FORMATS)
    if photo.suffix.lower() in HEIF_SUFFIXES:
        import pi_heif

        pi_heif.register_heif_opener()
        formats.append("HEIF")
    try:
        with Image.open(photo, formats=formats) as image:
            yield image
    except (OSError, SyntaxError, EOFError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        if isinstance(error, UnidentifiedImageError):
            check_not_lfs_pointer(photo)
            cause = "it is damaged, or no image" if photo.stat().st_size else "it is empty"
        raise UserError(f"Cannot read the photo {photo}: {cause}. Copy it again, or remove it.") from error


def check_whole(photo: Path, image: Image.Image) -> None:
    """Detects a truncated file without decoding it. Call it straight after opening."""
    if mark := END_MARKS.get(image.format or ""):
        start = image.fp.tell()  # type: ignore[attr-defined]  # past the thumbnail, which has an end of its own
        with photo.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.rfind(mark, start) < 0:
                raise OSError("it is cut short")


def exif_of(image: Image.Image) -> Image.Exif:
    # Pillow would decode a whole PNG to look for it.
    return Image.Exif() if image.format == "PNG" and "exif" not in image.info else image.getexif()


def orientations(image: Image.Image) -> tuple[int, int]:
    """The EXIF orientation that decoding applies, and the one that it leaves to be applied."""
    tag = exif_of(image).get(ExifTags.Base.Orientation)
    tag = tag if tag in TURNS else 1
    return (tag, 1) if image.format == "TIFF" else (image.info.get("original_orientation") or 1, tag)


def has_shape(size: Size, other: Size) -> bool:
    """Whether one scale, with each side rounded by up to a pixel, takes one size to the other."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(sum(size), sum(other))


def shrunk(image: Image.Image, size: Size, box: tuple[float, float] | None = None) -> Image.Image:
    """Decodes a newly opened image at that size, in sRGB: RGB, or premultiplied RGBa if any is transparent.

    `box` is how much of the width and of the height to keep.
    """
    width, height = (box or (1, 1))[0] * image.width, (box or (1, 1))[1] * image.height
    whole, profile = image.width, image.info.get("icc_profile")
    # JPEG decodes much faster at a fraction of its size. A margin of a half leaves the real filtering to
    # `resize`.
    if image.format in {"JPEG", "MPO"} and (
        draft := image.draft("RGB", (size[0] * 3 // 2, size[1] * 3 // 2))
    ):
        width, height = width * draft[1][2] / whole, height * draft[1][2] / whole
    image = _as_rgb(image)
    image = image.resize(size, Image.Resampling.BICUBIC, (0, 0, width, min(height, image.height)))
    if profile and (transform := _to_srgb(profile)):
        colors = transform.apply(Image.merge("RGB", image.split()[:3]))
        return Image.merge(image.mode, colors.split() + image.split()[3:])
    return image


def mask_levels(image: Image.Image) -> Image.Image:
    """Converts a mask to values from 0 to 255, whether it holds labels, 16 bits, a
    palette or transparency.
    """
    is_lossless = image.format not in ("JPEG", "MPO", "AVIF")
    if image.has_transparency_data:
        alpha = image.convert("RGBA").getchannel("A")
        image = alpha if np.asarray(alpha).min() < 255 else image
    levels = np.asarray(image if image.mode[0] in "IF" or image.mode == "L" else image.convert("RGB"))
    levels = levels.max(axis=2) if levels.ndim == 3 else levels  # A red mask counts as much as a white one.
    # Small values are object labels, or in a lossy file noise.
    if image.mode != "F" and levels.max() < MOST_LABELS:
        levels = np.uint8(255) * (levels > (0 if is_lossless or levels.max() == 1 else MOST_LABELS))
    if levels.dtype == np.uint8 and levels.max() in {0, 255}:
        return Image.fromarray(levels)
    return Image.fromarray((levels.clip(0) * np.float32(255 / (levels.max() or 1)) + 0.5).astype(np.uint8))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
        image = Image.fromarray(np.rint(np.asarray(image) / np.float32(257)).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise OSError("it has floating-point pixels, not 8 or 16 bits")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if np.asarray(image.getchannel("A")).min() < 255:
            return image.convert("RGBa")  # premultiplied, so that hidden colours stay hidden when filtered
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Returns the conversion from an ICC profile, without which a phone's Display P3 would look pale.

    A grey or broken profile is ignored.
    """
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in (source.profile.profile_description or "").lower():
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), "RGB", "RGB")
    return None

"""Lossless WebP images as tables of bytes, a row for each pixel."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from .values import Bytes

EFFORT = {"method": 1, "quality": 0}  # less makes splats' images 7% larger, and more no smaller


def size(name: str, data: bytes) -> tuple[int, int]:
    with _opened(name, data) as image:
        return image.size


def decode(name: str, data: bytes) -> Bytes:
    """RGBA."""
    with _opened(name, data) as image:
        rgba = image if image.mode == "RGBA" else image.convert("RGBA")
        return np.frombuffer(rgba.tobytes(), np.uint8).reshape(-1, 4)


def encode(pixels: Bytes, width: int, height: int) -> bytes:
    """RGB or RGBA. Pixels past the last are zero."""
    padded = np.zeros((height, width, pixels.shape[1]), np.uint8)
    padded.reshape(-1, pixels.shape[1])[: len(pixels)] = pixels
    stream = io.BytesIO()
    # Without `exact`, the encoder would change the colours of pixels whose alpha is zero.
    Image.fromarray(padded).save(stream, "WEBP", lossless=True, exact=True, **EFFORT)
    return stream.getvalue()


@contextmanager
def _opened(name: str, data: bytes) -> Iterator[Image.Image]:
    try:
        with WebPImageFile(io.BytesIO(data)) as image:
            yield image
    except (OSError, SyntaxError, EOFError) as error:
        raise ValueError(f"{name} is not a whole WebP image") from error
    except Image.DecompressionBombError as error:
        raise ValueError(f"{name} would unpack to more pixels than a file may hold splats") from error

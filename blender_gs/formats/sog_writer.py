"""Writing SOG version 2, the newest that most viewers open."""

import json
import math
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import SOG_META
from ..core.errors import UserError
from ..core.files import replacing
from ..core.splats import Splats, sigmoid
from ..core.threads import map_ahead
from . import values, webp
from .codebook import codebook
from .marks import comments_of
from .ordering import spatial_order
from .palette import palette
from .pieces import in_pieces
from .sog import GROUPS, PALETTE_ROW
from .values import Bytes, Floats

type Group = tuple[dict[str, Any], dict[str, bytes]]  # its part of meta.json, and its images

# The finest steps worth their bits: of a log scale, and of an SH coefficient.
SCALE_STEP, COLOR_STEP = 0.03, 0.015
PALETTE_STEP = 1.0  # as a share of the error that the palette itself makes


def write_sog(path: Path, splats: Splats) -> None:
    """Beside a meta.json the images lie loose. They share what its name begins with, to spare another's."""
    is_loose = path.name.lower().endswith(SOG_META)
    prefix = path.name[: -len(SOG_META)] if is_loose else ""
    order = spatial_order(splats.positions)
    encoders: dict[str, Callable[[Splats, NDArray[np.intp]], Group]] = {
        **({"shN": _higher_sh} if splats.sh_degree else {}),  # the slowest starts first
        **dict(zip(GROUPS, (_positions, _rotations, _scales, _colors), strict=False)),
    }
    meta: dict[str, Any] = {"version": 2, "asset": {"generator": "blender-gs"}, "count": len(splats)}
    meta |= {"model": "antialiased"} if splats.antialiased else {}
    meta |= {"comments": comments} if (comments := comments_of(splats)) else {}
    files: dict[str, bytes] = {}
    groups = map_ahead(lambda encode: encode(splats, order), encoders.values())
    for name, (fields, images) in zip(encoders, groups, strict=True):
        meta[name] = fields | {"files": [prefix + image for image in images]}
        files |= {prefix + image: data for image, data in images.items()}
    text = json.dumps(meta, separators=(",", ":")).encode()
    if is_loose:
        if link := next(filter(Path.is_symlink, map(path.with_name, files)), None):
            raise UserError(f"{link} is a link, which would be written through. Choose another folder.")
        with ExitStack() as drafts:  # no file takes an old one's place before all are written
            for name, data in ({path.name: text} | files).items():
                stream = drafts.enter_context(replacing(path.with_name(name)))
                stream.write(data)
                stream.flush()
        return
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, data in (files | {SOG_META: text}).items():
            archive.writestr(zipfile.ZipInfo(name), data)


def _positions(splats: Splats, order: NDArray[np.intp]) -> Group:
    planes = splats.positions.take(order, axis=0).T.astype(np.float64, order="C")
    warped = np.copysign(np.log1p(np.abs(planes)), planes)
    low, high = warped.min(axis=1, keepdims=True), warped.max(axis=1, keepdims=True)
    # Readers take equal bounds for a range of one, which level zero is right in too.
    cells = np.rint((warped - low) * (65535 / np.maximum(high - low, 1e-30))).astype(np.uint16).T
    images = {"means_l.webp": _image(cells.astype(np.uint8)), "means_u.webp": _image(cells >> 8)}
    return {"mins": low.ravel().tolist(), "maxs": high.ravel().tolist()}, images


def _rotations(splats: Splats, order: NDArray[np.intp]) -> Group:
    def encode(part: slice) -> Bytes:
        largest, three = values.smallest_three(splats.rotations.take(order[part], axis=0))
        return np.column_stack([*values.to_bytes(127.5 * three + 127.5), 252 + largest])

    return {}, {"quats.webp": _image(np.concatenate(list(in_pieces(len(order), encode))))}


def _scales(splats: Splats, order: NDArray[np.intp]) -> Group:
    book, levels = codebook(splats.log_scales.take(order, axis=0), SCALE_STEP)
    return {"codebook": _listed(book)}, {"scales.webp": _image(levels)}


def _colors(splats: Splats, order: NDArray[np.intp]) -> Group:
    book, levels = codebook(splats.sh[:, 0].take(order, axis=0), COLOR_STEP)
    alphas = values.to_bytes(255 * sigmoid(splats.opacity_logits.take(order)))
    return {"codebook": _listed(book)}, {"sh0.webp": _image(np.column_stack([levels, alphas]))}


def _higher_sh(splats: Splats, order: NDArray[np.intp]) -> Group:
    entries, labels, error = palette(splats)
    book, levels = codebook(entries, PALETTE_STEP * error)
    width, height = PALETTE_ROW * entries.shape[1] // 3, math.ceil(len(entries) / PALETTE_ROW)
    images = {
        "shN_centroids.webp": webp.encode(levels.reshape(-1, 3), width, height),
        "shN_labels.webp": _image(labels.take(order).astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]),
    }
    return {"count": len(entries), "bands": splats.sh_degree, "codebook": _listed(book)}, images


def _image(pixels: NDArray[Any]) -> bytes:
    """A pixel for each splat, in a near square whose sides are multiples of four."""
    width = 4 * math.ceil(math.sqrt(len(pixels)) / 4)
    return webp.encode(pixels, width, 4 * math.ceil(len(pixels) / width / 4))


def _listed(book: Floats) -> list[float]:
    """With the fewest digits that name each float32. Viewers expect all 256."""
    return [float(str(value)) for value in np.pad(book, (0, 256 - len(book)), "edge")]

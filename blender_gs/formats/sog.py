"""Reading PlayCanvas's SOG: meta.json and lossless WebP images, loose or zipped."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import SOG_META
from ..core.errors import UserError
from ..core.splats import Splats, sh_coefficient_count
from ..core.threads import map_ahead
from . import values, webp
from .marks import marked
from .names import companion, spelling
from .pieces import decoded
from .refusals import Note, check_count, check_unpacked, kept_coefficients, reading
from .values import Bytes, Floats

MOST_META_BYTES = 2**24
PALETTE_ROW = 64  # entries in a row of the palette's image
GROUPS = ("means", "quats", "scales", "sh0", "shN")


def read_sog(path: Path, note: Note) -> Splats:
    with reading(path, "SOG"):
        if path.suffix.lower() == ".json":
            meta = _meta(path, path.read_bytes())
            files = {name: companion(path, name).read_bytes() for name in _image_names(meta)}
            return _decode(path, meta, files, sum(map(len, files.values())), note)
        size = path.stat().st_size
        with zipfile.ZipFile(path) as archive:
            check_unpacked(path, sum(member.file_size for member in archive.infolist()), size)
            # A folder that was zipped by hand keeps its name in the archive.
            folders = [
                name.parent
                for name in map(PurePosixPath, archive.namelist())
                if name.name.lower() == SOG_META
            ]
            if len(folders) != 1:
                raise ValueError(f"it should hold one {SOG_META}, and holds {len(folders)}")
            meta = _meta(path, _member(archive, folders[0] / SOG_META))
            files = {name: _member(archive, folders[0] / name) for name in _image_names(meta)}
        return _decode(path, meta, files, size, note)


def loose_images(path: Path) -> list[Path]:
    return [companion(path, name) for name in _image_names(_meta(path, path.read_bytes()))]


def _member(archive: zipfile.ZipFile, name: PurePosixPath) -> bytes:
    if (spelt := spelling(str(name), archive.namelist())) not in archive.namelist():
        raise KeyError(str(name))
    member = archive.getinfo(spelt)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without bound
        raise ValueError(f"{name} is neither stored nor deflated")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _meta(path: Path, text: bytes) -> Any:
    if len(text) > MOST_META_BYTES:
        raise ValueError(f"its {SOG_META} is over the limit of {MOST_META_BYTES // 10**6} MB")
    meta = json.loads(text)
    if "lodLevels" in meta:
        raise UserError(f"{path} lists the parts of a streamed scene. Open the {SOG_META} of a part.")
    if meta.get("version", 1) not in (1, 2, 3):
        raise UserError(f"{path} is SOG version {meta['version']}. Versions 1 to 3 can be read.")
    return meta


def _image_names(meta: Any) -> list[str]:
    """The positions' low and high bytes, rotations, scales, colours, and any palette and its labels."""
    groups = zip(GROUPS if meta.get("shN") else GROUPS[:4], (2, 1, 1, 1, 2), strict=False)
    return [meta[group]["files"][index] for group, count in groups for index in range(count)]


def _decode(path: Path, meta: Any, files: dict[str, bytes], size: int, note: Note) -> Splats:
    version, names = meta.get("version", 1), _image_names(meta)
    count = meta["count"] if version > 1 else meta["means"]["shape"][0]
    sizes = [webp.size(name, files[name]) for name in names]
    stored = sizes[5][0] / PALETTE_ROW + 1 if len(names) > 5 else 1
    if stored > 1 and "bands" in meta["shN"] and sh_coefficient_count(meta["shN"]["bands"]) != stored:
        raise ValueError("its palette does not fit its SH degree")
    coefficient_count = kept_coefficients(stored, note)
    check_count(path, count, coefficient_count, size)
    check_unpacked(path, sum(4 * width * height for width, height in sizes), size)
    if (held := min(width * height for width, height in sizes[:5] + sizes[6:])) < count:
        raise ValueError(f"it promises {count:,} splats, and its images hold {held:,}")

    low, high, quats, scales, colors, *higher = map_ahead(lambda name: webp.decode(name, files[name]), names)
    start, end = (np.array(meta["means"][key], np.float64).reshape(3, 1) for key in ("mins", "maxs"))
    warped = start + (end - start) * np.linspace(0, 1, 2**16)
    coordinates = (np.sign(warped) * np.expm1(np.abs(warped))).astype(np.float32)
    scale_of, color_of = _lookup(meta["scales"], 3), _lookup(meta["sh0"], 4)
    logit_of = values.logits((np.arange(256) / 204) ** 2) if version == 3 else values.LOGIT_OF_BYTE
    palette = np.zeros((1, coefficient_count, 3), np.float32)
    if higher:
        entries = higher[0].reshape(-1, int(stored) - 1, 4)[:, : coefficient_count - 1]
        palette = np.zeros((len(entries), coefficient_count, 3), np.float32)
        palette[:, 1:] = _lookup(meta["shN"], 1)(entries[..., :3], 0)

    def decode(piece: Splats, part: slice) -> None:
        if higher:
            labels = higher[1][part].view("<u4")[:, 0] & (2**24 - 1 if version == 3 else 2**16 - 1)
            if labels.max() >= len(palette):
                raise ValueError("a splat's label is beyond its palette")
            palette.take(labels, axis=0, out=piece.sh, mode="clip")
        cells = high[part].astype(np.uint16) << 8 | low[part]
        for axis in range(3):
            piece.positions[:, axis] = coordinates[axis].take(cells[:, axis])
            piece.log_scales[:, axis] = scale_of(scales[part, axis], axis)
            piece.sh[:, 0, axis] = color_of(colors[part, axis], axis)
        alphas = colors[part, 3]
        piece.opacity_logits[:] = color_of(alphas, 3) if version == 1 else logit_of.take(alphas)
        piece.rotations[:] = _rotations(quats[part], version)

    splats = decoded(count, coefficient_count, decode)
    return marked(splats, meta.get("comments", ()), meta.get("model") == "antialiased")


def _lookup(group: Any, channels: int) -> Callable[[Bytes, int], Floats]:
    """From a channel's bytes to its values: by a codebook, or in version 1 between two bounds."""
    if "codebook" in group:
        codebook = np.array(group["codebook"], np.float32).reshape(-1)
        return lambda levels, _: codebook.take(levels)
    start, end = (np.array(group[key], np.float64).reshape(channels) for key in ("mins", "maxs"))
    tables = np.linspace(start, end, 256, axis=1, dtype=np.float32)
    return lambda levels, channel: tables[channel].take(levels)


def _rotations(pixels: Bytes, version: int) -> NDArray[Any]:
    planes = pixels[:, :3].T.astype(np.float32, order="C")
    if version < 3:
        return values.from_smallest_three(pixels[:, 3] & 3, planes / 127.5 - 1)
    # The axis, at a length of one for half a turn.
    axes = (planes - 128) / 127
    lengths = np.linalg.norm(axes, axis=0)
    return np.vstack([np.cos(np.pi / 2 * lengths), axes * np.sinc(lengths / 2) * (np.pi / 2)]).T

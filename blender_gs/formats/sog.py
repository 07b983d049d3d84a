"""PlayCanvas's SOG: a meta.json and lossless WebP images, loose or zipped.

Versions 1 to 3 are read. Version 2 is written, because it is the newest that most viewers open.
"""

import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import SOG_META
from ..core.errors import UserError
from ..core.files import replacing
from ..core.splats import Splats, sh_coefficient_count, sigmoid
from ..core.threads import map_ahead
from . import values
from .marks import comments_of, marked
from .names import companion, spelling
from .ordering import file_order
from .palette import codebook, palette
from .pieces import SplatSource, bounds, decoded, first_of, in_pieces, without_higher_sh
from .refusals import (
    Note,
    check_count,
    check_not_lfs_pointer,
    check_unpacked,
    kept_coefficients,
    note_unread,
    reading,
)
from .sog_positions import LEVELS, warped
from .values import Bytes, Floats

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage

MOST_META_BYTES = 2**24
STREAMED_META = "lod-meta.json"
MOST_AT_ONCE = 2**22  # With more splats, the images are packed one after another, to spare memory.
PALETTE_ROW = 64  # entries in a row of the palette's image
GROUPS = ("means", "quats", "scales", "sh0", "shN")
type Group = tuple[dict[str, Any], dict[str, bytes]]  # its part of meta.json, and its images

# The finest steps worth their bits: of a log scale, and of an SH coefficient.
SCALE_STEP, COLOR_STEP = 0.03, 0.015
PALETTE_STEP = 1.0  # as a share of the error that the palette itself makes
WEBP_EFFORT = {"method": 1, "quality": 0}  # less effort makes the images 7% larger, and more gains nothing


def read_sog(path: Path, note: Note, comments: Sequence[str] = ()) -> Splats:
    """`comments` are those of a streamed scene that this file is a part of."""
    with reading(path, "SOG"):
        if path.suffix.lower() == ".json":
            meta = _meta(path, path.read_bytes())
            files = {name: companion(path, name).read_bytes() for name in _image_names(meta)}
            return _decode(path, meta, files, sum(map(len, files.values())), note, comments)
        size = path.stat().st_size
        with zipfile.ZipFile(path) as archive:
            check_unpacked(path, sum(member.file_size for member in archive.infolist()), size)
            if any(name.lower().endswith(STREAMED_META) for name in archive.namelist()):
                raise UserError(f"{path} is a zipped streamed SOG. Unpack it, and open its {STREAMED_META}.")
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
        return _decode(path, meta, files, size, note, comments)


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
        raise UserError(f"{path} is the index of a streamed SOG. Name it {STREAMED_META}, and open that.")
    if meta.get("version", 1) not in (1, 2, 3):
        raise UserError(f"{path} is SOG version {meta['version']}. Versions 1 to 3 can be read.")
    return meta


def _image_names(meta: Any) -> list[str]:
    """The positions' low and high bytes, rotations, scales, colours, and any palette and its labels."""
    groups = zip(GROUPS if meta.get("shN") else GROUPS[:4], (2, 1, 1, 1, 2), strict=False)
    return [meta[group]["files"][index] for group, count in groups for index in range(count)]


def _decode(
    path: Path, meta: Any, files: dict[str, bytes], size: int, note: Note, comments: Sequence[str]
) -> Splats:
    version, names = meta.get("version", 1), _image_names(meta)
    count = meta["count"] if version > 1 else meta["means"]["shape"][0]
    for name in names:
        check_not_lfs_pointer(path.parent / name, files[name])
    sizes = [_webp_size(name, files[name]) for name in names]
    stored = sizes[5][0] / PALETTE_ROW + 1 if len(names) > 5 else 1
    if stored > 1 and "bands" in meta["shN"] and sh_coefficient_count(meta["shN"]["bands"]) != stored:
        raise ValueError("its palette does not fit its SH degree")
    coefficient_count = kept_coefficients(stored, note)
    check_count(path, count, coefficient_count, size)
    check_unpacked(path, sum(4 * width * height for width, height in sizes), size)
    if (held := min(width * height for width, height in sizes[:5] + sizes[6:])) < count:
        raise ValueError(f"it promises {count:,} splats, and its images hold {held:,}")

    low, high, quats, scales, colors, *higher = map_ahead(lambda name: _decode_webp(name, files[name]), names)
    start, end = (np.array(meta["means"][key], np.float64).reshape(3, 1) for key in ("mins", "maxs"))
    levels = start + (end - start) * np.linspace(0, 1, 2**16)
    coordinates = (np.sign(levels) * np.expm1(np.abs(levels))).astype(np.float32)
    scale_of, color_of = _lookup(meta["scales"], 3), _lookup(meta["sh0"], 4)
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
        piece.opacity_logits[:] = color_of(alphas, 3) if version == 1 else values.LOGIT_OF_BYTE.take(alphas)
        piece.rotations[:] = _decode_rotations(quats[part], version)

    splats = decoded(count, coefficient_count, decode)
    if version == 3:
        values.set_opacities(splats, np.square(colors[:count, 3] / np.float32(204)), note)
    images = [name for name, group in meta.items() if isinstance(group, dict) and "files" in group]
    note_unread((name for name in images if name not in GROUPS), note)
    lines = [*meta.get("comments", ()), f"SplatRenderMode: {meta.get('model', 'default')}", *comments]
    return marked(splats, lines, meta.get("antialias") is True, note)


def _lookup(group: Any, channels: int) -> Callable[[Bytes, int], Floats]:
    """From a channel's bytes to its values: by a codebook, or in version 1 between two bounds."""
    if "codebook" in group:
        codebook = np.array(group["codebook"], np.float32).reshape(-1)
        return lambda levels, _: codebook.take(levels)
    start, end = (np.array(group[key], np.float64).reshape(channels) for key in ("mins", "maxs"))
    tables = np.linspace(start, end, 256, axis=1, dtype=np.float32)
    return lambda levels, channel: tables[channel].take(levels)


def _decode_rotations(pixels: Bytes, version: int) -> NDArray[Any]:
    planes = pixels[:, :3].T.astype(np.float32, order="C")
    if version < 3:
        return values.from_smallest_three(pixels[:, 3] & 3, planes / 127.5 - 1)
    # The axis, at a length of one for half a turn.
    axes = (planes - 128) / 127
    lengths = np.linalg.norm(axes, axis=0)
    return np.vstack([np.cos(np.pi / 2 * lengths), axes * np.sinc(lengths / 2) * (np.pi / 2)]).T


def write_sog(path: Path, source: SplatSource, *, keeps_order: bool = False) -> None:
    """Writes a zipped .sog or, if `path` ends in meta.json, loose images beside it.

    The images take the same prefix as that file, so that they do not overwrite another scene's.
    """
    is_loose = path.name.lower().endswith(SOG_META)
    prefix = path.name[: -len(SOG_META)] if is_loose else ""
    splats = without_higher_sh(source)
    order = np.arange(len(splats)) if keeps_order else file_order(splats)
    encoders: dict[str, Callable[[], Group]] = {
        "shN": partial(_encode_higher_sh, source, order),  # The slowest starts first.
        "means": partial(_encode_positions, splats, order),
        "quats": partial(_encode_rotations, splats, order),
        "scales": partial(_encode_scales, splats, order),
        "sh0": partial(_encode_colors, splats, order),
    }
    if not first_of(source).sh_degree:
        del encoders["shN"]
    meta: dict[str, Any] = {"version": 2, "asset": {"generator": "blender-gs"}, "count": len(splats)}
    meta |= {"model": "antialiased"} if splats.antialiased else {}
    meta |= {"comments": comments} if (comments := comments_of(splats)) else {}
    files: dict[str, bytes] = {}
    groups = (map_ahead if len(splats) <= MOST_AT_ONCE else map)(lambda encode: encode(), encoders.values())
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


def _encode_positions(splats: Splats, order: NDArray[np.intp]) -> Group:
    def encode(part: slice) -> NDArray[np.uint16]:
        # If the bounds are equal, readers assume a range of one. Level zero decodes correctly then too.
        shares = (warped(splats.positions.take(order[part], axis=0)) - low) / np.maximum(high - low, 1e-30)
        return np.asarray(np.rint(LEVELS * shares), np.uint16)

    low, high = warped(bounds(splats))
    cells = np.concatenate(list(in_pieces(len(order), encode)))
    images = {"means_l.webp": _image(cells.astype(np.uint8)), "means_u.webp": _image(cells >> 8)}
    return {"mins": low.tolist(), "maxs": high.tolist()}, images


def _encode_rotations(splats: Splats, order: NDArray[np.intp]) -> Group:
    def encode(part: slice) -> Bytes:
        largest, three = values.smallest_three(splats.rotations.take(order[part], axis=0))
        return np.column_stack([*values.to_bytes(127.5 * three + 127.5), 252 + largest])

    return {}, {"quats.webp": _image(np.concatenate(list(in_pieces(len(order), encode))))}


def _encode_scales(splats: Splats, order: NDArray[np.intp]) -> Group:
    book, levels = codebook(splats.log_scales.take(order, axis=0), SCALE_STEP)
    return {"codebook": _listed(book)}, {"scales.webp": _image(levels)}


def _encode_colors(splats: Splats, order: NDArray[np.intp]) -> Group:
    book, levels = codebook(splats.sh[:, 0].take(order, axis=0), COLOR_STEP)
    alphas = values.to_bytes(255 * sigmoid(splats.opacity_logits.take(order)))
    return {"codebook": _listed(book)}, {"sh0.webp": _image(np.column_stack([levels, alphas]))}


def _encode_higher_sh(splats: SplatSource, order: NDArray[np.intp]) -> Group:
    entries, labels, error = palette(splats)
    book, levels = codebook(entries, PALETTE_STEP * error)
    width, height = PALETTE_ROW * entries.shape[1] // 3, math.ceil(len(entries) / PALETTE_ROW)
    images = {
        "shN_centroids.webp": _encode_webp(levels.reshape(-1, 3), width, height),
        "shN_labels.webp": _image(labels.take(order).astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]),
    }
    return {"count": len(entries), "bands": first_of(splats).sh_degree, "codebook": _listed(book)}, images


def _image(pixels: NDArray[Any]) -> bytes:
    """A pixel for each splat, in a near square whose sides are multiples of four."""
    width = 4 * math.ceil(math.sqrt(len(pixels)) / 4)
    return _encode_webp(pixels, width, 4 * math.ceil(len(pixels) / width / 4))


def _listed(book: Floats) -> list[float]:
    """Returns the codebook for JSON, with the fewest digits that identify each float32.

    Viewers expect all 256.
    """
    return [float(str(value)) for value in np.pad(book, (0, 256 - len(book)), "edge")]


def _webp_size(name: str, data: bytes) -> tuple[int, int]:
    with _opened_webp(name, data) as image:
        return image.size


def _decode_webp(name: str, data: bytes) -> Bytes:
    """Returns the pixels as rows of RGBA."""
    with _opened_webp(name, data) as image:
        rgba = image if image.mode == "RGBA" else image.convert("RGBA")
        return np.frombuffer(rgba.tobytes(), np.uint8).reshape(-1, 4)


def _encode_webp(pixels: Bytes, width: int, height: int) -> bytes:
    """Encodes rows of RGB or RGBA as a lossless image, padded with zeros."""
    from PIL import Image

    padded = np.zeros((height, width, pixels.shape[1]), np.uint8)
    padded.reshape(-1, pixels.shape[1])[: len(pixels)] = pixels
    stream = io.BytesIO()
    # Without `exact`, the encoder would change the colours of pixels whose alpha is zero.
    Image.fromarray(padded).save(stream, "WEBP", lossless=True, exact=True, **WEBP_EFFORT)
    return stream.getvalue()


@contextmanager
def _opened_webp(name: str, data: bytes) -> Iterator["PillowImage"]:
    from PIL import Image
    from PIL.WebPImagePlugin import WebPImageFile

    try:
        with WebPImageFile(io.BytesIO(data)) as image:
            yield image
    except (OSError, SyntaxError, EOFError) as error:
        raise ValueError(f"{name} is not a whole WebP image") from error
    except Image.DecompressionBombError as error:
        raise ValueError(f"{name} would unpack to more pixels than a file may hold splats") from error

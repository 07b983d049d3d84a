"""Reading and writing splats in any format, chosen by the file's name. In memory they have the PLY's axes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import ARRAYS, MAX_SH_DEGREE, SOG_META
from ..core.errors import UserError
from ..core.reshape import transformed
from ..core.splats import Splats, sh_coefficient_count
from .compressed_ply import write_compressed_ply
from .dot_splat import read_dot_splat, write_dot_splat
from .gltf import read_gltf, write_gltf
from .marks import upright_matrix
from .names import child
from .page import VIEWER_BYTES, Presenter, refuse_page, write_page
from .palette import palette_size
from .pieces import PIECE, SplatSource, first_of, in_pieces, mapped, selected, with_sky_last
from .ply import read_ply, write_ply
from .refusals import Note, ignore
from .sog import STREAMED_META, loose_images, read_sog, write_sog
from .sog_positions import check_positions
from .spz import read_spz, write_spz
from .spz_range import fitted_to_spz
from .streamed_sog import read_streamed_sog, streamed_files, write_streamed_sog
from .usd import read_usd, write_usd
from .values import FLAT, OPAQUE_LOGIT, flipped


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    read: Callable[[Path, Note], Splats]
    write: Callable[[Path, SplatSource], None]
    # A splat's bytes, and more for each higher SH coefficient. SPZ's and SOG's are those of typical scenes.
    splat_bytes: float
    coefficient_bytes: float = 0
    most_sh_degree: int = MAX_SH_DEGREE

    def estimated_bytes(self, count: int, sh_degree: int) -> int:
        higher = sh_coefficient_count(min(sh_degree, self.most_sh_degree)) - 1
        size = count * (self.splat_bytes + self.coefficient_bytes * higher)
        if self.write in {write_sog, write_page} and higher:  # a label for each splat, and the palette
            size += 2 * count + 1.4 * higher * palette_size(count)
        return round(size) if self is not PAGE else round(4 / 3 * size) + VIEWER_BYTES


FORMATS = {
    "PLY": Format("PLY", ".ply", read_ply, write_ply, 68, 12),
    "COMPRESSED_PLY": Format("Compressed PLY", ".compressed.ply", read_ply, write_compressed_ply, 16.3, 3),
    "SPLAT": Format("Splat", ".splat", read_dot_splat, write_dot_splat, 32, most_sh_degree=0),
    "SPZ": Format("SPZ", ".spz", read_spz, write_spz, 15, 0.35),
    "SOG": Format("SOG", ".sog", read_sog, write_sog, 11.8),
    "STREAMED_SOG": Format("Streamed SOG", STREAMED_META, read_streamed_sog, write_streamed_sog, 25, 0.4),
    "GLB": Format("glTF Binary", ".glb", read_gltf, write_gltf, 60, 12),
    "GLTF": Format("glTF Embedded", ".gltf", read_gltf, write_gltf, 80, 16),
    "USDC": Format("USD", ".usdc", read_usd, write_usd, 56, 12),
    "USDZ": Format("USD Package", ".usdz", read_usd, write_usd, 56, 12),
    "HTML": (PAGE := Format("Web Page", ".html", refuse_page, write_page, 11.8)),
}
# The endings that are read.
SUFFIXES = tuple(each.suffix for each in FORMATS.values() if each.suffix.startswith(".") and each is not PAGE)
UNREAD_SUFFIXES = (".ksplat", ".lcc", ".lcc2", ".rad")  # other programs' splats
LOOSE_SOG = replace(FORMATS["SOG"], suffix=SOG_META)
OTHER_NAMES = (LOOSE_SOG, *(replace(FORMATS["USDC"], suffix=suffix) for suffix in (".usd", ".usda")))


def read_splats(path: Path, note: Note = ignore) -> Splats:
    """`path` may also be a loose SOG's meta.json or folder. `note` hears of what was dropped or changed."""
    path = _loose_sog_in(Path(path)) or Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Choose a splat file in it.")
    splats = format_of(path).read(path, note)
    if (is_padding := _is_padding(splats)).any():
        if is_padding.all():
            raise UserError(f"{path} holds only rows of zeros. Copy or export it again.")
        note(
            f"Dropped {is_padding.sum():,} of {len(splats):,} splats that are rows of zeros. "
            "If part of the scene is missing, copy or export the file again."
        )
        splats = splats.take(~is_padding)
    if (kept := _finite_rows(splats, note)) is not None:
        splats = splats.take(kept)
    return _with_finite_scales(splats)


def write_splats(
    path: Path,
    splats: SplatSource,
    note: Note = ignore,
    *,
    keep_origin: bool = False,
    flip: bool = False,
    present: Presenter | None = None,
) -> int:
    """Exports splats, and gives the size in bytes. A failure leaves an older file whole.

    A geo-referenced origin tells where on Earth the scene is, so it is written only with `keep_origin`.
    `flip` turns the splats as `flipped` does. `note` hears of what was left out or changed.
    For a web page, `present` gets the splats as they are written, without higher SH, and chooses the camera.
    """
    path, first = Path(path), first_of(splats)
    chosen = format_of(path)
    # Viewers of the other formats know of no stated up axis.
    keeps_axes = chosen is FORMATS["PLY"] and not flip

    def as_floats(piece: Splats) -> Splats:
        arrays: dict[str, Any] = {name: np.asarray(getattr(piece, name), np.float32) for name in ARRAYS}
        return replace(piece, **arrays)

    def finished(piece: Splats) -> Splats:
        piece = _with_finite_scales(piece if keep_origin else replace(piece, origin=np.zeros(3)))
        if piece.up is not None and not keeps_axes:
            turn = upright_matrix(piece)
            piece = replace(transformed(piece, turn), origin=turn[:3, :3] @ piece.origin, up=None)
        return flipped(piece) if flip else piece

    splats = mapped(splats, as_floats)
    if (kept := _finite_rows(splats, note)) is not None:
        splats = selected(splats, kept)
    if not len(splats) and chosen is not FORMATS["PLY"]:
        raise UserError(f"There are no splats to write to {path.name}.")
    if first.origin.any() and not keep_origin:
        note("The scene's true coordinates were left out. To write them, use Keep Origin (--keep-origin).")
    if first.up is not None and not keeps_axes:
        note("The splats were stood upright, by the up axis that their file states.")
    if chosen.write is write_sog:
        check_positions(splats, note)
    if chosen.write is write_spz:
        splats = fitted_to_spz(splats, note)
    if chosen is FORMATS["SPLAT"]:
        held = {
            "colours that change with the view": first.sh_degree,
            "the sky's mark": first.sky is not None,
            "the anti-aliasing flag": first.antialiased,
            f"the origin {first.origin.tolist()}": keep_origin and first.origin.any(),
        }
        if lost := [what for what, is_there in held.items() if is_there]:
            note(f"A .splat file has no place for {' or '.join(lost)}.")
    if chosen is PAGE:
        write_page(path, mapped(with_sky_last(splats), finished), present, note)
    else:
        chosen.write(path, mapped(with_sky_last(splats), finished))
    beside = loose_images(path) if chosen is LOOSE_SOG else []
    beside += streamed_files(path) if chosen is FORMATS["STREAMED_SOG"] else []
    return sum(file.stat().st_size for file in (path, *beside))


def format_of(path: Path) -> Format:
    if found := _named_format(path):
        return found
    endings = ", ".join(each.suffix for each in FORMATS.values())
    raise UserError(f"The name of a splat file ends in {endings} or is {SOG_META}. {path} does not.")


def is_splat_file(path: Path) -> bool:
    return bool(_loose_sog_in(path) if path.is_dir() else _named_format(path))


def model_name(path: Path) -> str:
    """The file's name without its format's ending, or a loose SOG's folder's."""
    found = _named_format(path)
    return (path.name[: -len(found.suffix)] if found else path.name) or path.absolute().parent.name


def _named_format(path: Path) -> Format | None:
    fitting = [each for each in (*FORMATS.values(), *OTHER_NAMES) if path.name.lower().endswith(each.suffix)]
    return max(fitting, key=lambda each: len(each.suffix), default=None)


def _loose_sog_in(folder: Path) -> Path | None:
    """A meta.json with its images beside it, or a lod-meta.json, in the folder or its only subfolder."""
    subfolders = [each for each in folder.glob("*/") if not each.name.startswith((".", "__MACOSX"))]
    for place in (folder, *subfolders) if len(subfolders) == 1 else (folder,):
        if (streamed := child(place, STREAMED_META)).is_file():
            return streamed
        if (
            any(place.glob("means*.webp", case_sensitive=False))
            and (meta := child(place, SOG_META)).is_file()
        ):
            return meta
    return None


def _is_padding(splats: Splats) -> NDArray[np.bool_]:
    """The rows of zeros that a broken export leaves. In a PLY, each is a grey ball of one unit's radius."""
    is_padding, first_scales = np.zeros(len(splats), bool), splats.log_scales[:, 0]
    suspects = np.flatnonzero((first_scales == 0) | (first_scales <= FLAT))
    scales, logits = splats.log_scales[suspects], splats.opacity_logits[suspects]
    is_at_zero = ~splats.positions[suspects].any(axis=1)
    # A converter may have given the rows a valid rotation, but one such ball alone may be meant.
    is_ball = is_at_zero & (logits == 0) & ~splats.sh[suspects, 0].any(axis=1)
    is_ball &= 1 < is_ball.sum() < len(splats)
    is_blank = ~splats.rotations[suspects].any(axis=1) | is_ball | (is_at_zero & (logits <= -OPAQUE_LOGIT))
    is_padding[suspects] = is_blank & ((scales == 0) | (scales <= FLAT)).all(axis=1)
    return is_padding


def _finite_rows(splats: SplatSource, note: Note) -> NDArray[np.intp] | None:
    """Returns the indices of the splats that can be drawn, or None if all can.

    An infinite logit is a valid opacity, and zero is a valid scale.
    """

    def faults(part: slice) -> NDArray[np.intp]:
        piece = splats.take(part)
        finite = [np.isfinite(array) for array in (piece.positions, piece.rotations, piece.sh)]
        valid = [*finite, piece.log_scales < np.inf, ~np.isnan(piece.opacity_logits)]
        rows = [np.nonzero(~mask)[0] for mask in valid if not mask.all()]
        return np.unique(np.concatenate([*rows, np.empty(0, np.intp)]) + int(part.start))

    if not (found := [rows for rows in in_pieces(len(splats), faults, 4 * PIECE) if len(rows)]):
        return None
    kept: NDArray[np.intp] = np.delete(np.arange(len(splats)), np.concatenate(found))
    note(f"Dropped {len(splats) - len(kept):,} of {len(splats):,} splats for a NaN or an infinite value.")
    return kept


def _with_finite_scales(splats: Splats) -> Splats:
    if splats.log_scales.min(initial=0) == -np.inf:
        return replace(splats, log_scales=np.nan_to_num(splats.log_scales, neginf=FLAT))
    return splats

"""Reading and writing splats in any format, chosen by the file's name. In memory they have the PLY's axes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import ARRAYS, MAX_SH_DEGREE, SOG_META
from ..core.errors import UserError
from ..core.splats import Splats, sh_coefficient_count
from .compressed_ply import write_compressed_ply
from .dot_splat import read_dot_splat, write_dot_splat
from .gltf import read_gltf, write_gltf
from .names import child
from .palette import palette_size
from .pieces import PIECE, in_pieces
from .ply import read_ply, write_ply
from .refusals import Note, ignore
from .sog import loose_images, read_sog, write_sog
from .spz import read_spz, write_spz
from .values import FLAT, half_turn_signs


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    read: Callable[[Path, Note], Splats]
    write: Callable[[Path, Splats], None]
    # A splat's bytes, and more for each higher SH coefficient. SPZ's and SOG's are those of typical scenes.
    splat_bytes: float
    coefficient_bytes: float = 0
    most_sh_degree: int = MAX_SH_DEGREE

    def estimated_bytes(self, count: int, sh_degree: int) -> int:
        higher = sh_coefficient_count(min(sh_degree, self.most_sh_degree)) - 1
        size = count * (self.splat_bytes + self.coefficient_bytes * higher)
        if self.write is write_sog and higher:  # a label for each splat, and the palette
            size += 2 * count + 1.4 * higher * palette_size(count)
        return round(size)


FORMATS = {
    "PLY": Format("PLY", ".ply", read_ply, write_ply, 68, 12),
    "COMPRESSED_PLY": Format("Compressed PLY", ".compressed.ply", read_ply, write_compressed_ply, 16.3, 3),
    "SPLAT": Format("Splat", ".splat", read_dot_splat, write_dot_splat, 32, most_sh_degree=0),
    "SPZ": Format("SPZ", ".spz", read_spz, write_spz, 15, 0.35),
    "SOG": Format("SOG", ".sog", read_sog, write_sog, 11.8),
    "GLB": Format("glTF Binary", ".glb", read_gltf, write_gltf, 60, 12),
    "GLTF": Format("glTF Embedded", ".gltf", read_gltf, write_gltf, 80, 16),
}
SUFFIXES = tuple(each.suffix for each in FORMATS.values())
UNREAD_SUFFIXES = (".ksplat", ".lcc", ".lcc2", ".rad", ".usdz")  # other programs' splats
LOOSE_SOG = replace(FORMATS["SOG"], suffix=SOG_META)


def read_splats(path: Path, note: Note = ignore) -> Splats:
    """`path` may also be a loose SOG's meta.json or folder. `note` hears of what was dropped or changed."""
    path = _loose_sog_in(Path(path)) or Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Choose a splat file in it.")
    return screened(format_of(path).read(path, note), note)


def write_splats(path: Path, splats: Splats, note: Note = ignore) -> int:
    """Gives the size in bytes. A failure leaves an older file whole. `note` hears of what was left out."""
    path = Path(path)
    chosen = format_of(path)
    arrays: dict[str, Any] = {name: np.asarray(getattr(splats, name), np.float32) for name in ARRAYS}
    splats = screened(replace(splats, **arrays), note)
    if not len(splats) and chosen is not FORMATS["PLY"]:
        raise UserError(f"There are no splats to write to {path.name}.")
    if chosen is FORMATS["SPLAT"]:
        held = {
            "colours that change with the view": splats.sh_degree,
            "the anti-aliasing flag": splats.antialiased,
            f"the origin {splats.origin.tolist()}": splats.origin.any(),
        }
        if lost := [what for what, is_there in held.items() if is_there]:
            note(f"A .splat file has no place for {' or '.join(lost)}.")
    chosen.write(path, splats)
    images = loose_images(path) if chosen is LOOSE_SOG else []
    return sum(file.stat().st_size for file in (path, *images))


def flipped(splats: Splats) -> Splats:
    """Turned half round X, which is what programs disagree by on SPZ."""
    signs, sh_signs = half_turn_signs("x", splats.sh.shape[1])
    return replace(
        splats,
        positions=splats.positions * signs,
        rotations=splats.rotations * np.array([1, *signs], np.float32),
        sh=splats.sh * sh_signs,
        origin=splats.origin * signs,
    )


def format_of(path: Path) -> Format:
    if found := _named_format(path):
        return found
    raise UserError(
        f"The name of a splat file ends in {', '.join(SUFFIXES)} or is {SOG_META}. {path} does not."
    )


def is_splat_file(path: Path) -> bool:
    return bool(_loose_sog_in(path) if path.is_dir() else _named_format(path))


def model_name(path: Path) -> str:
    """The file's name without its format's ending, or a loose SOG's folder's."""
    found = _named_format(path)
    return (path.name[: -len(found.suffix)] if found else path.name) or path.absolute().parent.name


def _named_format(path: Path) -> Format | None:
    fitting = [each for each in (*FORMATS.values(), LOOSE_SOG) if path.name.lower().endswith(each.suffix)]
    return max(fitting, key=lambda each: len(each.suffix), default=None)


def _loose_sog_in(folder: Path) -> Path | None:
    """The meta.json that has its images beside it, in the folder or in its only subfolder."""
    subfolders = [each for each in folder.glob("*/") if not each.name.startswith((".", "__MACOSX"))]
    for place in (folder, *subfolders) if len(subfolders) == 1 else (folder,):
        if (
            any(place.glob("means*.webp", case_sensitive=False))
            and (meta := child(place, SOG_META)).is_file()
        ):
            return meta
    return None


def screened(splats: Splats, note: Note) -> Splats:
    """An infinite logit is a valid opacity, and a log scale of minus infinity a flat splat."""

    def faults(part: slice) -> NDArray[np.intp]:
        piece = splats.take(part)
        finite = [np.isfinite(array) for array in (piece.positions, piece.rotations, piece.sh)]
        valid = [*finite, piece.log_scales < np.inf, ~np.isnan(piece.opacity_logits)]
        rows = [np.nonzero(~mask)[0] for mask in valid if not mask.all()]
        return np.concatenate([*rows, np.empty(0, np.intp)]) + int(part.start)

    if found := [rows for rows in in_pieces(len(splats), faults, 4 * PIECE) if len(rows)]:
        is_kept = np.ones(len(splats), bool)
        is_kept[np.concatenate(found)] = False
        note(f"Dropped {(~is_kept).sum():,} of {len(splats):,} splats for a NaN or an infinite value.")
        splats = splats.take(is_kept)
    if splats.log_scales.min(initial=0) == -np.inf:
        splats = replace(splats, log_scales=np.nan_to_num(splats.log_scales, neginf=FLAT))
    return splats

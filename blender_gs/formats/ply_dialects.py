"""What the columns of a splat PLY mean, whichever program wrote it.

The standard is the reference trainer's: `f_dc` and `f_rest` are SH coefficients, `scale` is a logarithm and
`opacity` a logit. Other programs rename columns, store other quantities in them, or add their own.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.splats import Splats, sigmoid
from . import values
from .pieces import in_pieces
from .ply_file import COLOR, NORMAL, POSITION, PlyFile, rest_by_coefficient
from .refusals import Note, note_tree, note_unread

type Extras = dict[str, NDArray[Any]]  # whole columns, by standard name

SH_BASE = ("f_dc_0", "f_dc_1", "f_dc_2")
SCALE = ("scale_0", "scale_1", "scale_2")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
# Columns that are applied once the splats are read.
EXTRAS = ("filter_3d", "child_count", "is_leaf", "parent", "id", "lod", "state", "antialiased", *COLOR)
NOT_DRAWN = (*NORMAL, "nxx", "alpha")  # MeshLab adds an alpha to any colours.
# The cameras that Apple's SHARP, MeshLab and PCL keep beside the points.
CAMERA_TABLES = ("extrinsic", "intrinsic", "image_size", "frame", "disparity", "version", "camera")
LINEAR_OPACITY = "opacity_linear"  # written by splat-transform; it takes precedence over `opacity`
DELETED = 4  # the bit of SuperSplat's `state`
ENOUGH_SCALES, ENOUGH_OPACITIES = 16, 256  # the splats needed to tell from the range how a value is encoded


def _other_names(standard: Sequence[str], stems: str, *endings: str) -> dict[str, str]:
    return {
        stem + ending: name
        for stem in stems.split()
        for letters in endings
        for ending, name in zip(letters, standard, strict=True)
    }


OTHER_NAMES = {
    **_other_names(POSITION, "p pos_ position_", "xyz"),
    **_other_names(SCALE, "s scale_ scales_ scaling_ log_scale_", "xyz", "012"),
    **_other_names(ROTATION, "q q_ rot_ rotation_ rotations_ quat_ quats_", "wxyz", "0123"),
    **_other_names(SH_BASE, "f_dc_ dc_ sh_dc_ sh0_ features_dc_", "012", "rgb"),
    **_other_names((*SH_BASE, "alpha"), "radiance_base_", "xyzw", "rgba", "0123"),  # Blender's attribute
    **dict(zip("rgba", (*COLOR, "alpha"), strict=True)),
    **{f"diffuse_{name}": name for name in COLOR},
    **dict.fromkeys(("opacities", "opacity_0"), "opacity"),
    **dict.fromkeys(("num_children", "n_children", "children", "count_children"), "child_count"),
    **dict.fromkeys(("parent_id", "parent_index", "parent_idx"), "parent"),
    "scale": "scale_0",
    "leaf": "is_leaf",
    "lod_level": "lod",
    "node_id": "id",
}


def standard_columns(columns: Sequence[str]) -> dict[str, str]:
    """The file's name for each column, by its standard name."""

    def tidy(column: str) -> str:
        # CloudCompare puts scalar_ before each name, and its converters put scal_.
        name = re.sub(r"^(?:scalar_|scal_|_)+", "", re.sub("[^a-z0-9]+", "_", column.lower()))
        name = re.sub(r"(?<=[a-z])(?=\d+$)", "_", name).replace("features_rest", "f_rest")
        return OTHER_NAMES.get(name, name)

    names = {tidy(column): column for column in sorted(columns, key=lambda each: tidy(each) == each)}
    # Blender has an attribute of three channels for each higher coefficient.
    higher = list(filter(None, (re.fullmatch(r"radiance_sh_(\d+)_([xyz012])", name) for name in names)))
    for match in higher:
        channel = "xyz012".index(match[2]) % 3
        names[f"f_rest_{channel * len(higher) // 3 + int(match[1])}"] = names.pop(match[0])
    return names


class Dialect:
    """Which of a file's columns hold each array of `Splats`, and how their values become standard ones."""

    def __init__(self, ply: PlyFile, note: Note) -> None:
        self._ply, self._note = ply, note
        names = self._names = standard_columns(ply.columns("vertex"))
        self._has_sh = SH_BASE[0] in names
        if not (self._has_sh or SCALE[0] in names):
            raise UserError(
                f"{ply.path} holds a mesh or a plain point cloud, not Gaussian splats. If it came from "
                "splats, the program that saved it has dropped their sizes and rotations."
            )
        if not (self._has_sh or COLOR[0] in names):
            raise UserError(
                f"{ply.path} has no colours (f_dc_0 or red). They may come from a neural network, as in "
                "Scaffold-GS, and then only the program that trained them can draw these splats."
            )
        # One scale makes round splats, and two make the discs of 2DGS.
        self._is_round = SCALE[1] not in names and SCALE[2] not in names
        self._is_flat = SCALE[1] in names and SCALE[2] not in names
        self._is_unturned = self._is_round and ROTATION[0] not in names
        self._opacity = "alpha" if "alpha" in names and "opacity" not in names else "opacity"
        self._opacity = LINEAR_OPACITY if LINEAR_OPACITY in names else self._opacity
        wanted = (
            POSITION,
            SCALE[:1] * 3 if self._is_round else (*SCALE[:2], SCALE[0]) if self._is_flat else SCALE,
            SCALE[:1] * 4 if self._is_unturned else ROTATION,
            (self._opacity,),
            (*(SH_BASE if self._has_sh else COLOR), *rest_by_coefficient(names, note)),
        )
        # The columns of the positions, scales, rotations, opacities and SH.
        self.groups = [[names.get(name, name) for name in group] for group in wanted]
        used = list(dict.fromkeys(column for group in self.groups for column in group))
        self.table = ply.table("vertex", used)
        self.extras = {name: names[name] for name in EXTRAS if name in names and names[name] not in used}
        if whole := [column for column in (*self.groups[1], *self.groups[4][3:]) if self._white(column)]:
            raise UserError(f"{ply.path} stores {whole[0]} as whole numbers, and does not say on what scale.")
        known = [
            names[name] for name in names if name in (*NOT_DRAWN, "opacity") or name.startswith("f_rest_")
        ]
        note_other_columns(ply, {"vertex": [*used, *known, *self.extras.values()], "color_space": None}, note)

    def standardized(self, splats: Splats, extras: Extras) -> Splats:
        """`splats` holds the values of `groups` as the file has them. Its arrays are changed in place."""
        if not len(splats):
            return splats
        self._fix_colors(splats, extras)
        self._fix_sizes_and_opacities(splats)
        if self._is_unturned:
            splats.rotations[:] = (1, 0, 0, 0)
        elif (kind := self.table.dtype[self.groups[2][0]]).kind == "u":  # centred on half, as in a .splat
            splats.rotations[:] = splats.rotations / (np.iinfo(kind).max // 2 + 1) - 1
        if "filter_3d" in extras:
            _apply_filter(splats, extras["filter_3d"], 2 if self._is_flat else 3)
            self._note("The file's 3D filter (Mip-Splatting) was folded into its sizes and opacities.")
        if self._is_flat:
            splats.log_scales[:, 2] = values.FLAT
        # Mip-Splatting also fades the splats that its filter on the screen widens.
        antialiased = "filter_3d" in extras or np.mean(extras.get("antialiased", 0)) > 0.5
        return _drawn(replace(splats, antialiased=bool(antialiased)), extras, self._note)

    def _white(self, column: str) -> int:
        """The value that stands for 1 in a column of whole numbers, or 0 in one of floats."""
        kind = self.table.dtype[column]
        return 0 if kind.kind == "f" else 65535 if kind.name == "uint16" else 255

    def _fix_colors(self, splats: Splats, extras: Extras) -> None:
        base, first = splats.sh[:, 0], self.groups[4][0]
        if not self._has_sh or self._white(first):
            base[:] = values.base_sh(unit_colors(base, self.table.dtype[first]))
        elif set(COLOR) <= extras.keys():
            colors = unit_colors(np.column_stack([extras[name] for name in COLOR]), extras["red"].dtype)
            if not base.any():
                base[:] = values.base_sh(colors)
            elif np.nanmean(np.abs(values.base_colors(splats).clip(0, 1) - colors)) > 0.02:
                self._note("The file's red, green and blue differ from its f_dc. The colours are f_dc's.")
        if self._ply.counts.get("color_space") and any(self._ply.table("color_space").whole()[0]):  # SHARP's
            values.from_linear_colors(splats, self._note)

    def _fix_sizes_and_opacities(self, splats: Splats) -> None:
        """Detects, by their range, scales and opacities that are stored plainly and not as logs and logits.

        Logarithms that all lie just above zero would make every splat about one unit large, and logits that
        fill 0 to 1 would make every opacity lie between 0.5 and 0.73. No training gives either.
        """
        scales, opacities = splats.log_scales, splats.opacity_logits
        if self._opacity == LINEAR_OPACITY:
            values.set_opacities(splats, opacities, self._note)
            return
        least, most = np.fmin.reduce(opacities), np.fmax.reduce(opacities)
        white = self._white(self.groups[3][0])
        is_share = bool(white) or (least >= 0 and most <= 1 and self._opacity == "alpha")
        may_be_share = least >= 0 and most <= 1 and most > least
        is_linear = False
        if np.fmin.reduce(scales, axis=None) >= 0 and (sizes := scales[scales > 0]).size:
            is_enough = sizes.size >= 3 * ENOUGH_SCALES
            is_linear = bool(is_share or (is_enough and (may_be_share or np.median(sizes) < 0.25)))
        fills_range = np.count_nonzero(opacities) >= ENOUGH_OPACITIES and least < 0.1 and most > 0.9
        if is_linear:
            np.log(scales, out=scales)
            self._note("The file's scales are all positive. They were read as sizes, not as logarithms.")
        if is_share or (may_be_share and (is_linear or fills_range)):
            opacities[:] = values.logits(opacities / (white or 1))
            if not is_share:
                self._note("The file's opacities all lie from 0 to 1. They were read as such, not as logits.")
        elif self._opacity == "alpha" and least >= 0 and 20 < most <= 255:  # bytes, kept as floats
            opacities[:] = values.logits(opacities / 255)


def unit_colors(colors: NDArray[Any], stored: np.dtype[Any]) -> NDArray[np.float32]:
    """Scales colours to the range 0 to 1. Some files store floats from 0 to 255."""
    is_unit = stored.kind == "f" and np.fmax.reduce(colors, axis=None, initial=0) < 8
    white = 1 if is_unit else 65535 if stored.name == "uint16" else 255
    return np.asarray(np.divide(colors, white, dtype=np.float32))


def note_other_columns(ply: PlyFile, read: dict[str, Iterable[str] | None], note: Note) -> None:
    """Names all that the file holds besides the columns in `read`. None stands for a whole table."""
    unread = []
    for table, count in ply.counts.items():
        if table not in read and count and table not in CAMERA_TABLES:
            unread.append(f'the table "{table}"')
        elif (columns := read.get(table)) is not None:
            unread += sorted(set(ply.columns(table)).difference(columns), key=ply.columns(table).index)
    # A family such as motion_0 to motion_8 is named by its first member.
    families: dict[str, list[str]] = {}
    for name in unread:
        families.setdefault(name.rstrip("0123456789"), []).append(name)
    note_unread(
        [each[0] if len(each) == 1 else f"{each[0]} to {each[-1]}" for each in families.values()], note
    )


def _apply_filter(splats: Splats, radii: NDArray[Any], axes: int) -> None:
    """Mip-Splatting (Yu et al. 2024) widens each splat by a round Gaussian, and keeps its total density."""

    def widen(part: slice) -> None:
        rows = np.flatnonzero(radii[part]) + part.start
        narrow = splats.log_scales[rows, :axes].clip(min=values.FLAT)
        radius = np.abs(radii[rows, None])
        log_radius = np.log(radius)
        wide = np.logaddexp(2 * narrow, 2 * log_radius) / 2
        fading = np.exp((narrow - wide).sum(axis=1))
        splats.opacity_logits[rows] = values.logits(sigmoid(splats.opacity_logits[rows]) * fading)
        splats.log_scales[rows, :axes] = wide

    list(in_pieces(len(splats), widen))


def _drawn(splats: Splats, extras: Extras, note: Note) -> Splats:
    """Returns the splats without deleted ones, and without the inner nodes of a level-of-detail tree."""
    is_kept = np.ones(len(splats), bool)
    if "child_count" in extras:
        is_kept = extras["child_count"] == 0
    elif "is_leaf" in extras:
        is_kept = extras["is_leaf"] != 0
    elif "parent" in extras:
        ids, parents = extras.get("id", np.arange(len(splats))), extras["parent"]
        is_kept = ~np.isin(ids, parents[parents != ids])
    elif (levels := extras.get("lod", np.zeros(1))).max() > 0:
        # Programs number their levels both ways, but the finest has the most splats. -1 is PlayCanvas's sky.
        numbers, counts = np.unique(levels[levels >= 0], return_counts=True)
        is_kept = (levels == numbers[counts.argmax()]) | (levels < 0)
    note_tree(is_kept, note)
    if (states := extras.get("state")) is not None:
        if states.dtype != np.uint8 or states.max() >= 2 * DELETED:
            note_unread(["state"], note)
        elif (is_deleted := (states & DELETED) != 0).any():
            note(f"Left out {is_deleted.sum():,} splats that the file marks as deleted.")
            is_kept &= ~is_deleted
    return splats if is_kept.all() else splats.take(is_kept)

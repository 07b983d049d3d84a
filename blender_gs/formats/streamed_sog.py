"""PlayCanvas's streamed SOG: a lod-meta.json, and SOG files that hold each part of a scene at several levels.

Its tree of boxes says, for each leaf and level, which run of which file to draw. Level 0 is the finest.
"""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.constants import ARRAYS, SOG_META
from ..core.errors import UserError
from ..core.files import write_text
from ..core.morton import morton_codes
from ..core.splats import Splats
from ..lod.likeness import halved
from ..lod.regions import Regions, Splits
from ..raster.layout import packed_rows, unpacked_rows
from .names import companion
from .pieces import SplatSource, decoded, first_of, gathered, selected, sky_of
from .refusals import MOST_SPLATS, Note, parsing
from .sog import STREAMED_META, loose_images, read_sog, write_sog
from .sog_positions import narrow_parts

type Json = dict[str, Any]

FILE_SPLATS = 2**19  # A viewer downloads a file at a time,
LEAF_SPLATS = 2**15  # and chooses a level for each leaf.
COARSEST_SPLATS = 2**17  # Each level has half of the splats of the last, down to this many.
FEWEST_LEVELS, MOST_LEVELS = 3, 8


def read_streamed_sog(path: Path, note: Note) -> Splats:
    """The finest level. The environment, which a viewer always draws, becomes the sky."""
    with parsing(path, STREAMED_META) as meta:
        if meta.get("version", 1) != 1:
            raise UserError(f"{path} is a streamed SOG of version {meta['version']}. Version 1 can be read.")
        runs: dict[Path, list[tuple[int, int]]] = {}
        files = {name: companion(path, name) for name in meta["filenames"]}
        for run in filter(None, (node.get("lods", {}).get("0") for node in _nodes(meta["tree"]))):
            if min(run["file"], run["offset"], run["count"]) < 0:
                raise ValueError("its tree has a number below zero")
            file = files[meta["filenames"][run["file"]]]
            runs.setdefault(file, []).append((run["offset"], run["offset"] + run["count"]))
        count = sum(stop - start for each in runs.values() for start, stop in each)
        if count > MOST_SPLATS:
            raise UserError(f"{path} declares {count:,} splats. The limit is {MOST_SPLATS:,}.")
        if not count or count != meta.get("counts", [count])[0]:
            raise ValueError(f"its tree holds {count:,} splats at the finest level, which is not its count")
        # What this file says of the whole scene counts for more than what a part says.
        comments = [
            *meta.get("comments", ()),
            *([f"SplatRenderMode: {meta['model']}"] if "model" in meta else []),
        ]
        notes: list[str] = []
        parts = [_runs_of(read_sog(file, notes.append, comments), runs[file], file) for file in runs]
        if name := meta.get("environment"):
            sky = read_sog(companion(path, name), notes.append, comments)
            parts.append(replace(sky, sky=np.ones(len(sky), bool)))
        if meta["lodLevels"] > 1:
            notes.append(f"The scene has {meta['lodLevels']} levels of detail. The finest was read.")
    for each in dict.fromkeys(notes):
        note(each)
    return _moved_together(parts)


def streamed_files(path: Path) -> list[Path]:
    """Those that a lod-meta.json names, with their images."""
    with parsing(path, STREAMED_META) as meta:
        parts = [
            companion(path, name) for name in filter(None, [*meta["filenames"], meta.get("environment")])
        ]
        loose = (part for part in parts if part.name.lower().endswith(SOG_META))
        return parts + [image for part in loose for image in loose_images(part)]


def _nodes(root: Json) -> Iterator[Json]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.get("children", ()))


def _runs_of(splats: Splats, runs: list[tuple[int, int]], file: Path) -> Splats:
    is_wanted = np.zeros(len(splats), bool)
    for start, stop in runs:
        if stop > len(splats):
            raise ValueError(f"it wants {stop:,} splats of {file}, which holds {len(splats):,}")
        is_wanted[start:stop] = True
    return splats if is_wanted.all() else splats.take(is_wanted)


def _moved_together(parts: list[Splats]) -> Splats:
    """As `joined`, but the list is emptied on the way, so that the scene never lies in memory twice."""
    degree, is_sky = max(part.sh_degree for part in parts), np.concatenate([part.is_sky for part in parts])
    whole, start = decoded(len(is_sky), (degree + 1) ** 2, lambda *_: None), 0
    whole = replace(
        parts[0], sky=is_sky if is_sky.any() else None, **{name: getattr(whole, name) for name in ARRAYS}
    )
    while parts:
        part = parts.pop(0).with_sh_degree(degree)
        for name in ARRAYS:
            getattr(whole, name)[start : start + len(part)] = getattr(part, name)
        start += len(part)
    return whole


def write_streamed_sog(path: Path, source: SplatSource) -> None:
    """The parts lie in folders beside `path`, whose names share what its name begins with."""
    try:
        path.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=".", suffix=".part", dir=path.parent) as name:
            draft = Path(name, path.name)
            _write_draft(draft, source)
            _put_in_place(draft, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error


def _put_in_place(draft: Path, path: Path) -> None:
    """Moves the draft into place, and deletes an older scene at `path` with its parts.

    Nothing else is overwritten.
    """
    old: list[Path] = []
    with suppress(UserError):  # There is none, or it is damaged.
        old = streamed_files(path)
    old = [file for file in old if file.resolve().is_relative_to(path.parent.resolve())]
    moves = {file: path.parent / file.relative_to(draft.parent) for file in streamed_files(draft)}
    for target in moves.values():
        if target.parent.is_symlink() or (target.exists(follow_symlinks=False) and target not in old):
            raise UserError(f"{target} is in the way, and is no part of {path}. Choose another folder.")
    for file, target in moves.items():
        target.parent.mkdir(exist_ok=True)
        file.replace(target)
    write_text(path, draft.read_text("utf-8"))
    for file in set(old) - {*moves.values(), path}:
        file.unlink(missing_ok=True)
        with suppress(OSError):  # It is not empty.
            file.parent.rmdir()


def _write_draft(path: Path, source: SplatSource) -> None:
    first, is_sky = first_of(source), sky_of(source)
    is_sky &= not is_sky.all()  # A viewer needs a tree.
    scene = selected(source, np.flatnonzero(~is_sky)) if is_sky.any() else source
    regions = Regions(lambda part: packed_rows(scene.take(part)), len(scene), FILE_SPLATS)
    level_count = min(max(1 + math.ceil(math.log2(len(scene) / COARSEST_SPLATS)), FEWEST_LEVELS), MOST_LEVELS)
    names, counts, trees = list[str](), [0] * level_count, []

    def write_part(folder: str, splats: Splats) -> str:
        name = f"{path.name[: -len(STREAMED_META)]}{folder}/{SOG_META}"
        (path.parent / name).parent.mkdir()
        write_sog(path.parent / name, splats, keeps_order=True)
        return name

    def parts() -> Iterator[Splats]:
        for index in range(len(regions)):
            unpacked = unpacked_rows(regions.read(index), first.sh_degree)
            yield from narrow_parts(
                replace(first, sky=None, **{name: getattr(unpacked, name) for name in ARRAYS})
            )

    for index, part in enumerate(parts()):
        splats = part
        depth = ((len(splats) - 1) // LEAF_SPLATS).bit_length()
        splits, leaves = Splits(splats.positions[::8], depth), [_Leaf({}) for _ in range(1 << depth)]
        for level in range(level_count):
            splats = halved(splats) if level else splats
            # Each leaf's splats form a run, in which neighbours follow each other.
            near = morton_codes(splats.positions).argsort()
            order, bounds = splits.sorted(splats.positions[near])
            splats = splats.take(near[order])
            for leaf, (start, stop) in zip(leaves, pairwise(bounds.tolist()), strict=True):
                leaf.add(level, len(names), start, splats.take(slice(start, stop)))
            names.append(write_part(f"{level}_{index}", splats))
            counts[level] += len(splats)
        trees.append(_tree([leaf.node() for leaf in leaves if leaf.lods]))

    meta: Json = {"version": 1, "asset": {"generator": "blender-gs"}, "count": sum(counts), "counts": counts}
    meta |= {"model": "antialiased"} if first.antialiased else {}
    if is_sky.any():
        sky = gathered(selected(source, np.flatnonzero(is_sky)))
        meta["environment"] = write_part("env", sky.take(morton_codes(sky.positions).argsort()))
    meta |= {"lodLevels": level_count, "filenames": names, "tree": _tree(trees)}
    write_text(path, json.dumps(meta, separators=(",", ":")))


@dataclass
class _Leaf:
    lods: dict[str, dict[str, int]]
    low: NDArray[np.float32] | float = math.inf
    high: NDArray[np.float32] | float = -math.inf

    def add(self, level: int, file: int, offset: int, splats: Splats) -> None:
        if len(splats):
            self.lods[str(level)] = {"file": file, "offset": offset, "count": len(splats)}
            reach = np.exp(splats.log_scales.max(axis=1, keepdims=True).clip(max=40))
            self.low = np.minimum(self.low, (splats.positions - reach).min(axis=0))
            self.high = np.maximum(self.high, (splats.positions + reach).max(axis=0))

    def node(self) -> Json:
        return {
            "bound": {"min": np.ravel(self.low).tolist(), "max": np.ravel(self.high).tolist()},
            "lods": self.lods,
        }


def _tree(nodes: list[Json]) -> Json:
    """Builds a binary tree of bounding boxes over nodes that are in the order of a k-d tree's leaves."""
    if len(nodes) == 1:
        return nodes[0]
    children = [_tree(nodes[: len(nodes) // 2]), _tree(nodes[len(nodes) // 2 :])]
    low, high = (np.array([child["bound"][end] for child in children]) for end in ("min", "max"))
    return {
        "bound": {"min": low.min(axis=0).tolist(), "max": high.max(axis=0).tolist()},
        "children": children,
    }

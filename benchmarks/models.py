"""The trained models that are timed, kept on disk as the kernels' own blocks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blender_gs.core.constants import MAX_SH_DEGREE
from blender_gs.core.errors import UserError
from blender_gs.core.files import replacing
from blender_gs.core.splats import Splats
from blender_gs.formats.ply import read_ply
from blender_gs.raster.backends import Backend
from blender_gs.raster.layout import pack, unpack
from blender_gs.raster.renderer import Model

from .bench import Bench


@dataclass(frozen=True, eq=False)
class Stored:
    blocks: NDArray[np.int32]
    count: int
    sh_degree: int = MAX_SH_DEGREE

    def upload(self, backend: Backend) -> Model:
        return Model(backend.upload(self.blocks), self.count, self.sh_degree)

    def splats(self) -> Splats:
        return unpack(self.blocks, self.count, self.sh_degree)


def label(count: int) -> str:
    return f"{count / 1e6:g}M" if count >= 1e6 else str(count)


def frame_counts(bench: Bench) -> list[int]:
    """The smallest model and, off the CPU, the largest split once."""
    first, last = bench.options.counts[0], bench.options.counts[-1]
    return [first] if bench.options.backend == "cpu" else [first, 2 * last]


def model_path(bench: Bench, count: int) -> Path:
    options = bench.options
    kind = "" if count in options.counts else "-split"
    return Path(
        options.cache, f"{bench.capture.path.name}-{options.backend}-{options.steps}-{count}{kind}.npz"
    )


def is_given(bench: Bench, count: int) -> bool:
    return bench.options.model is not None and count == bench.options.counts[0]


def save(bench: Bench, count: int, stored: Stored) -> None:
    bench.options.cache.mkdir(parents=True, exist_ok=True)
    with replacing(model_path(bench, count)) as stream:
        np.savez(stream, blocks=stored.blocks, count=stored.count)


def load(bench: Bench, count: int) -> Stored:
    if is_given(bench, count):
        splats = read_ply(bench.options.model)
        return Stored(pack(splats), len(splats), splats.sh_degree)
    path = model_path(bench, count)
    if not path.exists():
        raise UserError(f"{path} is missing: run the section `train` with the same options.")
    with np.load(path) as arrays:
        return Stored(arrays["blocks"], int(arrays["count"]))

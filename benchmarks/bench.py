"""What a section is given: the options, the back end, the capture, and somewhere to put results."""

import argparse
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from blender_gs.capture.capture import Capture
from blender_gs.capture.photos import load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from blender_gs.core.pixels import to_8_bit
from blender_gs.core.threads import map_ahead
from blender_gs.raster.backends import Backend, open_backend

from .pack_garden import join
from .paths import PACKED, SHARED_DATA

type Row = dict[str, Any]
type Shot = tuple[Camera, NDArray[np.uint8]]


def shim_backend(defines: Mapping[str, str] | None = None) -> Backend:
    from tests.shim import driver

    backend: Backend = driver.shim_backend(defines, reaches_host=True)  # type: ignore[no-untyped-call]
    return backend


def held_out_shots(capture: Capture, width: int | None = None) -> list[Shot]:
    """The test cameras, each with its photo."""
    return list(map_ahead(lambda view: load_photo(view, width), capture.split()[1]))


class Bench:
    def __init__(self, options: argparse.Namespace, section: str) -> None:
        self.options, self.section = options, section
        self._results = options.output / "results.jsonl"

    @cached_property
    def backend(self) -> Backend:
        return shim_backend() if self.options.backend == "shim" else open_backend(self.options.backend)

    @cached_property
    def scenes(self) -> list[Path]:
        """The captures' folders. Models are trained on the first."""
        shared = [SHARED_DATA / "captures" / name for name in ("garden", "castle", "bear")]
        return self.options.capture or (shared if shared[0].is_dir() else [join(PACKED)])

    @cached_property
    def capture(self) -> Capture:
        return read_capture(self.scenes[0])

    @cached_property
    def shots(self) -> list[Shot]:
        return held_out_shots(self.capture)

    @property
    def frame_cameras(self) -> list[Camera]:
        """The test cameras' whole views, on the frame's pixel grid."""
        return [camera.resized(*self.options.frame) for camera, _ in self.shots]

    def emit(self, name: str, **values: Any) -> None:
        """Adds a row at once. `ok=False` fails the run; `detail` is kept out of the table."""
        line = json.dumps(
            {"section": self.section, "name": name, **values}, default=lambda value: value.item()
        )
        with self._results.open("a") as stream:
            stream.write(line + "\n")

    def rows(self) -> list[Row]:
        lines = self._results.read_text().splitlines() if self._results.exists() else []
        return [json.loads(line) for line in lines]

    def log(self, text: str) -> None:
        with (self.options.output / "log.txt").open("a") as stream:
            stream.write(f"==== {self.section}\n{text}\n")

    def save_picture(self, name: str, image: NDArray[np.floating]) -> None:
        Image.fromarray(to_8_bit(image[..., :3])).save(self.options.output / f"{name}.jpg", quality=92)

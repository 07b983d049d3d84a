"""Quick scores and pictures of a model that is still on the device."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from blender_gs.capture.capture import View
from blender_gs.capture.photos import load_photo
from blender_gs.core.camera import Camera
from blender_gs.core.pixels import to_8_bit
from blender_gs.core.threads import map_ahead
from blender_gs.core.vignette import vignetted
from blender_gs.raster.backends import Backend
from blender_gs.raster.pipeline import Colour
from blender_gs.raster.renderer import Instance, Model, Renderer
from blender_gs.training.photos.exposure import TOE, exposed
from blender_gs.training.scoring.metrics import psnr, ssim

TILE = (640, 420)
# Off the photos' path, from a test camera: a move right, down and forward in extents, and a tilt down.
DETOURS = (((0, 0, 0), 0), ((0.1, -0.35, 0.1), 28), ((0, 0, 0.35), 0), ((-0.1, -0.05, -0.15), -15))


class Judge:
    """Its PSNR is that of `evaluate`, with the photos read once. psnr_exposed first gives each render its
    photo's mean colour, which forgives the exposure that a test photo happens to have."""

    def __init__(
        self, backend: Backend, views: Sequence[View], width: int | None, background: Colour
    ) -> None:
        self._renderer, self._background = Renderer(backend), background
        self._shots = list(map_ahead(lambda view: load_photo(view, width, background), views))

    def scores(self, model: Model, vignette: float) -> dict[str, float]:
        frames = ((self._render(model, camera)[..., :3], photo, vignette) for camera, photo in self._shots)
        scores = list(map_ahead(lambda each: _scores(*each), frames))
        names = ("psnr", "psnr_plain", "psnr_exposed", "ssim")
        return dict(zip(names, np.mean(scores, axis=0).tolist(), strict=True)) | {"best_view": max(scores)[0]}

    def pictures(self, model: Model, extent: float) -> list[NDArray[np.uint8]]:
        pictures = []
        for index, (move, tilt) in enumerate(DETOURS):
            camera = self._shots[index * len(self._shots) // len(DETOURS)][0]
            detour = np.eye(4)
            detour[:3, :3] = Rotation.from_euler("x", -tilt, degrees=True).as_matrix()
            detour[:3, 3] = np.multiply(move, extent)
            camera = replace(camera, world_to_camera=np.linalg.inv(detour) @ camera.world_to_camera)
            pictures.append(to_8_bit(self._render(model, camera)[..., :3]))
        return pictures

    def _render(self, model: Model, camera: Camera) -> NDArray[np.float32]:
        return self._renderer.render([Instance(model)], camera, self._background)


def _scores(render: NDArray[np.float32], levels: NDArray[np.uint8], vignette: float) -> list[float]:
    photo, shaded = levels / np.float32(255), vignetted(render, vignette)
    factors = (photo + TOE).mean(axis=(0, 1)) / (shaded + TOE).mean(axis=(0, 1))
    images = [to_8_bit(each) / np.float32(255) for each in (shaded, render, exposed(shaded, factors))]
    return [*(psnr(image, photo) for image in images), ssim(images[0], photo)]


class ContactSheet:
    def __init__(self) -> None:
        self._rows: list[NDArray[np.uint8]] = []

    def add(self, name: str, pictures: Sequence[NDArray[np.uint8]], path: Path) -> None:
        """Adds a row, and saves the whole sheet."""
        row = Image.new("RGB", (TILE[0] * len(pictures), TILE[1]))
        for index, picture in enumerate(pictures):
            row.paste(Image.fromarray(picture).resize(TILE), (index * TILE[0], 0))
        ImageDraw.Draw(row).text((6, 4), name, "yellow", font_size=20, stroke_width=2, stroke_fill="black")
        self._rows.append(np.asarray(row))
        Image.fromarray(np.vstack(self._rows)).save(path)

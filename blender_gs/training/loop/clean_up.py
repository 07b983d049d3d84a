"""Keeping a user's clean-up through more training, although the photos still show what was removed."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, interpolate, max_pool2d

from ...core.camera import Camera
from ...core.pixels import to_8_bit
from ...raster.backends import Backend
from ...raster.renderer import Instance, Model, Renderer
from .state import checked_blocks, checked_degree

CELLS = 64  # along a frame's long side
SAMPLES = 4  # pixels drawn along a cell
COVERED = 0.2
LARGEST_ERROR = 0.15  # of a cell's mean colour; splats that were trained on a photo are far closer
LONE_CELLS = 2  # so few together are a flaw to mend, and no edit
MOST_WRONG = 0.5  # if more of what the splats cover differs, they are merely rough


class CleanUp:
    """Masks the parts of each photo that the given splats left empty, or showed quite differently."""

    def __init__(
        self, backend: Backend, blocks: Tensor, count: int, sh_degree: int, antialiased: bool
    ) -> None:
        self.given = {"blocks": blocks, "count": count, "sh_degree": sh_degree, "antialiased": antialiased}
        self._renderer = Renderer(backend)
        self._model = Model(checked_blocks(blocks, count), count, checked_degree(sh_degree), antialiased)
        self._thumbnails: dict[tuple[object, ...], Tensor] = {}

    def mask(self, dealt: Mapping[str, Any]) -> Tensor:
        """`dealt` holds a step's camera, photo and background, and perhaps a mask to build on."""
        photo, shown = dealt["photo"], self._thumbnail(dealt["camera"]) / 255
        stride = max(1, max(photo.shape) // (2 * SAMPLES * CELLS))
        wanted = adaptive_avg_pool2d(photo[:, ::stride, ::stride] / 255, (shown.shape[1], shown.shape[2]))
        is_covered = shown[3] > COVERED
        colors = shown[:3] + torch.stack([(1 - shown[3]) * value for value in dealt["background"]])
        # The photo's exposure and white balance are no edit.
        gains = ((wanted * is_covered).sum((1, 2)) + 1) / ((colors * is_covered).sum((1, 2)) + 1)
        colors = colors.where(~is_covered, colors * gains[:, None, None])
        errors = (colors - wanted).abs().amax(dim=0)
        is_wrong = is_covered & (errors > LARGEST_ERROR)
        is_wrong &= is_wrong.sum() < MOST_WRONG * is_covered.sum()
        # Where the photo shows only the background, it agrees with the clean-up and keeps that space empty.
        is_removed = ~is_covered & (errors > LARGEST_ERROR / 4)
        is_edited = (is_wrong | is_removed)[None].float()
        is_edited *= 9 * avg_pool2d(is_edited, 3, 1, 1) > LONE_CELLS + 0.5
        is_edited = max_pool2d(is_edited, 3, 1, 1)
        mask: Tensor = interpolate((is_edited == 0).byte().mul_(255)[None], photo.shape[1:])[0, 0]
        return mask if dealt.get("mask") is None else mask.minimum(dealt["mask"])

    def _thumbnail(self, camera: Camera) -> Tensor:
        """The given splats as 8-bit RGBA, (4, rows, columns)."""
        key = tuple({**vars(camera), "world_to_camera": camera.world_to_camera.tobytes()}.values())
        if key not in self._thumbnails:
            scale = CELLS / max(camera.width, camera.height)
            size = (SAMPLES * max(1, round(side * scale)) for side in (camera.width, camera.height))
            frame = self._renderer.render([Instance(self._model)], camera.resized(*size))
            cells = frame.clip(0, 1).reshape(len(frame) // SAMPLES, SAMPLES, -1, SAMPLES, 4).mean(axis=(1, 3))
            planes = torch.from_numpy(to_8_bit(cells)).permute(2, 0, 1)
            self._thumbnails[key] = planes.to(self._renderer.backend.torch_device)
        return self._thumbnails[key]

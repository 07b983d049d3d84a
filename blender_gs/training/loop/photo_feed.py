"""The training photos in the order of their use, with all that a step needs to know of each."""

from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.camera import Camera
from ...core.errors import UserError
from ...core.progress import Observer
from ...raster.pipeline import BLACK, Colour
from ..photos.depth_prior import resample_depth
from ..photos.exposure import TOE, exposed
from ..photos.photo_set import Photo, resample_bytes
from ..preparation.preparation import Preparation
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan

MOST_BYTES = 2**28  # of shrunk photos that are kept for the next round, and again of those in queued steps
MOST_LOST = 0.2  # share of the photos; beyond it, a whole drive or folder has gone


class PhotoFeed:
    """Deals each view once a round, in a new random order. Views that miss the box sit most rounds out."""

    def __init__(
        self, prepared: Preparation, recipe: Recipe, random: np.random.Generator, observer: Observer
    ) -> None:
        self._photos, self._recipe, self._random = prepared.photos, recipe, random
        self._distance, self._exposures = prepared.found.distance, prepared.found.gains
        self._facing = np.array(prepared.facing)
        self._averted = np.setdiff1d(np.arange(len(self._photos)), self._facing)
        self._round: list[int] = random.permutation(len(self._photos)).tolist()[::-1]
        self._observer = observer
        self._lost: set[int] = set()
        self._downscale = 1.0
        self._shrunk: dict[int, tuple[Camera, Photo]] = {}
        self._kept_bytes = self._queued_bytes = 0

    def deal(self, plan: StepPlan, background: Colour | None = BLACK) -> dict[str, Any]:
        """The next view's fields of `Step`.

        None is a random colour behind a transparent photo, which only truly empty space can match.
        """
        index, camera, photo = self._next_photo(plan.downscale)
        fields: dict[str, Any] = {"camera": camera, "photo": photo.colors, "background": background or BLACK}
        if photo.alpha is not None:
            fields["background"] = background or tuple(self._random.random(3).tolist())
            fields["photo"] = _over(photo.colors, photo.alpha, fields["background"])
        elif noise := self._recipe.background_noise:
            mixed = (1 - noise) * np.array(fields["background"]) + noise * self._random.random(3)
            fields["background"] = tuple(mixed.tolist())
        if photo.mask is not None:
            fields["mask"] = photo.mask
        if ((factors := self._exposures[index]) != 1).any():
            fields["correction"] = (*factors.tolist(), *(TOE * (factors - 1)).tolist())
            if photo.alpha is not None:  # the correction will apply to the background too
                fields["background"] = tuple(exposed(np.array(fields["background"]), 1 / factors).tolist())
        if photo.depth is not None and plan.depth_weight:
            fields["inverse_depth"] = resample_depth(photo.depth, photo.colors.shape[1:])
            fields["depth_weight"] = plan.depth_weight * self._distance
        self._queued_bytes += sum(value.nbytes for value in fields.values() if isinstance(value, Tensor))
        return fields

    def is_due(self) -> bool:
        """Whether the queued steps should be finished now, and `settle` called."""
        return self._queued_bytes > MOST_BYTES

    def settle(self) -> None:
        self._queued_bytes = 0

    def state(self) -> dict[str, Any]:
        return {"round": list(self._round), "random": self._random.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        self._round = [range(len(self._photos))[index] for index in state["round"]]
        self._random.bit_generator.state = state["random"]

    def _next_photo(self, downscale: float) -> tuple[int, Camera, Photo]:
        """One that cannot be read sits this round out."""
        while True:
            self._round = self._round or self._next_round()
            index = self._round.pop()
            try:
                camera, photo = self._sized(index, downscale)
            except UserError as error:
                if len(self._lost | {index}) > MOST_LOST * len(self._facing):
                    raise UserError(f"Too many photos have gone to train on. {error}") from error
                if not self._lost:
                    self._observer.note(f"Training goes on without the photos that it cannot read. {error}")
                self._lost.add(index)
            else:
                self._lost.discard(index)
                return index, camera, photo

    def _next_round(self) -> list[int]:
        views, share = self._facing, self._recipe.outside_share
        if len(self._averted):
            guests = self._random.permutation(self._averted)[: round(len(views) * share / (1 - share))]
            views = np.concatenate([views, guests])
        return [int(index) for index in self._random.permutation(views)[::-1]]

    def _sized(self, index: int, downscale: float) -> tuple[Camera, Photo]:
        if downscale != self._downscale:
            self._downscale, self._shrunk, self._kept_bytes = downscale, {}, 0
        if index in self._shrunk:
            return self._shrunk[index]
        sized = _shrunk(self._photos.cameras[index], self._photos[index], downscale)
        if downscale != 1 and self._kept_bytes < MOST_BYTES:
            self._shrunk[index] = sized
            self._kept_bytes += sized[1].nbytes
        return sized


def _shrunk(camera: Camera, photo: Photo, downscale: float) -> tuple[Camera, Photo]:
    """Halves at most at a time, which blurs about as much as the renderer's own filter."""
    if downscale == 1:
        return camera, photo
    if downscale > 2:
        photo = _shrunk(camera, photo, downscale / 2)[1]
    size = height, width = ceil(camera.height / downscale), ceil(camera.width / downscale)
    return camera.resized(width, height), photo._replace(
        colors=resample_bytes(photo.colors, size),
        alpha=None if photo.alpha is None else resample_bytes(photo.alpha, size),
        mask=None if photo.mask is None else (resample_bytes(photo.mask, size) == 255).byte().mul_(255),
    )


def _over(colors: Tensor, alpha: Tensor, background: Colour) -> Tensor:
    clear = 255.0 - alpha
    behind = torch.stack([clear * value for value in background])
    return behind.add_(colors).round_().clamp_(max=255).byte()

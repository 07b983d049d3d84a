"""Choosing the photo for each training step, and preparing it for the loss at the step's resolution."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.camera import Camera
from ...core.errors import DeviceFailure, OutOfMemory, UserError
from ...core.progress import Observer
from ...kernels.array import Array
from ...kernels.elements.photos import AddBackground
from ...raster.pipeline import BLACK, Colour
from ..photos.exposure import TOE, exposed
from ..photos.photo import Photo, resample_depth, shrunk
from ..preparation.preparation import Preparation
from ..review.reviewer import Reviewer
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan

CACHED_SHARE = 0.25  # of the memory allowed for photos, which caches shrunk copies for the next epoch
MOST_LOST = 0.2  # If a larger share of the photos cannot be read, a whole drive or folder has gone.


class Target(NamedTuple):
    """What one step's render is compared with.

    The fields other than `photo_index` and `has_alpha` go to the optimizer's `Step`, which describes them.
    """

    photo_index: int
    camera: Camera
    photo: Array
    background: Colour
    mask: Array | None
    correction: tuple[float, ...] | None
    inverse_depth: Array | None
    depth_weight: float
    has_alpha: bool
    coverage_gradient: Array | None = None

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self if isinstance(layer, Array))


@dataclass(frozen=True)
class SavedSampler:
    left_in_epoch: list[int]
    random: tuple[int, int, int, int]  # numpy's PCG64: its state, increment, has_uint32 and uinteger


class PhotoSampler:
    """Gives every photo once in each epoch, in a new random order.

    If the user gave a box to concentrate on, the photos that do not show it (`_averted`) are skipped in most
    epochs.
    """

    def __init__(
        self, prepared: Preparation, recipe: Recipe, random: np.random.Generator, observer: Observer
    ) -> None:
        self._photos, self._calibration = prepared.photos, prepared.calibration
        self._recipe, self._random, self._observer = recipe, random, observer
        self._facing = np.array(prepared.facing)
        self._averted = np.setdiff1d(np.arange(len(self._photos)), self._facing)
        self._left: list[int] = random.permutation(len(self._photos)).tolist()[::-1]
        self._lost: set[int] = set()
        self._downscale, self._cached_bytes = 1.0, 0
        self._shrunk: dict[int, Photo] = {}

    def next_target(
        self, plan: StepPlan, background: Colour | None = BLACK, reviewer: Reviewer | None = None
    ) -> Target:
        """Returns the next photo, ready for the loss.

        If `background` is None, a transparent photo gets a random colour behind it, which only empty space
        can match.
        """
        index, photo = self._next_photo(plan.downscale, reviewer)
        if reviewer:
            photo = reviewer.amended(index, photo)
        backend, colors, behind = self._photos.backend, photo.colors, background or BLACK
        if photo.alpha is not None:
            behind = background or _color(self._random.random(3))
            colors = backend.zeros(colors.shape, np.uint8)
            backend.launch(AddBackground(photo.colors, photo.alpha, colors, behind), colors.shape)
        elif noise := self._recipe.background_noise:
            behind = _color((1 - noise) * np.array(behind) + noise * self._random.random(3))
        correction = None
        if ((factors := self._calibration.gains(index)) != 1).any():
            correction = (*factors.tolist(), *(TOE * (factors - 1)).tolist())
            if photo.alpha is not None:  # the correction will apply to the background too
                behind = _color(exposed(np.array(behind), 1 / factors))
        inverse_depth = None
        if photo.depth is not None and plan.depth_weight:
            inverse_depth = resample_depth(backend, photo.depth, photo.size)
        camera = (reviewer or self._photos).cameras[index].resized(*photo.size[::-1])
        depth_weight = plan.depth_weight * self._calibration.distance
        return Target(
            index,
            camera,
            colors,
            behind,
            photo.mask,
            correction,
            inverse_depth,
            depth_weight,
            photo.alpha is not None,
        )

    def saved(self) -> SavedSampler:
        state = self._random.bit_generator.state
        numbers = state["state"]["state"], state["state"]["inc"], state["has_uint32"], state["uinteger"]
        return SavedSampler(list(self._left), numbers)

    def restore(self, saved: SavedSampler) -> None:
        self._left = [range(len(self._photos))[index] for index in saved.left_in_epoch]
        state, increment, has_uint32, uinteger = saved.random
        self._random.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": state, "inc": increment},
            "has_uint32": has_uint32,
            "uinteger": uinteger,
        }

    def _next_photo(self, downscale: float, reviewer: Reviewer | None) -> tuple[int, Photo]:
        """Returns the next photo and its index. A photo that cannot be read is skipped for this epoch."""
        while True:
            self._left = self._left or self._next_epoch()
            index = self._left.pop()
            # An epoch's last photo is never skipped.
            if self._left and reviewer and reviewer.sits_out(index, downscale):
                continue
            try:
                photo = self._sized(index, downscale)
            except (OutOfMemory, DeviceFailure):
                raise
            except UserError as error:
                if len(self._lost | {index}) > MOST_LOST * len(self._facing):
                    raise UserError(f"Too many photos have gone to train on. {error}") from error
                if not self._lost:
                    self._observer.note(f"Training goes on without the photos that it cannot read. {error}")
                self._lost.add(index)
            else:
                self._lost.discard(index)
                return index, photo

    def _next_epoch(self) -> list[int]:
        views, share = self._facing, self._recipe.outside_share
        if len(self._averted):
            others = self._random.permutation(self._averted)[: round(len(views) * share / (1 - share))]
            views = np.concatenate([views, others])
        return [int(index) for index in self._random.permutation(views)[::-1]]

    def _sized(self, index: int, downscale: float) -> Photo:
        if downscale != self._downscale:
            self._downscale, self._shrunk, self._cached_bytes = downscale, {}, 0
        if index in self._shrunk:
            return self._shrunk[index]
        photo = shrunk(self._photos.backend, self._photos[index], downscale)
        if downscale != 1 and self._cached_bytes < CACHED_SHARE * self._photos.allowance:
            self._shrunk[index] = photo
            self._cached_bytes += photo.nbytes
        return photo


def _color(values: NDArray[np.float64]) -> Colour:
    red, green, blue = values.tolist()
    return red, green, blue

"""The training photos: as many as fit on the device, and the rest on disk."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ...capture.capture import View
from ...capture.photos import fitted_camera, load_layers
from ...core.errors import UserError
from ...core.progress import Observer
from ...core.threads import map_ahead
from ..memory import room_for_photos
from .blank_border import blank_border
from .depth_files import load_depth
from .shelf import Layers, Shelf

STRAY_BORDERS = 0.1  # black rims on no more than this share of the photos are shadows


class Photo(NamedTuple):
    """All but the depth are 8-bit, and all but the colours (height, width)."""

    colors: Tensor  # (3, height, width), times alpha
    alpha: Tensor | None = None
    mask: Tensor | None = None  # zero where it is masked out
    filled: Tensor | None = None  # zero on what may be a blank border
    depth: Tensor | None = None  # as its file has it, on a coarser grid; NaN where unknown

    @property
    def cutouts(self) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        return self.alpha, self.mask, self.filled

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self if layer is not None)


class PhotoSet:
    """Taking a photo that could not be kept, and whose file has gone, raises a `UserError`."""

    def __init__(
        self,
        views: Sequence[View],
        width: int | None,
        device: str,
        depth_files: Sequence[Path | None] = (),
        scratch: Path | None = None,
    ) -> None:
        self.cameras = [fitted_camera(view, width) for view in views]
        self._masked: set[int] = set()
        self._bordered: set[int] = set()
        self._views, self._width, self._depth_files = views, width, depth_files
        self.device, self._room = device, room_for_photos(device)
        self._resident: dict[int, Photo] = {}
        self._shelf = Shelf(scratch)
        self._develop: Callable[[int, Photo], Photo] = lambda index, photo: photo

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, index: int) -> Photo:
        if index in self._resident:
            return self._resident[index]
        return self._uploaded(index, self._shelf.get(index) or self._decode(index))

    @property
    def cut_out(self) -> set[int]:
        """The photos with alpha, a mask or a border."""
        return self._masked | (self._bordered if len(self._bordered) > STRAY_BORDERS * len(self) else set())

    def read(self, observer: Observer, *, may_lack: bool = False) -> None:
        """Decodes them all, on threads. With `may_lack`, those that cannot be read are passed over."""

        def attempt(index: int) -> Layers | None:
            try:
                return self._decode(index)
            except UserError:
                if may_lack:
                    return None
                raise

        indices = range(len(self))
        with closing(map_ahead(attempt, indices)) as decoded:
            for index in observer.counted(indices, "Reading the photos"):
                if layers := next(decoded):
                    self._store(index, layers)

    def develop(self, change: Callable[[int, Photo], Photo]) -> None:
        """From now on each photo is as `change` makes it, after any earlier changes."""
        earlier = self._develop
        self._develop = lambda index, photo: change(index, earlier(index, photo))
        for index, photo in self._resident.items():
            changed = change(index, photo)
            # In place: new ones that outlived the change's own arrays would leave the heap full of holes.
            self._resident[index] = changed._replace(colors=photo.colors.copy_(changed.colors))

    def _decode(self, index: int) -> Layers:
        view, file = self._views[index], self._depth_files[index] if self._depth_files else None
        photo = load_layers(view, self._width)
        depth = load_depth(view, file, self.cameras[index].width) if file else None
        filled = blank_border(photo.colors) if photo.alpha is None else None
        return photo.colors, photo.alpha, photo.mask, filled, depth

    def _store(self, index: int, layers: Layers) -> None:
        _, alpha, mask, filled, _ = layers
        if alpha is not None or mask is not None:
            self._masked.add(index)
        if filled is not None:
            self._bordered.add(index)
        size = sum(layer.nbytes for layer in layers if layer is not None)
        if size <= self._room:
            self._room -= size
            self._resident[index] = self._uploaded(index, layers)
        else:
            self._shelf.put(index, layers)

    def _uploaded(self, index: int, layers: Layers) -> Photo:
        colors, *others = (
            None if layer is None else torch.tensor(layer, device=self.device) for layer in layers
        )
        assert colors is not None
        return self._develop(index, Photo(colors, *others))


def resample(planes: Tensor, size: Sequence[int]) -> Tensor:
    resampled: Tensor = interpolate(planes[None], tuple(size), mode="bilinear", antialias=True)[0]
    return resampled


def resample_bytes(planes: Tensor, size: Sequence[int]) -> Tensor:
    """Of one plane or several. Only a CPU resamples bytes directly, and it does so many times faster."""
    stack = planes.view(-1, *planes.shape[-2:])
    resampled = resample(stack, size) if planes.is_cpu else resample(stack.float(), size).round_().byte()
    return resampled.contiguous().view(*planes.shape[:-2], *size)

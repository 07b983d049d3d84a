"""What comparing the photos reveals about the scene and about each of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ..photos.cutouts import Meanings, interpreted
from ..photos.depth_prior import Alignment
from ..photos.exposure import evened
from ..photos.photo_set import Photo


@dataclass
class Findings:
    """Kept in checkpoints, so that a resumed run needs no stereo."""

    distance: float  # typical, from a camera to the scene
    ground: float  # see `survey.ground`
    exposures: NDArray[np.float64]  # see `exposure.fit_exposures`
    alignment: Alignment
    meanings: Meanings = Meanings()  # noqa: RUF009  it is immutable
    rolls_off: bool = False  # then the photos are evened out; else each render gets its photo's exposure
    vignette: float = 0.0
    room: int = 0  # for splats, in the device's memory
    pixels: float = 0.0  # in the mean photo
    photo_size: int = 0  # the longest side of any

    @property
    def gains(self) -> NDArray[np.float64]:
        """The exposures that the developed photos still have."""
        return np.ones_like(self.exposures) if self.rolls_off else self.exposures

    def interpret(self, _index: int, photo: Photo) -> Photo:
        return interpreted(photo, self.meanings)

    def develop(self, index: int, photo: Photo) -> Photo:
        photo = self.alignment.applied(index, photo)
        return evened(photo, self.exposures[index]) if self.rolls_off else photo

    def state(self) -> dict[str, Any]:
        power, lines = self.alignment
        return vars(self) | {"alignment": {"power": power, "lines": lines}, "meanings": list(self.meanings)}

    @classmethod
    def restored(cls, state: dict[str, Any], photos: int) -> Self:
        alignment = Alignment(state["alignment"]["power"], _table(state["alignment"]["lines"], photos, 2))
        rebuilt: dict[str, Any] = {"exposures": _table(state["exposures"], photos, 3), "alignment": alignment}
        rebuilt["meanings"] = Meanings(*state["meanings"])
        rebuilt["photo_size"] = int(state["photo_size"])
        return cls(**state | rebuilt)


def _table(values: Any, rows: int, columns: int) -> NDArray[Any]:
    """A checkpoint gives arrays back as tensors."""
    return torch.as_tensor(values).numpy(force=True).reshape(rows, columns).copy()

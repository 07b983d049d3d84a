"""How many splats a capture needs, and into how many blocks that splits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from ...capture.capture import Capture, View, scene_extent
from ...capture.photos import fitted_camera
from ...core.errors import UserError
from ..preparation import survey
from ..settings.presets import PRESETS
from ..settings.recipe import MOST_SPLATS, Recipe
from ..settings.run_settings import RunSettings
from ..start.sparse import subject_distance

# Blocks are used only if the splats exceed the memory by this factor, as seams and time cost too.
BEARABLE_SHORTFALL = 1.25
FILL = 0.8  # share of the memory for a block's own splats; its margin and its surroundings need the rest
# Fewer splats take less memory than the rest of a training, which blocks do not save.
LEAST_CAPACITY = 100_000
# Where most photos show most blocks, each block adds half of the whole scene's time, and the seams cost more.
# So beyond FEW_BLOCKS, there is at most one block for each GROUND_PER_BLOCK of `survey.ground`.
FEW_BLOCKS, GROUND_PER_BLOCK = 4, 2


@dataclass(frozen=True)
class Demand:
    """What a capture asks for, whatever the memory."""

    settings: RunSettings
    pixels: float  # in the mean photo
    photos: int
    ground: float  # see `survey.ground`
    unsure: float = 0.0  # see `Recipe.for_photos`

    @classmethod
    def estimate(cls, capture: Capture, views: Sequence[View], settings: RunSettings) -> Self:
        """From the cameras and the sparse points, without reading a photo."""
        cameras = [fitted_camera(view, settings.photo_width) for view in views]
        distance = survey.scene_distance(cameras, capture.points)
        distance = distance or subject_distance(cameras, scene_extent(views, capture.points))
        pixels = fmean(camera.width * camera.height for camera in cameras)
        return cls(settings, pixels, len(views), survey.ground(cameras, capture.points, distance))

    @property
    def recipe(self) -> Recipe:
        """The recipe that an undivided training would have."""
        return self.settings.recipe().for_photos(self.photos, self.ground, self.unsure)

    @property
    def splats(self) -> int:
        """The splats for the whole scene.

        A preset's limit holds for each block, but one that the user sets holds for the total.
        """
        settings, recipe = self.settings, self.settings.recipe()
        budget = recipe.budget(self.pixels, self.photos, self.ground)
        if settings.most_splats or settings.base or not PRESETS[settings.preset].limits_each_block:
            return budget
        return max(budget, min(round(self.pixels * recipe.ground_density * self.ground), MOST_SPLATS))

    def blocks(self, room: int) -> int:
        """Returns how many blocks the scene needs, if `room` splats fit in memory."""
        capacity = max(min(room, self.settings.recipe().max_splats), LEAST_CAPACITY)
        if self.splats <= BEARABLE_SHORTFALL * capacity:
            return 1
        needed = math.ceil(self.splats / (FILL * capacity))
        most = max(FEW_BLOCKS, self.ground / GROUND_PER_BLOCK)
        return min(needed, int(most))


def obstacle(settings: RunSettings) -> UserError | None:
    """Why a run with these settings can only train in one piece."""
    if settings.start:
        return UserError("Given or edited splats train in one piece, and not in blocks.")
    if settings.box:
        return UserError("A box trains in one piece, and not in blocks.")
    if not settings.recipe().has_budget:
        return UserError("Blocks share out a budget of splats, and this preset has none.")
    return None

"""How far the splats grow at each growth: to what the schedule wants and the free memory allows."""

import math
from dataclasses import dataclass, replace

import torch

from ...core.progress import Observer
from ..memory import room_for_splats
from ..preparation.preparation import Preparation
from ..settings.recipe import Recipe
from ..settings.schedule import StepPlan
from .budget_growth import grow_to
from .growth import grow
from .state import State


@dataclass
class Grower:
    prepared: Preparation
    budget: int
    seed: int
    observer: Observer
    first_step: int = 0  # at which the splats of this training began, and how many they were
    first_count: int = 0
    _was_short: bool = False

    def grow(self, state: State, recipe: Recipe, plan: StepPlan, step: int) -> None:
        prepared, photo_count = self.prepared, len(self.prepared.photos)
        room = max(state.count, room_for_splats(prepared.device, state.count))
        if recipe.has_budget:
            wanted = round(self.first_count + plan.grown * max(self.budget - self.first_count, 0))
            # Until every photo has had its turn, a splat may seem useless only because none has shown it.
            turnover = recipe.turnover if step - self.first_step >= photo_count else 0
            memory = math.exp(-recipe.grow_interval / photo_count)
            target = min(wanted, room)
            grow_to(
                state, target, recipe, prepared.extent, memory=memory, turnover=turnover, box=prepared.box
            )
        else:
            wanted, random = recipe.max_splats, torch.Generator(prepared.device).manual_seed(self.seed + step)
            limited = replace(recipe, max_splats=min(wanted, room))
            grow(state, limited, prepared.extent, random, prune_large=plan.prunes_large, box=prepared.box)
        if state.count == room < wanted and not self._was_short:
            self._was_short = True
            self.observer.note(f"Memory is running short. Until more is free, the splats stay at {room:,}.")

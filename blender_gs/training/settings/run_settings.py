"""What a run is asked to do besides its recipe, declared once for the command line, Python and the panel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from ...core.errors import UserError
from ...raster.pipeline import Colour
from . import setting_values as values
from .presets import DEFAULT_PRESET, PRESETS
from .recipe import RECIPE_FIELDS, Recipe, with_implied_growth

# ruff: noqa: RUF009  (`_setting` makes fields)

LEAST_WIDTH, MOST_BLOCKS = 16, 4096
REFINING_STEPS, REFINING_AVERAGE_STEPS = 300, 120
REFINING_DECAY = 0.25  # of the position rate, which ends where the training's did
# These cannot change on a resume, since a checkpoint holds what was learnt from them.
FIXED_ONCE_BEGUN = (
    *("preset", "width", "hold_out", "seed", "background", "box", "blocks", "refine", "antialias"),
    *(name for name, setting in RECIPE_FIELDS.items() if setting.metadata["group"] in {"Photos", "Start"}),
)


def _setting(default: Any, parse: Callable[[Any], Any], placeholder: str, description: str) -> Any:
    metadata = {"parse": parse, "placeholder": placeholder, "description": description}
    return field(default=default, metadata=metadata)


def _switch(default: bool, description: str) -> Any:
    return _setting(default, bool, "", description)


@dataclass(frozen=True)
class RunSettings:
    preset: str = _setting(
        DEFAULT_PRESET,
        values.preset_name,
        "|".join(PRESETS),
        "; ".join(f"{name}: {preset.description}" for name, preset in PRESETS.items()),
    )
    width: int | None = _setting(
        None,
        values.at_least(LEAST_WIDTH),
        "PIXELS",
        "shrink the photos to this width; by default the preset's, or their own up to 1600 on the long side",
    )
    budget: int | None = _setting(
        None, values.at_least(1), "SPLATS", "the splats to grow to; by default it follows the photos"
    )
    blocks: int | None = _setting(
        None,
        values.at_least(1, MOST_BLOCKS),
        "N",
        "train the scene in this many parts, to save memory; by default as many as the splats need",
    )
    background: Colour | Literal["random"] | None = _setting(
        None,
        values.background,
        "COLOR|random",
        "what is behind the splats and transparent photos; random is a new colour at each step",
    )
    images: Path | None = _setting(None, values.path, "DIR", "the photos, if they lie elsewhere")
    depths: Path | None = _setting(
        None, values.path, "DIR", "depth maps named after the photos, which guide the splats' depth"
    )
    box: tuple[float, ...] | None = _setting(
        None, values.box, "X", "concentrate the splats in this box; by numbers, two opposite corners"
    )
    start: Path | None = _setting(
        None, values.absolute_path, "SPLATS", "begin from this splat file, in the capture's coordinates"
    )
    from_run: Path | None = _setting(
        None,
        values.absolute_path,
        "RUN",
        "the run that the splats were edited or exported from, whose refined cameras they fit",
    )
    keep_edits: bool = _switch(True, "with given splats, learn nothing where they were cropped or repainted")
    refine: bool = _switch(False, f"with given splats, only adjust them: {REFINING_STEPS} steps, no growth")
    check_poses: bool = _switch(
        True, "first test the poses against the photos: correct a wrong convention, or refuse a misfit"
    )
    hold_out: bool = _switch(False, "hold the test photos out of training, and score them at the end")
    test_at: tuple[int, ...] = _setting(
        (), values.steps, "STEP", "hold the test photos out, and also score them after these steps"
    )
    save_at: tuple[int, ...] = _setting((), values.steps, "STEP", "also save the splats after these steps")
    tensorboard: bool = _switch(False, "also write the curves for TensorBoard, into the run's folder")
    seed: int = _setting(0, values.at_least(0), "N", "decides all random choices")

    base: Recipe | None = None  # in place of the preset's recipe
    changes: Mapping[str, Any] = field(default_factory=dict)  # to fields of the recipe

    def changed(self, given: Mapping[str, Any]) -> Self:
        """Returns a copy with the given settings, of this class or of `Recipe`.

        A value of None leaves its setting as it is.
        """
        own, changes = {}, dict(self.changes)
        for name, value in given.items():
            if name not in RUN_FIELDS and name not in RECIPE_FIELDS:
                raise UserError(f"There is no setting {name}.")
            if value is not None and name in RUN_FIELDS:
                try:
                    own[name] = RUN_FIELDS[name].metadata["parse"](value)
                except UserError as error:
                    raise UserError(f"The setting {name}: {str(error).rstrip('.')}.") from error
            elif value is not None:
                changes[name] = value
        if "start" in own:  # Other splats need not come from the same run.
            own.setdefault("from_run", None)
        settings = replace(self, **own, changes=changes)
        settings.recipe()  # checks the ranges
        return replace(settings, hold_out=settings.hold_out or bool(settings.test_at))

    def check_resumable_as(self, settings: Self, given: Mapping[str, Any]) -> None:
        """Raises a `UserError` if a resume would change a setting that is fixed.

        `settings` are the result of `self.changed(given)`.
        """
        before, after = (
            {**vars(each.recipe()), **vars(each), "width": each.photo_width} for each in (self, settings)
        )
        for name in FIXED_ONCE_BEGUN:
            # Another number of steps rescales the whole schedule, which does not count as a change by the
            # user.
            if before[name] != after[name] and (name in RUN_FIELDS or given.get(name) is not None):
                raise UserError(
                    f"This run began with {name} {before[name]}, and cannot go on with {after[name]}. "
                    "Leave that setting out, or begin a new run."
                )

    @property
    def photo_width(self) -> int | None:
        return self.width or (None if self.base else PRESETS[self.preset].width)

    @property
    def most_splats(self) -> int | None:
        """The user's own limit, to which even given splats are reduced."""
        return min(filter(None, (self.budget, self.changes.get("max_splats"))), default=None)

    @property
    def color(self) -> Colour | None:
        """The one background, if one was chosen."""
        return None if self.background == values.RANDOM else self.background

    def recipe(self) -> Recipe:
        """Unless steps were given, `Recipe.for_photos` will still fit its length to the capture."""
        recipe, changes = self.base or PRESETS[self.preset].recipe, with_implied_growth(self.changes)
        if self.refine:
            recipe = _refining(recipe)
        elif self.start:  # small photos would blur what the splats already have
            recipe = replace(recipe, warmup_steps=0, coarse_steps=0)
        if self.background == values.RANDOM:
            recipe = replace(recipe, random_background=True, background_noise=1.0)
        if self.budget:
            changes["max_splats"] = self.most_splats
            recipe = replace(recipe, least_budget=self.budget)
        steps = changes.pop("steps", None)
        recipe = replace(recipe, **changes, pinned=tuple(sorted({*recipe.pinned, *changes})))
        return recipe if steps is None else recipe.lasting(steps)


RUN_FIELDS = {setting.name: setting for setting in fields(RunSettings) if setting.metadata}


def _refining(recipe: Recipe) -> Recipe:
    """Returns a recipe like the last part of a training, for splats that are nearly right."""
    return replace(
        replace(recipe, schedule="scaled").lasting(REFINING_STEPS),
        warmup_steps=0,
        coarse_steps=0,
        grow_until=0,
        position_rate=recipe.position_rate * recipe.position_decay / REFINING_DECAY,
        position_decay=REFINING_DECAY,
        decay_steps=REFINING_STEPS,
        settle_steps=REFINING_STEPS,
        average_steps=REFINING_AVERAGE_STEPS if recipe.average_steps else 0,
    )

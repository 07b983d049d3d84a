"""A capture's training settings, generated from their declarations.

One that is not set shows the preset's value.
"""

import zlib
from contextlib import suppress
from dataclasses import Field
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from bpy import props

from ...core.errors import UserError
from ...training.settings.estimate import Estimate
from ...training.settings.presets import DEFAULT_PRESET, PRESETS
from ...training.settings.recipe import RECIPE_FIELDS
from ...training.settings.run_settings import LEAST_WIDTH, MOST_BLOCKS, RUN_FIELDS, RunSettings
from ..captures import capture_files

LARGEST = 2**31 - 1
SMALLEST_SHOWN = 1e-6  # Blender shows a smaller number as zero, so such a setting is text
CAPITALS = {"Sh": "SH", "Ssim": "SSIM", "Tensorboard": "TensorBoard"}
# The panel's own words, for the settings that it always shows. The others have the command line's.
LABELS = {
    "width": ("Photo Width", "Train on photos shrunk to this width. Wider is sharper and slower"),
    "steps": ("Steps", "How long to train. Each step compares the splats with one photo"),
    "budget": ("Splats", "How many splats to end with. More show finer detail, and are slower to draw"),
    "mask_meaning": ("Masks", "What a masked or transparent pixel means: ignore it, or empty space"),
    "exposure": ("Even Out Exposure", "Correct for exposure and white balance that vary between the photos"),
    "antialias": ("Anti-Aliasing", "Keep thin things from thickening far away. Some other viewers lack it"),
    "sh_degree": ("SH Degree", "How much color may change with the view: 0 is matte, 3 holds reflections"),
    "depths": ("Depth Maps", "A folder of depth maps, named after the photos, that guide where splats go"),
    "keep_edits": ("Keep Edits", "When training further, do not grow back what you deleted or recolored"),
    "hold_out": ("Hold Out Test Photos", "Leave every eighth photo out of training, for a fair score"),
}
BACKGROUNDS = {
    "auto": "Black; or random colors behind transparent photos, if the preset says so",
    "black": "Train and score over black",
    "white": "Train and score over white",
    "random": "A new color at each step, so that the splats suit any background",
    "custom": "Train and score over a color of your choice",
}
ADOPTED = ("preset", "width", "budget", "depths", "keep_edits", "hold_out", "test_at", "save_at", "seed")
USUAL = PRESETS[DEFAULT_PRESET].recipe


def preset_property(**options: Any) -> Any:
    items = _items({name: preset.description for name, preset in PRESETS.items()})
    return props.EnumProperty(
        name="Preset",
        description="A set of training settings. Slower presets give sharper splats",
        items=items,
        default=DEFAULT_PRESET,
        **options,
    )


def chosen(root: bpy.types.Object) -> dict[str, Any]:
    """The settings that the user has set, as `train_capture` takes them."""
    settings = root.gs_training
    given = {name: getattr(settings, name) for name in (*RUN_FIELDS, *RECIPE_FIELDS) if is_set(root, name)}
    for name in given.keys() & RECIPE_FIELDS.keys():
        if RECIPE_FIELDS[name].type is float:
            given[name] = _number(name, given[name])
    background = given.pop("background", "auto")
    if background != "auto":
        given["background"] = tuple(settings.background_color) if background == "custom" else background
    if given.get("depths"):
        given["depths"] = capture_files.absolute(given["depths"], root)
    # Deleting the box leaves it in the file for as long as the setting points to it.
    if (box := given.pop("box", None)) and box.users_collection:
        given["box"] = _box_numbers(root, box)
    return {name: value for name, value in given.items() if value != ""}


def adopt(root: bpy.types.Object, settings: RunSettings) -> None:
    """Puts a run's settings into the panel, but for those that refer to the scene or cannot change."""
    panel, usual = root.gs_training, RunSettings()
    own = {name: value for name in ADOPTED if (value := getattr(settings, name)) != getattr(usual, name)}
    for name in (*ADOPTED, *RECIPE_FIELDS):
        panel.property_unset(name)
    for name, value in (own | dict(settings.changes)).items():
        if panel.bl_rna.properties[name].type == "STRING":
            value = " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        setattr(panel, name, value)


def is_set(root: bpy.types.Object, name: str) -> bool:
    return name in TrainingSettings.__annotations__ and root.gs_training.is_property_set(name)


def names_set(root: bpy.types.Object) -> list[str]:
    return [name for name in TrainingSettings.__annotations__ if is_set(root, name)]


def estimate(root: bpy.types.Object) -> Estimate:
    """Estimates the run that the settings would give. Raises UserError while a setting is wrong."""
    capture = root.gs_capture
    return _estimate(
        tuple(chosen(root).items()), capture.photo_count, tuple(capture.photo_size), capture.ground
    )


@lru_cache(maxsize=4)
def _estimate(
    given: tuple[tuple[str, Any], ...], photo_count: int, size: tuple[int, int], ground: float
) -> Estimate:
    return Estimate.of(RunSettings().changed(dict(given)), max(photo_count, 1), size, ground)


def _box_numbers(root: bpy.types.Object, box: bpy.types.Object) -> tuple[float, ...]:
    corners = np.array([[-1] * 3, [1] * 3]) * box.empty_display_size if box.type == "EMPTY" else box.bound_box
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    cube = np.diag([*(high - low) / 2, 1])
    cube[:3, 3] = (low + high) / 2
    return tuple((np.array(root.matrix_world.inverted_safe() @ box.matrix_world) @ cube)[:3].ravel().tolist())


def _number(name: str, value: float | str) -> float:
    try:  # Blender keeps seven digits
        return float(value.replace(",", ".") if isinstance(value, str) else f"{value:.7g}")
    except ValueError as error:
        raise UserError(f"The setting {name} is {value!r}, which is no number.") from error


def _items(descriptions: dict[str, str]) -> list[tuple[str, str, str, int]]:
    # A .blend stores the number, so it must not depend on which other items exist.
    return [(name, name.title(), text, _item_number(name)) for name, text in descriptions.items()]


def _item_number(name: str) -> int:
    return zlib.crc32(name.encode()) >> 8


def _texts(setting: Field[Any]) -> dict[str, Any]:
    name = " ".join(CAPITALS.get(word, word) for word in setting.name.title().split("_"))
    name, description = LABELS.get(setting.name, (name, setting.metadata["description"]))
    return {"name": name, "description": description[0].upper() + description[1:], "options": set()}


def _following(setting: Field[Any], convert: Any) -> dict[str, Any]:
    def shown(settings: bpy.types.PropertyGroup, stored: Any, is_stored: bool) -> Any:
        with suppress(UserError):  # the panel names the wrong setting
            if not is_stored:
                plan = estimate(settings.id_data)
                return convert(getattr(plan.recipe if setting.name in RECIPE_FIELDS else plan, setting.name))
        return stored

    return {**_texts(setting), "get_transform": shown}


def _recipe_property(setting: Field[Any]) -> Any:
    usual = getattr(USUAL, setting.name)
    if choices := setting.metadata.get("choices"):
        items = _items(dict.fromkeys(choices, _texts(setting)["description"]))
        return props.EnumProperty(items=items, default=usual, **_following(setting, _item_number))
    if setting.type is bool:
        return props.BoolProperty(default=usual, **_following(setting, bool))
    least, most = setting.metadata["range"]
    limits = {"min": least, "max": min(most, LARGEST)}
    if setting.type is int:
        return props.IntProperty(default=usual, **limits, **_following(setting, lambda n: min(n, LARGEST)))
    if 0 < usual < SMALLEST_SHOWN:
        return props.StringProperty(default=str(usual), **_following(setting, str))
    digits = 3 if usual >= 0.1 or not usual else 6
    step = max(1, min(10, round(100 * usual)))
    return props.FloatProperty(
        default=usual, precision=digits, step=step, **limits, **_following(setting, float)
    )


def _properties() -> dict[str, Any]:
    texts = {name: _texts(setting) for name, setting in RUN_FIELDS.items()}
    folder = {"subtype": "DIR_PATH", "options": {"PATH_SUPPORTS_BLEND_RELATIVE"}}
    return {
        **{name: _recipe_property(setting) for name, setting in RECIPE_FIELDS.items()},
        **{
            name: props.BoolProperty(default=RUN_FIELDS[name].default, **texts[name])
            for name in ("keep_edits", "check_poses", "hold_out", "tensorboard")
        },
        **{name: props.StringProperty(**texts[name]) for name in ("test_at", "save_at")},
        "preset": preset_property(options=set()),
        "width": props.IntProperty(
            default=LEAST_WIDTH, min=LEAST_WIDTH, subtype="PIXEL", **_following(RUN_FIELDS["width"], int)
        ),
        "budget": props.IntProperty(
            default=1, min=1, max=RECIPE_FIELDS["max_splats"].default, **_following(RUN_FIELDS["budget"], int)
        ),
        "blocks": props.IntProperty(default=1, min=1, max=MOST_BLOCKS, **texts["blocks"]),
        "seed": props.IntProperty(min=0, **texts["seed"]),
        "depths": props.StringProperty(**texts["depths"] | folder),
        "background": props.EnumProperty(items=_items(BACKGROUNDS), default="auto", **texts["background"]),
        "background_color": props.FloatVectorProperty(
            name="Color",
            description="What is behind the splats",
            subtype="COLOR_GAMMA",
            min=0,
            max=1,
            options=set(),
        ),
        "box": props.PointerProperty(
            type=bpy.types.Object,
            name="Box",
            description="Concentrate the splats within this object's bounds",
        ),
        "lpips": props.BoolProperty(
            name="LPIPS",
            description="Also score by LPIPS, which downloads 528 MB once and is slow on the CPU",
            options=set(),
        ),
    }


class TrainingSettings(bpy.types.PropertyGroup):
    """Stored on a capture's empty."""

    __annotations__ = _properties()

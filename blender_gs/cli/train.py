"""Train splats on a capture."""

import argparse
from dataclasses import Field
from typing import Any

from ..core.progress import Observer
from ..training.runs import results
from ..training.scoring.wording import summary
from ..training.settings.presets import DEFAULT_PRESET, PRESETS
from ..training.settings.recipe import RECIPE_FIELDS
from ..training.settings.run_settings import RUN_FIELDS, RunSettings
from .options import add_capture, add_device, path

OTHER_FLAGS = {"hold_out": ["--eval"]}  # aliases from the trainer of Kerbl et al. 2023
LISTS = ("box", "test_at", "save_at")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_capture(parser)
    parser.add_argument("-o", "--output", type=path, required=True, metavar="RUN", help="the folder to write")
    parser.add_argument(
        "--resume",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="go on with the run in RUN, or begin one; it keeps the settings that are not given",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the run in RUN, once this one ends")
    add_device(parser)
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="train the blocks on the workers of this Dask scheduler"
    )
    for name, setting in RUN_FIELDS.items():
        if name != "images":  # which comes with the capture
            kind = {"metavar": setting.metadata["placeholder"], "nargs": "+" if name in LISTS else None}
            _add(
                parser,
                setting,
                kind,
                "" if setting.default in {None, (), False} else f"default: {setting.default}",
            )
    groups: dict[str, Any] = {}
    for name, setting in RECIPE_FIELDS.items():
        title = f"{setting.metadata['group']} (each overrides the preset; lengths are in scene extents)"
        groups[title] = groups.get(title) or parser.add_argument_group(title)
        kind = {"type": setting.type, "metavar": "N" if setting.type is int else "X"}
        if "choices" in setting.metadata:
            kind = {"type": str.lower, "choices": setting.metadata["choices"]}
        _add(
            groups[title], setting, kind, f"{DEFAULT_PRESET}: {getattr(PRESETS[DEFAULT_PRESET].recipe, name)}"
        )


def _add(parser: Any, setting: Field[Any], kind: dict[str, Any], usual: str) -> None:
    parser.add_argument(
        *OTHER_FLAGS.get(setting.name, []),
        f"--{setting.name.replace('_', '-')}",
        dest=setting.name,
        help=setting.metadata["description"] + (f" ({usual})" if usual else ""),
        **({"action": argparse.BooleanOptionalAction} if setting.type is bool else kind),
    )


def run(options: argparse.Namespace, observer: Observer) -> results.TrainResult:
    given = {name: getattr(options, name) for name in (*RUN_FIELDS, *RECIPE_FIELDS)}
    RunSettings().changed(given)  # reports a bad option before the slow imports
    observer.status("Starting")
    from ..training.runs.run import train_capture

    return train_capture(
        options.capture,
        options.output,
        resume=options.resume,
        overwrite=options.overwrite,
        device=options.device,
        cluster=options.cluster,
        observer=observer,
        **given,
    )


def describe(result: results.TrainResult) -> str:
    advice = " Go on with --resume." if result["stopped"] else ""
    lines = [f"{results.summary(result)}, {result['total_seconds']:.1f} s.{advice}"]
    if "psnr" in result:
        lines.append(summary(result))
    if "verdict" in result:
        lines.append(result["verdict"]["text"])
    return "\n".join([*lines, result["ply"]])

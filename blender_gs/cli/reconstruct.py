"""Find where photos or a video's frames were taken, and write a COLMAP capture."""

import argparse
from dataclasses import asdict
from typing import Any

from ..core.errors import Stopped
from ..core.progress import Observer
from .options import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        type=path,
        nargs="+",
        metavar="PHOTOS_OR_VIDEO",
        help="folders, photos or videos of one scene",
    )
    parser.add_argument(
        "-o", "--output", type=path, required=True, metavar="CAPTURE", help="the folder to write"
    )


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    from ..capture.sfm.reconstruct import reconstruct

    observer.status("Looking for photos and videos")
    try:
        outcome = reconstruct(options.sources, options.output, observer)
    except Stopped:
        return {"stopped": True}
    return {**asdict(outcome), "stopped": False, "path": str(options.output.absolute())}


def describe(result: dict[str, Any]) -> str:
    if result["stopped"]:
        return "Stopped. The same command goes on from the stages that were finished."
    return (
        f"Placed {result['placed']} of {result['images']} photos, with {result['points']:,} points, "
        f"in {result['seconds']:.0f} s\n{result['path']}"
    )

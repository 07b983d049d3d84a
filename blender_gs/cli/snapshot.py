"""Write a capture's cameras, photo paths and points into one npz file."""

import argparse
from dataclasses import replace
from typing import Any

from ..core.progress import Observer
from .options import add_capture, add_check_poses, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_capture(parser)
    add_check_poses(parser, default=True)
    parser.add_argument("-o", "--output", type=path, required=True, metavar="FILE", help="the npz to write")


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    from ..capture.lens import photo_warp
    from ..capture.pose_check.check import read_checked_capture
    from ..capture.snapshot import write_snapshot

    observer.status("Reading the capture")
    capture = read_checked_capture(options.capture, options.images, observer, check=options.check_poses)
    views = tuple(replace(view, warp=photo_warp(view)) for view in capture.views)
    write_snapshot(options.output, replace(capture, views=views))
    return {
        "path": str(options.output.absolute()),
        "images": len(capture.views),
        "points": len(capture.points),
    }


def describe(result: dict[str, Any]) -> str:
    return f"Wrote {result['images']} cameras and {result['points']:,} points into {result['path']}"

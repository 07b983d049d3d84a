"""Describe a splat file or a capture."""

import argparse
from pathlib import Path
from typing import Any

from ..core.progress import Observer
from .options import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=path, help="a splat file, a run's folder or a capture")
    parser.add_argument(
        "--images", type=path, metavar="DIR", help="a capture's photos, if they lie elsewhere"
    )


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    from ..formats.splat_files import UNREAD_SUFFIXES, is_splat_file
    from ..training.runs.run_folder import splat_file

    if (trained := splat_file(options.path, observer.note)) != options.path:
        return _splat_facts(trained, observer)
    # Beside a capture, a splat file of another format must not be taken for one of the capture's files.
    if is_splat_file(options.path) or options.path.suffix.lower() in UNREAD_SUFFIXES:
        return _splat_facts(options.path, observer)
    return _capture_facts(options.path, options.images, observer)


def describe(result: dict[str, Any]) -> str:
    return "\n".join(f"{key.replace('_', ' ')}: {value}" for key, value in result.items())


def _splat_facts(file: Path, observer: Observer) -> dict[str, Any]:
    import numpy as np

    from ..formats.splat_files import FORMATS, read_splats

    splats = read_splats(file, observer.note)
    ends = (
        [[float(end(axis)) for axis in splats.positions.T] for end in (np.min, np.max)]
        if len(splats)
        else None
    )
    return {
        "splats": len(splats),
        "sh_degree": splats.sh_degree,
        "antialiased": splats.antialiased,
        "origin": splats.origin.tolist(),
        "bounds": ends,
        "estimated_bytes": {
            each.suffix: each.estimated_bytes(len(splats), splats.sh_degree) for each in FORMATS.values()
        },
    }


def _capture_facts(place: Path, photos: Path | None, observer: Observer) -> dict[str, Any]:
    from ..capture.capture import scene_extent
    from ..capture.reader import read_capture

    capture = read_capture(place, photos)
    for note in capture.notes:
        observer.note(note)
    return {
        "images": len(capture.views),
        "points": len(capture.points),
        "photos_found": sum(view.photo is not None for view in capture.views),
        "masks": sum(view.mask is not None for view in capture.views),
        "test_images": len(capture.test_names),
        "sizes": sorted({f"{view.camera.width}x{view.camera.height}" for view in capture.views}),
        "camera_models": sorted({view.lens.model if view.lens else "PINHOLE" for view in capture.views}),
        "extent": scene_extent(capture.views, capture.points),
        "near": capture.near,
        "origin": capture.origin.tolist(),
    }

"""Contact sheets of the unadjusted Orbit, Camera Path and Isolate Subject.

Each model gets a row for Orbit, one for Camera Path, and one for the isolated subject as Orbit sees it.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from blender_gs import api
from blender_gs.core.reshape import transformed
from blender_gs.core.splats import Splats
from blender_gs.framing import isolation, moves
from blender_gs.framing.presentation import stood_up
from blender_gs.framing.subject import find_subject

COLUMNS, WIDTH, HEIGHT = 6, 256, 144
GREY = (0.5, 0.5, 0.5)  # on which both dark and bright leftovers show


def row(splats: Splats, move: moves.Move, near: float) -> np.ndarray:
    renderer, cameras = api.SplatRenderer(splats), move.cameras(WIDTH, HEIGHT)
    chosen = (cameras[round(index)] for index in np.linspace(0, len(cameras) - 1, COLUMNS))
    pictures = [
        renderer.render(replace(each, near=near), background=GREY, supersampling=1) for each in chosen
    ]
    return np.hstack(pictures)[..., :3]


def sheet(model: Path, *, use_photos: bool) -> np.ndarray:
    splats, cameras = api.read_splats(model), model / "cameras.json"
    photos = list(api.read_cameras(cameras).values()) if cameras.is_file() else []
    upright, photos = stood_up(splats, photos if use_photos else [])
    splats, start = transformed(splats, upright), time.process_time()
    subject = find_subject(splats, photos)
    orbit = moves.orbit(subject, photos, WIDTH / HEIGHT, COLUMNS)
    seconds = time.process_time() - start
    is_kept = (isolation.gaps(splats, subject) <= isolation.MARGIN) & (isolation.depths(splats, subject) <= 0)
    kept = f"Isolate keeps {is_kept.mean():.0%}" if subject.is_distinct else "no one subject"
    shape = "a circle" if orbit.closed else "an arc"
    print(f"{model.name}: {len(splats):,} splats, {shape} in {seconds:.1f} CPU seconds, {kept}", flush=True)
    near = photos[0].near if photos else 0.03 * np.linalg.norm(orbit.eyes[0] - subject.centre)
    shots = [(splats, orbit), (splats, moves.camera_path(subject, photos, WIDTH / HEIGHT))]
    shots += [(splats.take(is_kept), orbit)] if subject.is_distinct else []
    return np.vstack([row(*shot, near) for shot in shots])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="runs' folders or splat files")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a picture's name")
    parser.add_argument("--no-photos", action="store_true", help="take a run as a file with no cameras")
    options = parser.parse_args()
    sheets = [sheet(model, use_photos=not options.no_photos) for model in options.models]
    Image.fromarray(np.rint(255 * np.vstack(sheets)).astype(np.uint8)).save(options.output)


if __name__ == "__main__":
    main()

"""Times `reconstruct`: python -m benchmarks.reconstruction [PHOTOS] [--peer]

Without photos, it renders a walk round a room with plain walls, and also gives the error of the poses.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pycolmap
from scipy.spatial import procrustes

from blender_gs.capture.reader import read_capture
from blender_gs.capture.sfm.reconstruct import reconstruct
from tests.capture.walk import pose_at, walk, write_clip

LAPS = np.linspace(0, 1, 600)


def time_peer(photos: Path, folder: Path) -> None:
    """pycolmap's own stages as they come, with one shared camera."""
    database, moments = folder / "peer.db", [time.perf_counter()]
    pycolmap.extract_features(database, photos, camera_mode=pycolmap.CameraMode.SINGLE)
    moments.append(time.perf_counter())
    pycolmap.match_exhaustive(database)
    moments.append(time.perf_counter())
    models = pycolmap.incremental_mapping(database, photos, folder)
    stages = np.diff([*moments, time.perf_counter()])
    placed = max((model.num_reg_images() for model in models.values()), default=0)
    print(
        f"pycolmap placed {placed} in {stages.sum():.1f} s: features, matching and mapping {stages.round(1)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument(
        "--peer", action="store_true", help="also time pycolmap's defaults on the same pictures"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        if not options.photos:
            write_clip(folder / "walk.mp4", walk(LAPS, (1280, 720)))
        print(reconstruct([options.photos or folder / "walk.mp4"], folder / "capture"))
        if not options.photos:
            views = read_capture(folder / "capture").views
            truth = np.array([pose_at(LAPS[int(Path(view.name).stem)])[0] for view in views])
            wanted, found, _ = procrustes(truth, [view.camera.position for view in views])
            errors = (
                1000 * np.linalg.norm(wanted - found, axis=1) * np.linalg.norm(truth - truth.mean(axis=0))
            )
            print(f"Positions are off by {np.median(errors):.1f} mm, and by {errors.max():.1f} at most")
        if options.peer:
            time_peer(folder / "capture" / "images", folder)


if __name__ == "__main__":
    main()

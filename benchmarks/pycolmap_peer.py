"""pycolmap's quickest pipeline, as it comes: python -m benchmarks.pycolmap_peer PHOTOS CAPTURE

One shared camera, sequential matching and the global mapper. Its loop detection would need a download.
"""

import sys
from pathlib import Path

import pycolmap


def main(photos: Path, capture: Path) -> None:
    database, models = capture / "database.db", capture / "all_models"
    models.mkdir(parents=True)
    (capture / "images").mkdir()
    for photo in filter(Path.is_file, photos.rglob("*")):
        link = capture / "images" / photo.relative_to(photos)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(photo)
    pycolmap.extract_features(database, photos, camera_mode=pycolmap.CameraMode.SINGLE)
    pycolmap.match_sequential(database)
    pycolmap.calibrate_view_graph(database)
    found = pycolmap.global_mapping(database, photos, models)
    if not found:
        sys.exit("No photo was placed.")
    (capture / "sparse").mkdir()
    max(found.values(), key=lambda model: model.num_reg_images()).write_binary(capture / "sparse")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

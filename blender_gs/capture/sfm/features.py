"""SIFT features of the working copies, in a COLMAP database."""

from collections.abc import Hashable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from ...core.threads import MOST_THREADS, usable_cores
from .staging import DATABASE, IMAGES, MASKS, Shot
from .watcher import Watcher

MOST_FEATURES = 4096
PEAK_THRESHOLD = 0.002  # under a third of COLMAP's, for the faint marks on walls and floors
DOUBLED_BELOW = 1100  # pixels; in larger photos, the doubled octave costs more than it finds
USUAL_FOCAL = 0.85  # of the long side, where the file does not say: a phone's, and not far from a kit lens


def extract(shots: Sequence[Shot], watcher: Watcher) -> None:
    """Shot i gets the image id i + 1."""
    with pycolmap.Database.open(DATABASE) as database:
        _list_shots(shots, database)
    options = pycolmap.FeatureExtractionOptions(num_threads=min(usable_cores(), 2 * MOST_THREADS))
    options.sift.max_num_features, options.sift.peak_threshold = MOST_FEATURES, PEAK_THRESHOLD
    options.sift.first_octave = -1 if np.median([max(shot.size) for shot in shots]) < DOUBLED_BELOW else 0
    # On a turntable, the still background would say that the camera never moved.
    reader = pycolmap.ImageReaderOptions(mask_path=MASKS)
    # In batches, since pycolmap tells no progress.
    for batch in batched(range(len(shots)), 2 * options.num_threads):
        watcher.tell("Finding features", batch[0], len(shots))
        names = [f"{index}.jpg" for index in batch]
        pycolmap.extract_features(DATABASE, IMAGES, names, reader_options=reader, extraction_options=options)
    watcher.tell("Finding features", len(shots), len(shots))


def _list_shots(shots: Sequence[Shot], database: Any) -> None:
    cameras: dict[Hashable, tuple[Any, int]] = {}
    for index, shot in enumerate(shots):
        if shot.camera not in cameras:
            width, height = np.multiply(shot.size, shot.scale)
            known = _exif_focal(shot.original)
            focal = (known or USUAL_FOCAL * max(shot.size)) * shot.scale
            camera = pycolmap.Camera(
                model="SIMPLE_RADIAL",
                width=max(1, int(width + 1e-6)),
                height=max(1, int(height + 1e-6)),
                params=[focal, width / 2, height / 2, 0],
                has_prior_focal_length=known is not None,
            )
            camera.camera_id = database.write_camera(camera)
            rig = pycolmap.Rig()
            rig.add_ref_sensor(camera.sensor_id)
            cameras[shot.camera] = camera, database.write_rig(rig)
        camera, rig_id = cameras[shot.camera]
        image = pycolmap.Image(name=f"{index}.jpg", camera_id=camera.camera_id, image_id=index + 1)
        database.write_image(image, use_image_id=True)
        frame = pycolmap.Frame(rig_id=rig_id)
        frame.add_data_id(image.data_id)
        database.write_frame(frame)


def _exif_focal(photo: Path) -> float | None:
    try:
        camera = pycolmap.infer_camera_from_image(photo)
    except (ValueError, RuntimeError):  # a format that only Pillow reads
        return None
    return camera.focal_length if camera.has_prior_focal_length else None

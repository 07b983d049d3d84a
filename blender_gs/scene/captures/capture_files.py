"""The files that a capture in a scene stands for."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import bpy

from ...capture.capture import Capture, View, sample
from ...training.preparation import survey
from ...training.settings import setting_values

WARP_KEY = "gs_photo_warp"
# Blender shows a photo as it is stored. By EXIF orientation: quarter turns clockwise, and a mirroring.
_TURNS = {
    2: (2, True),
    3: (2, False),
    4: (0, True),
    5: (1, True),
    6: (1, False),
    7: (-1, True),
    8: (-1, False),
}


def source(root: bpy.types.Object) -> tuple[Path, Path | None]:
    """The arguments of `read_capture` that give this capture again."""
    settings = root.gs_capture
    folder = absolute(settings.path, root)
    model = folder / settings.model
    return model if exists(model) else folder, absolute(settings.photos, root) if settings.photos else None


def exists(path: Path) -> bool:
    """As `Path.exists`, but False where that would raise: another user's .blend may
    name a forbidden folder.
    """
    return os.path.exists(path)  # noqa: PTH110


def has_moved(root: bpy.types.Object) -> bool:
    return not all(exists(path) for path in source(root) if path)


def is_same(root: bpy.types.Object, capture: Capture) -> bool:
    return root.gs_capture.names_digest == _digest(capture)


def link(
    root: bpy.types.Object, cameras: Iterable[bpy.types.Object], capture: Capture, photos: Path | None
) -> None:
    """Points the capture's empty and its cameras at the files."""
    settings = root.gs_capture
    settings.path, settings.photos = str(capture.path), str(photos or "")
    settings.model = (capture.model or capture.path).relative_to(capture.path).as_posix()
    settings.names_digest = _digest(capture)
    found = sum(view.photo is not None for view in capture.views)
    settings.photo_count, settings.missing_count = found or len(capture.views), len(capture.views) - found
    used = [view.camera for view in capture.views if view.photo or not found]
    settings.photo_size = Counter((camera.width, camera.height) for camera in used).most_common(1)[0][0]
    settings.ground = survey.ground(used, sample(capture.points, 10_000), settings.depth)
    for camera in cameras:
        if camera.data.gs_photo.order < len(capture.views):
            _show_photo(camera.data, capture.views[camera.data.gs_photo.order])


def _show_photo(data: bpy.types.Camera, view: View) -> None:
    if not view.photo or (view.lens and view.lens.face):
        return
    if view.warp is not None:
        data[WARP_KEY] = view.warp.ravel()
    if data.background_images and data.background_images[0].image:
        data.background_images[0].image.filepath = str(view.photo)
        return
    data.show_background_images = True
    background = data.background_images.new()
    background.image, background.alpha = bpy.data.images.load(str(view.photo)), 1
    if view.turn in _TURNS:
        quarters, background.use_flip_y = _TURNS[view.turn]
        background.rotation = quarters * math.pi / 2


def absolute(path: str, root: bpy.types.Object) -> Path:
    # Windows' "Copy as path" adds the quotes.
    return setting_values.absolute_path(bpy.path.abspath(path.strip().strip('"'), library=root.library))


def _digest(capture: Capture) -> str:
    return hashlib.sha256("\n".join(view.name for view in capture.views).encode(errors="replace")).hexdigest()

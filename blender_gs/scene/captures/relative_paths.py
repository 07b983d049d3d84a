"""Lets a .blend move together with its captures, runs and sequences.

Blender does not remap an add-on's paths, so these are absolute. Each save also stores them relative to the
.blend, and opening the file uses each relative path that leads to something.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from .. import cameras
from ..sequences.playback import is_sequence
from ..training.run_folders import RUN_KEY
from . import capture_files, capture_objects

KEY = "gs_relative_paths"


def before_saving(filepath: str, *_: object) -> None:
    is_wanted = filepath and bpy.context.preferences.filepaths.use_relative_paths
    for obj in _owners():
        ways = {}
        for name, text, _ in _paths(obj) if is_wanted else ():
            with suppress(ValueError):  # on Windows, another drive has no relative path
                way = os.path.relpath(
                    capture_files.absolute(text, obj).resolve(), Path(filepath).parent.resolve()
                )
                ways[name] = Path(way).as_posix()
        obj[KEY] = ways


def after_loading(*_: object) -> None:
    for obj in _owners() if bpy.data.is_saved else ():
        ways = obj.get(KEY)
        for name, old, assign in _paths(obj) if hasattr(ways, "to_dict") else ():
            new = (Path(bpy.data.filepath).parent / str(ways.get(name, ""))).resolve()
            if name in ways and str(new) != old and capture_files.exists(new):
                assign(str(new))
                _move_photos(obj, old, new)


def _owners() -> Iterator[bpy.types.Object]:
    for obj in bpy.data.objects:
        is_capture = obj.type == "EMPTY" and capture_objects.is_capture(obj)
        if obj.is_editable and (RUN_KEY in obj or is_capture or is_sequence(obj)):
            yield obj


def _paths(obj: bpy.types.Object) -> Iterator[tuple[str, str, Any]]:
    """Yields the name, value and setter of each stored path.

    The photos come before the capture, which may hold them.
    """
    if is_sequence(obj):
        yield "sequence", obj.data.gs_sequence.folder, partial(setattr, obj.data.gs_sequence, "folder")
    elif RUN_KEY in obj:
        yield "run", str(obj[RUN_KEY]), partial(obj.__setitem__, RUN_KEY)
    else:
        for group, name in (
            (obj.gs_capture, "photos"),
            (obj.gs_capture, "path"),
            (obj.gs_training, "depths"),
        ):
            if text := getattr(group, name):
                yield name, text, partial(setattr, group, name)


def _move_photos(root: bpy.types.Object, old: str, new: Path) -> None:
    """Points the cameras' background images at a moved folder. Their paths may have either kind of slash."""
    start = old.replace("\\", "/").rstrip("/") + "/"
    for camera in filter(cameras.is_photo_camera, root.children):
        for image in (each.image for each in camera.data.background_images if each.image):
            if (path := image.filepath.replace("\\", "/")).startswith(start):
                image.filepath = str(new / path.removeprefix(start))

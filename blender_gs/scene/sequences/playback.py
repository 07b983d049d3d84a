"""Puts each frame's file into a sequence's point cloud, before Blender evaluates that frame.

So modifiers, exports and every renderer see plain splats, and the .blend holds one frame only.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty

from ...core.constants import MAX_SH_DEGREE
from ...core.errors import UserError
from ..splats import attributes, splat_objects
from ..splats.point_data import point_count, write_columns
from ..transforms import moved_centres
from .read_ahead import FILES_AHEAD, ReadAhead, Request

SEPARATOR = "/"  # which no file's name can hold

_readers: dict[int, ReadAhead] = {}  # by the point cloud's session_uid
_is_playing = _is_held = False


def _after_change(_settings: bpy.types.PropertyGroup, context: bpy.types.Context) -> None:
    follow_timeline(context.scene)


class SequenceSettings(bpy.types.PropertyGroup):
    """Stored on a point cloud, which is a sequence if it has `files`."""

    folder: StringProperty(
        name="Folder",
        description="Where the files are",
        subtype="DIR_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        update=_after_change,
    )
    frame_start: IntProperty(
        name="Start", description="The frame that shows the first file", options=set(), update=_after_change
    )
    speed: FloatProperty(
        name="Speed",
        description="How many files play in each frame. 0.5 shows each file for two frames",
        default=1,
        min=0,
        options=set(),
        update=_after_change,
    )
    use_loop: BoolProperty(
        name="Loop", description="Begin again after the last file", options=set(), update=_after_change
    )
    use_fast_playback: BoolProperty(
        name="Fast Playback",
        description="While the timeline plays, leave out the colors that change with the view",
        default=True,
        options=set(),
    )
    files: StringProperty(options={"HIDDEN"})  # the names, one for each frame at a speed of 1
    shown: StringProperty(options={"HIDDEN"})  # which of them the points are from, and at what SH degree
    shown_count: IntProperty(options={"HIDDEN"})  # the splats in that file


def is_sequence(obj: bpy.types.Object | None) -> bool:
    return obj is not None and obj.type == "POINTCLOUD" and bool(obj.original.data.gs_sequence.files)


def make_sequence(cloud: bpy.types.PointCloud, folder: Path, names: list[str], frame_start: int) -> None:
    settings = cloud.gs_sequence
    settings.folder, settings.frame_start = str(folder), frame_start
    settings.files = SEPARATOR.join(names)


def file_names(cloud: bpy.types.PointCloud) -> list[str]:
    return str(cloud.gs_sequence.files).split(SEPARATOR)


def folder_of(cloud: bpy.types.PointCloud) -> Path:
    return Path(bpy.path.abspath(cloud.gs_sequence.folder, library=cloud.library))


def file_index(cloud: bpy.types.PointCloud, frame: float, count: int) -> int:
    """Returns the index of a frame's file.

    Subframes are rounded, so that a motion-blurred frame uses a single file.
    """
    settings = cloud.gs_sequence
    index = math.floor((math.floor(frame + 0.5) - settings.frame_start) * settings.speed + 1e-4)
    return int(index % count if settings.use_loop else min(max(index, 0), count - 1))


def follow_timeline(scene: bpy.types.Scene, *_: object) -> None:
    sequences = {cloud.session_uid: cloud for cloud in bpy.data.pointclouds if cloud.gs_sequence.files}
    for uid in _readers.keys() - sequences.keys():
        _readers.pop(uid).close()
    for cloud in sequences.values():
        if cloud.users and not _is_held:
            _show(cloud, scene.frame_current + scene.frame_subframe, scene)


def start_playing(*_: object) -> None:
    global _is_playing
    _is_playing = True


def stop_playing(scene: bpy.types.Scene, *_: object) -> None:
    """Ends fast playback. This also runs before a render, which needs all SH and this scene's frame."""
    global _is_playing
    _is_playing = False
    follow_timeline(scene)


@contextmanager
def held() -> Iterator[None]:
    """Sequences keep their present file while the frame is changed for something else."""
    global _is_held
    _is_held = True
    try:
        yield
    finally:
        _is_held = False


def forget_files(*_: object) -> None:
    global _is_playing
    _is_playing = False
    while _readers:
        _readers.popitem()[1].close()


def _show(cloud: bpy.types.PointCloud, frame: float, scene: bpy.types.Scene) -> None:
    settings, names, folder = cloud.gs_sequence, file_names(cloud), folder_of(cloud)
    if settings.shown and point_count(cloud) > settings.shown_count:
        # Other splats were joined to these, and the next file would delete them. So this becomes a still.
        cloud.property_unset("gs_sequence")
        return
    degree = 0 if _is_playing and settings.use_fast_playback else MAX_SH_DEGREE
    name, *coming = (
        names[file_index(cloud, frame + step * scene.frame_step, len(names))]
        for step in range(FILES_AHEAD + 1)
    )
    if settings.shown == (shown := f"{name}{SEPARATOR}{degree}"):
        return
    origin = tuple(cloud.get(splat_objects.ORIGIN_KEY, (0, 0, 0)))
    applied = tuple(splat_objects.applied_to_cloud(cloud).ravel())
    wanted, *ahead = (Request(folder / each, degree, origin, applied) for each in (name, *coming))
    if cloud.session_uid not in _readers:
        _readers[cloud.session_uid] = ReadAhead()
    try:
        columns = _readers[cloud.session_uid].columns(wanted, ahead)
    except UserError as error:
        # A handler cannot stop a render, so the error is stored. Whatever reads these splats raises it, and
        # so never shows a stale frame.
        cloud[splat_objects.ERROR_KEY], settings.shown = str(error), ""
        cloud.update_tag()
        return
    _replace_points(cloud, columns)
    cloud.pop(splat_objects.ERROR_KEY, None)
    settings.shown, settings.shown_count = shown, point_count(cloud)


def _replace_points(cloud: bpy.types.PointCloud, columns: attributes.Columns) -> None:
    """Replaces the points.

    Other attributes, such as a selection, are removed, as they were for the last file.
    """
    kept = {*columns, moved_centres.MARK, moved_centres.SOURCE}
    for name in set(cloud.attributes.keys()) - kept:
        cloud.attributes.remove(cloud.attributes[name])
    if point_count(cloud) != len(columns["position"]):
        cloud.resize(len(columns["position"]))
    write_columns(cloud, columns, attributes.TYPES)
    moved_centres.renew_marks(cloud)

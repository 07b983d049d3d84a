"""Exporting each frame of an animation to a numbered file. File > Export > Gaussian Splats offers it."""

import queue
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

import bpy
import numpy as np

from ..core.errors import UserError
from ..core.files import size_text
from ..core.splats import Splats
from ..formats.numbered import numbered
from ..formats.pieces import SplatSource
from ..jobs.job import Job
from ..scene.sequences import playback
from ..scene.splats import attributes
from ..scene.splats.export_parts import NOTHING_SHOWN, ExportParts
from . import background, titles

type Write = Callable[[Job, Path, SplatSource], int]  # gives the file's size


def export_frames(
    operator: bpy.types.Operator, context: bpy.types.Context, path: Path, write: Write
) -> set[str]:
    scene, is_interactive = context.scene, background.is_interactive(operator)
    frames = range(scene.frame_start, scene.frame_end + 1, scene.frame_step)
    targets = {numbered(path, frame).resolve() for frame in frames}
    for cloud in bpy.data.pointclouds:
        folder = playback.folder_of(cloud)
        if cloud.gs_sequence.files and targets & {
            (folder / name).resolve() for name in playback.file_names(cloud)
        }:
            raise UserError(f'That would overwrite the files that "{cloud.name}" plays. Choose another name.')
    reader = _FrameReader(context, path.parent)

    def work(job: Job) -> str:
        size, has_splats = 0, False
        try:
            for frame in job.counted(frames, "Exporting frames"):
                parts = reader.ask(frame, job) if is_interactive else reader.read(frame)
                size += write(job, numbered(path, frame), parts.merged(job.note) if parts else _nothing())
                job.notes[:] = dict.fromkeys(job.notes)
                has_splats |= bool(parts)
        finally:
            reader.requests.put(None)
        if not has_splats:
            job.note("No frame showed any splats.")
        return f"Exported {len(frames):,} frames, from {numbered(path, frames[0])} on ({size_text(size)})"

    if is_interactive:
        bpy.app.timers.register(reader.serve, persistent=True)
    try:
        return background.run(operator, titles.EXPORT, work, lambda message, *_: message)
    finally:
        if not is_interactive:
            reader.restore_frame()


class _FrameReader:
    """Only Blender's main thread may change the frame, so the job's thread asks a timer to."""

    def __init__(self, context: bpy.types.Context, folder: Path) -> None:
        self._folder = folder
        self.requests: queue.SimpleQueue[tuple[int, Future[ExportParts | None]] | None] = queue.SimpleQueue()
        self._choice, self._frame = _choice(context), context.scene.frame_current

    def read(self, frame: int) -> ExportParts | None:
        if _choice(bpy.context) != self._choice:
            raise UserError(
                f"The scene or its selection was changed, so the export ended before frame {frame}."
            )
        playback.stop_playing(bpy.context.scene)
        bpy.context.scene.frame_set(frame)
        try:
            return ExportParts.read(bpy.context, original_coordinates=False, folder=self._folder)
        except UserError as error:
            if str(error) != NOTHING_SHOWN:
                raise
        return None

    def ask(self, frame: int, job: Job) -> ExportParts | None:
        answer: Future[ExportParts | None] = Future()
        self.requests.put((frame, answer))
        while not wait([answer], background.POLL_SECONDS).done:
            job.raise_if_stopping()
        return answer.result()

    def serve(self) -> float | None:
        """The timer that answers the job's requests for frames, on the main thread."""
        if self.requests.empty() or bpy.context.window_manager.is_interface_locked:
            return 0.01
        if not (request := self.requests.get()):
            self.restore_frame()
            return None
        frame, answer = request
        try:
            answer.set_result(self.read(frame))
        except Exception as error:  # noqa: BLE001  (the job's thread raises it again)
            answer.set_exception(error)
        return 0.01

    def restore_frame(self) -> None:
        if bpy.context.scene.session_uid == self._choice[0]:
            bpy.context.scene.frame_set(self._frame)


def _choice(context: bpy.types.Context) -> tuple[int, set[int]]:
    return context.scene.session_uid, {obj.session_uid for obj in context.view_layer.objects.selected}


def _nothing() -> Splats:
    """Returns one invisible splat for an empty frame.

    Most formats cannot be empty, and a missing file would leave a gap in the sequence.
    """
    splats = attributes.dots(np.zeros((1, 3), "f"), np.full(1, 1e-3, "f"), np.zeros((1, 3), "f"))
    splats.opacity_logits[:] = -20
    return splats

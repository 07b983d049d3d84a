"""Finding a capture, or its photos, in a new place."""

from pathlib import Path

import bpy

from ..capture.capture import Capture
from ..core.errors import UserError
from ..jobs import worker
from ..jobs.job import Job
from ..scene.captures import capture_files, capture_objects
from . import background, titles
from .file_browser import ChoosesFile, absolute


class RelinkCapture(bpy.types.Operator, ChoosesFile):
    """Choose the folder that the capture has moved to, or the one that holds its photos"""

    bl_idname = "gs.relink_capture"
    bl_label = "Relink"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select part of a capture")
        return capture_objects.current_capture(context) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not self.filepath:
            return background.refuse(self, "Choose the capture's folder, or that of its photos.")
        root, chosen = capture_objects.current_capture(context), absolute(self.filepath)
        assert root
        (old, photos), uid = capture_files.source(root), root.session_uid
        photos = photos if photos and capture_files.exists(photos) else None
        model = chosen / root.gs_capture.model

        def read(job: Job) -> tuple[Capture, Path | None]:
            try:
                return worker.read_capture(job, model if model.exists() else chosen, photos), photos
            except UserError:
                if not (capture_files.exists(old) and chosen.exists()):
                    raise
            folder = chosen if chosen.is_dir() else chosen.parent
            capture = worker.read_capture(job, old, folder)
            if not any(view.photo for view in capture.views):
                raise UserError(
                    f"{folder} holds neither the capture nor photos such as {capture.views[0].name}."
                )
            return capture, folder

        def link(found: tuple[Capture, Path | None], scene: bpy.types.Scene, _layer: object) -> str:
            root = next((each for each in scene.objects if each.session_uid == uid), None)
            if not root:
                raise UserError("The capture was deleted meanwhile.")
            if not capture_files.is_same(root, found[0]):
                raise UserError(f'{chosen} holds another capture than "{root.name}". Import it instead.')
            capture_files.link(root, capture_objects.photo_cameras(root), *found)
            count = sum(view.photo is not None for view in found[0].views)
            return f"Relinked {count:,} of {len(found[0].views):,} photos."

        return background.run(self, titles.RELINK, read, link)

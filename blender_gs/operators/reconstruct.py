"""The Reconstruct button: a capture from photos or videos."""

import itertools
import os
from pathlib import Path
from typing import Any

import bpy
from bpy.props import CollectionProperty, StringProperty

from ..capture.capture import Capture
from ..capture.sfm.sources import gather
from ..capture.sfm.workspace import is_free
from ..core.errors import Stopped, UserError
from ..jobs import worker
from ..jobs.job import Job
from ..scene import preferences
from . import background, titles
from .file_browser import ChoosesFile, absolute
from .import_capture import add_to_scene

HIDDEN = {"HIDDEN", "SKIP_SAVE"}


class Reconstruct(bpy.types.Operator, ChoosesFile):
    """Find where photos or a video's frames were taken, and import that as a capture"""

    bl_idname = "gs.reconstruct"
    bl_label = "Reconstruct"

    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options=HIDDEN)
    directory: StringProperty(subtype="DIR_PATH", options=HIDDEN)
    output: StringProperty(
        name="Save As",
        description="A new folder for the capture. If empty, one is made beside the photos or the video",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        cls.poll_message_set("A reconstruction is under way")
        return not background.is_running(titles.RECONSTRUCTION)

    def draw(self, _context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        column.label(text="Open a folder of photos,", icon="INFO")
        column.label(text="or select videos.", icon="BLANK1")
        self.layout.prop(self, "output", placeholder="Beside them")

    def execute(self, _context: bpy.types.Context) -> set[str]:
        try:
            paths = self._chosen()
        except UserError as error:
            return background.refuse(self, str(error))
        output = absolute(self.output) if self.output.strip() else _new_folder(paths)

        def work(job: Job) -> tuple[dict[str, Any], Capture]:
            arguments = ["reconstruct", *paths, "-o", output]
            result = worker.run(job, None, arguments, gentle=True)
            if result["stopped"]:
                raise Stopped
            notes = list(job.notes)
            capture = worker.read_capture(job, output)
            job.notes[:0] = notes
            return result, capture

        def finish(made: tuple[dict[str, Any], Capture], *place: Any) -> str:
            result, capture = made
            return f"Placed {result['placed']} of {result['images']} photos. {add_to_scene(capture, *place)}"

        return background.run(self, titles.RECONSTRUCTION, work, finish)

    def _chosen(self) -> list[Path]:
        names = [file.name for file in self.files if file.name]
        if len(names) > 1:
            return [absolute(self.directory) / name for name in names]
        if not (self.filepath or self.directory):
            raise UserError("Choose a folder of photos, or a video.")
        path = absolute(self.filepath or self.directory)
        # Choosing a single photo means its whole folder.
        return [path.parent if path.is_file() and gather([path]).photos else path]


def _new_folder(paths: list[Path]) -> Path:
    """Returns a free name for the capture.

    It is never inside a chosen folder, where a second try would take the first one's frames for photos.
    """
    first = paths[0] if len(paths) == 1 else paths[0].parent
    home = first.parent if os.access(first.parent, os.W_OK) else preferences.user_folder()
    name = f"{first.name if first.is_dir() else first.stem}_capture"
    folders = (home / (f"{name}_{number}" if number > 1 else name) for number in itertools.count(1))
    return next(folder for folder in folders if is_free(folder))

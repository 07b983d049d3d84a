"""File > Import > Gaussian Splat Sequence."""

import re

import bpy
from bpy.props import StringProperty

from ..core.errors import UserError
from ..formats.numbered import file_for_each_frame, sequence_of
from ..formats.splat_files import model_name
from ..jobs.job import Job
from ..scene.sequences import playback
from . import background, titles
from .file_browser import SPLAT_FILES, ChoosesFile, absolute
from .import_splats import LoadedSplats, add_to_scene

DEFAULT_FRAME_END = 250


class ImportSequence(bpy.types.Operator, ChoosesFile):
    """Import numbered splat files as one object that follows the timeline. Choose any one of them"""

    bl_idname = "gs.import_sequence"
    bl_label = "Import Sequence"

    filter_glob: StringProperty(default=SPLAT_FILES, options={"HIDDEN"})

    def execute(self, _context: bpy.types.Context) -> set[str]:
        path = absolute(self.filepath)

        def read(job: Job) -> tuple[list[str], LoadedSplats]:
            files = sequence_of(path)
            names = file_for_each_frame(files)
            if any(background.legible(str(each)) != str(each) for each in (path.parent, *names)):
                raise UserError(f"Blender cannot store the name {path}, which is not UTF-8. Rename it.")
            if missing := len(names) - len(files):
                job.note(
                    f"{missing:,} of the sequence's numbers have no file. The one before is shown there."
                )
            job.status(f"Reading {names[0]}")
            return names, LoadedSplats.read(path.with_name(names[0]), job.note)

        def add(
            result: tuple[list[str], LoadedSplats], scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer
        ) -> str:
            names, first = result
            name = re.sub(r"[-_. ]*[0-9]+$", "", model_name(path)) or background.legible(path.parent.name)
            (obj,), changes = add_to_scene([(name, first)], scene, view_layer)
            playback.make_sequence(obj.data, path.parent, names, scene.frame_start)
            playback.follow_timeline(scene)
            if scene.frame_end == DEFAULT_FRAME_END and not bpy.data.actions:
                scene.frame_end = scene.frame_start + len(names) - 1
            # A render rewrites the points on its own thread, while no viewport may be reading them.
            scene.render.use_lock_interface = True
            return f"Imported a sequence of {len(names):,} frames.{changes}"

        return background.run(self, titles.IMPORT, read, add)

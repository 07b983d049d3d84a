"""File > Import > Gaussian Splats, and files dropped on the viewport."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import CollectionProperty, StringProperty
from mathutils import Matrix
from numpy.typing import NDArray

from ..core.spool import Spool
from ..core.threads import map_ahead
from ..formats.marks import upright_matrix
from ..formats.refusals import Note, ignore
from ..formats.splat_files import model_name, read_splats
from ..jobs.job import Job
from ..scene.appearance import display
from ..scene.captures import capture_objects
from ..scene.splats import attributes, splat_objects
from ..scene.splats.attributes import Columns, Provenance
from ..scene.splats.spooled_cloud import SpooledCloud
from . import background, titles
from .file_browser import SPLAT_FILES, ChoosesFile, absolute

PIECE = 2**16


@dataclass(frozen=True)
class LoadedSplats:
    """A file's splats, converted as far as a thread can take them.

    They wait in a spool, so that a large file never lies in memory twice.
    """

    pieces: list[SpooledCloud]
    provenance: Provenance
    upright: NDArray[np.float64]  # turns the file's stated up axis to the usual one

    @classmethod
    def read(cls, path: Path, note: Note = ignore) -> "LoadedSplats":
        splats, spool = read_splats(path, note), Spool()

        def convert(start: int) -> SpooledCloud:
            return SpooledCloud(
                attributes.to_columns(splats.take(slice(start, start + PIECE))).items(), spool
            )

        pieces = list(map_ahead(convert, range(0, max(len(splats), 1), PIECE)))
        return cls(pieces, Provenance.of(splats), upright_matrix(splats))

    @property
    def columns(self) -> Columns:
        return {key: self._column(key) for key in self.pieces[0].rows}

    def _column(self, key: str) -> NDArray[Any]:
        values = np.empty(sum(piece.size for piece in self.pieces), self.pieces[0].rows[key])
        for index, piece in enumerate(self.pieces):
            piece.fill(values[index * PIECE : (index + 1) * PIECE], key)
        return values

    def new_object(self, name: str) -> bpy.types.Object:
        obj = splat_objects.new_splat_object(name, {"position": self._column("position")}, self.provenance)
        for key in self.pieces[0].rows:
            if key != "position":
                splat_objects.write_columns(obj.data, {key: self._column(key)}, attributes.TYPES)
        return obj


def add_to_scene(
    models: list[tuple[str, LoadedSplats]], scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer
) -> tuple[list[bpy.types.Object], str]:
    """The new objects, and a sentence on which of the scene's settings were changed to show them."""
    objects = [model.new_object(name) for name, model in models]
    # The tiles of a geo-referenced scene each have their own origin.
    origins = [np.array(model.provenance.origin) for _, model in models]
    first = next((origin for origin in origins if origin.any()), 0)
    for obj, (_, model), origin in zip(objects, models, origins, strict=True):
        shift = Matrix.Translation((origin - first) * origin.any())
        obj.matrix_world = capture_objects.Y_DOWN_TO_Z_UP @ Matrix(model.upright) @ shift
        scene.collection.objects.link(obj)
    display.make_active(objects[0], view_layer)
    for obj in objects[1:]:
        obj.select_set(True, view_layer=view_layer)
    display.look_at(scene, *splat_objects.vantage(objects[0]))
    return objects, display.prepare_for_splats(scene)


class ImportSplats(bpy.types.Operator, ChoosesFile):
    """Import Gaussian splats from PLY, compressed PLY, .splat, SPZ, SOG, glTF or USD files"""

    bl_idname = "gs.import_splats"
    bl_label = "Import Splats"

    filter_glob: StringProperty(default=SPLAT_FILES, options={"HIDDEN"})
    directory: StringProperty(
        subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE", "PATH_SUPPORTS_BLEND_RELATIVE"}
    )
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        was_dropped = self.filepath or self.files
        return self.execute(context) if was_dropped else ChoosesFile.invoke(self, context, event)

    def execute(self, _context: bpy.types.Context) -> set[str]:
        paths = [absolute(self.directory) / file.name for file in self.files] or [absolute(self.filepath)]

        def read(job: Job) -> list[LoadedSplats]:
            models = []
            for path in paths:
                job.status(f"Reading {path.name}")
                notes: list[str] = []
                models.append(LoadedSplats.read(path, notes.append))
                job.notes += [f"{path.name}: {note}" for note in notes]
                job.raise_if_stopping()
            return models

        def add(models: list[LoadedSplats], scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
            names = [background.legible(model_name(path)) for path in paths]
            objects, changes = add_to_scene(list(zip(names, models, strict=True)), scene, view_layer)
            return (
                f"Imported {sum(splat_objects.point_count(obj.data) for obj in objects):,} splats.{changes}"
            )

        return background.run(self, titles.IMPORT, read, add)


class DroppedSplats(bpy.types.FileHandler):
    """Where Blender's own importers take the same ending, it asks which to use."""

    bl_idname = "GS_FH_splats"
    bl_label = "Gaussian Splats"
    bl_import_operator = ImportSplats.bl_idname
    bl_file_extensions = SPLAT_FILES.replace("*meta", "").replace("*", "")

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return bool(context.area and context.area.type in {"VIEW_3D", "OUTLINER"})

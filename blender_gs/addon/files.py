"""Importing and exporting splat files."""

import bpy

from ..operators import export_splats, import_splats
from ..panels import menus
from .part import Part

PART = Part(
    classes=(export_splats.ExportSplats, import_splats.ImportSplats, import_splats.DroppedSplats),
    menu_entries=(
        (bpy.types.TOPBAR_MT_file_import, menus.draw_import),
        (bpy.types.TOPBAR_MT_file_export, menus.draw_export),
    ),
    # Where Blender is a Python module, its copy of Pixar's library cannot be imported until this is called.
    start=bpy.utils.expose_bundled_modules,
)

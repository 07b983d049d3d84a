"""Entries in Blender's own menus and status bar."""

import bpy

from ..operators import background
from .widgets import draw_progress

SPLAT_FILE = "Gaussian Splats (.ply, .spz, .sog, .splat, .glb, .usdz)"


def draw_import(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
    menu.layout.operator("gs.import_capture", text="COLMAP Reconstruction")
    menu.layout.operator("gs.import_splats", text=SPLAT_FILE)
    menu.layout.operator("gs.import_sequence", text="Gaussian Splat Sequence")


def draw_export(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
    menu.layout.operator("gs.export_splats", text=SPLAT_FILE)
    menu.layout.operator(
        "gs.export_splats", text="Gaussian Splats as a Web Page (.html)"
    ).file_format = "HTML"


def draw_status(header: bpy.types.Header, _context: bpy.types.Context) -> None:
    """Draws the jobs' progress in the status bar, so that it stays in sight with the side panel closed."""
    for job in background.jobs:
        row = header.layout.row(align=True)
        row.ui_units_x = 11
        draw_progress(row, job)
        row.operator("gs.stop", text="", icon="X").title = job.title


def draw_snap(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
    menu.layout.operator("gs.drop_to_surface", text="Drop to Splat Surface")

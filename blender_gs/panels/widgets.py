"""Pieces that several panels show."""

import textwrap

import bpy

from ..core.deferred import deferred_imports
from ..scene.settings import TAB

with deferred_imports():
    from ..jobs.job import Job

CHARACTER_WIDTH = 6.6  # pixels, on average, at interface scale 1
MARGINS = 75


class InSidebar:
    """For a panel in the 3D viewport's Splats tab, which reads top to bottom as the work is done."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = TAB


def draw_paragraph(layout: bpy.types.UILayout, text: str, icon: str = "NONE") -> None:
    """Blender's labels do not wrap."""
    width = bpy.context.region.width / bpy.context.preferences.system.ui_scale - MARGINS
    column = layout.column(align=True)
    column.scale_y = 0.8
    for index, line in enumerate(textwrap.wrap(text, max(int(width / CHARACTER_WIDTH), 10))):
        column.label(text=line, icon="BLANK1" if index and icon != "NONE" else icon)


def draw_progress(layout: bpy.types.UILayout, job: Job) -> None:
    layout.progress(
        factor=job.fraction or 0, text="Stopping" if job.stopping else job.status, translate=False
    )


def draw_job(layout: bpy.types.UILayout, job: Job) -> None:
    column = layout.column()
    draw_progress(column, job)
    if job.detail:
        column.label(text=job.detail, translate=False)
    row = column.row()
    row.enabled = not job.stopping
    row.operator("gs.stop", icon="CANCEL").title = job.title

"""Pieces that several panels show."""

import textwrap

import bpy

from ..jobs.job import Job
from ..operators import background
from ..scene.settings import TAB

CHARACTER_WIDTH = 5.9  # pixels, on average, at interface scale 1
LONGEST_STATUS = 60  # a longer one is a sentence to be read, such as that the disk is full
MOST_WARNING_CHARACTERS = 200
MARGINS, ICON_WIDTH = 65, 22


class InSidebar:
    """For a panel in the 3D viewport's Splats tab, which reads top to bottom as the work is done."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = TAB


def draw_paragraph(layout: bpy.types.UILayout, text: str, icon: str = "NONE") -> None:
    """Draws text that wraps to the panel's width, which Blender's labels do not do."""
    has_icon, scale = icon != "NONE", bpy.context.preferences.system.ui_scale or 1
    columns = (bpy.context.region.width / scale - MARGINS - has_icon * ICON_WIDTH) / CHARACTER_WIDTH
    paragraphs = background.legible(text).splitlines()
    lines = [line for each in paragraphs for line in textwrap.wrap(each, max(int(columns), 10))]
    column = layout.column(align=True)
    column.scale_y = 0.8
    for index, line in enumerate(lines):
        column.label(text=line, icon="BLANK1" if index and has_icon else icon, translate=False)


def draw_progress(layout: bpy.types.UILayout, job: Job) -> None:
    text = "Stopping" if job.stopping else background.legible(job.stage)
    layout.progress(factor=job.fraction or 0, text=text, translate=False)


def _draw_job(layout: bpy.types.UILayout, job: Job) -> None:
    column = layout.column()
    bar = column.row()
    bar.scale_y = 1.5
    draw_progress(bar, job)
    if len(job.stage) > LONGEST_STATUS:
        draw_paragraph(column, job.stage)
    else:
        column.label(text=background.legible(job.detail), translate=False)
    button = column.operator("gs.stop", text="Force Stop" if job.is_stuck else "Stop", icon="CANCEL")
    button.title, button.force = job.title, job.is_stuck


def draw_jobs(layout: bpy.types.UILayout, *titles: str) -> None:
    for job in background.jobs:
        if job.title in titles:
            _draw_job(layout, job)


def draw_messages(layout: bpy.types.UILayout, *titles: str) -> None:
    """Draws the last job's messages, if it has one of these titles.

    Call it last, so that no button moves when they appear.
    """
    messages = [message for message in background.messages if message.title in titles]
    warnings = [message.text for message in messages if message.icon == "ERROR"]
    # Long warnings would push the next steps out of the window, so they are folded.
    are_folded = sum(map(len, warnings)) > MOST_WARNING_CHARACTERS
    for message in messages:
        if not (are_folded and message.icon == "ERROR"):
            box = layout.box()
            box.alert = message.icon == "CANCEL"
            summary, _, details = message.text.partition("\n")
            draw_paragraph(box, summary, message.icon)
            if details and (body := section(layout, "job", "Details")):
                draw_paragraph(body, details)
    if are_folded:
        # The last one stays in view: after a training, it is the verdict.
        draw_paragraph(layout.box(), textwrap.shorten(warnings[-1], 80, placeholder="..."), "ERROR")
        if body := section(layout, "job", f"All Warnings ({len(warnings)})"):
            for warning in warnings:
                draw_paragraph(body.box(), warning, "ERROR")


def section(layout: bpy.types.UILayout, owner: str, title: str) -> bpy.types.UILayout | None:
    """Draws a section that starts closed, and returns its body while it is open."""
    header, body = layout.panel(f"gs_{owner} {title}", default_closed=True)
    header.label(text=title)
    return body


def draw_modifier_switches(
    row: bpy.types.UILayout, modifier: bpy.types.Modifier, *, removable: bool = True
) -> None:
    row.prop(modifier, "show_viewport", text="", emboss=False)
    if removable:
        row.operator("object.modifier_remove", text="", icon="X", emboss=False).modifier = modifier.name

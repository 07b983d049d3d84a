"""The side panel's Capture section."""

import bpy

from ..jobs.runs import Run
from ..operators import background, titles
from ..scene.captures import capture_files, capture_objects
from ..scene.training import run_folders
from .path_picture import draw_path_picture
from .widgets import InSidebar, draw_jobs, draw_messages, draw_paragraph

JOBS = (titles.IMPORT, titles.RECONSTRUCTION, titles.RELINK, titles.OPEN_RUN)
MOST_RUNS = 3


class SourcesMenu(bpy.types.Menu):
    """Import another capture, splats or a run"""

    bl_idname = "GS_MT_sources"
    bl_label = "Add"

    def draw(self, _context: bpy.types.Context) -> None:
        _draw_sources(self.layout)


class CapturePanel(InSidebar, bpy.types.Panel):
    bl_idname = "GS_PT_capture"
    bl_label = "Capture"

    def draw(self, context: bpy.types.Context) -> None:
        layout, root = self.layout, capture_objects.current_capture(context)
        if root:
            _draw_files(layout, root)
            draw_path_picture(layout, root)
        else:
            _draw_sources(layout.column(align=True))
        draw_jobs(layout, *JOBS)
        draw_messages(layout, *JOBS)
        if not background.jobs and (runs := run_folders.unsaved()):
            _draw_unsaved_runs(layout.box(), runs, root)


def _draw_sources(layout: bpy.types.UILayout) -> None:
    layout.operator_context = "INVOKE_DEFAULT"
    layout.operator("gs.import_capture", text="Import Capture...", icon="OUTLINER_OB_CAMERA")
    layout.operator("gs.reconstruct", text="From Photos or Video...", icon="FILE_MOVIE")
    layout.separator()
    layout.operator("gs.import_splats", text="Import Splats...", icon="POINTCLOUD_DATA")
    layout.operator("gs.import_sequence", text="Import Sequence...", icon="SEQUENCE")
    layout.operator("gs.open_run", text="Open Run...", icon="FILE_FOLDER")


def _draw_files(layout: bpy.types.UILayout, root: bpy.types.Object) -> None:
    capture, column = root.gs_capture, layout.column(align=True)
    row = column.row(align=True)
    row.prop(root, "name", text="", icon="OUTLINER_OB_CAMERA")
    row.operator("gs.relink_capture", text="", icon="FILE_REFRESH")
    row.menu(SourcesMenu.bl_idname, text="", icon="ADD")
    if capture_files.has_moved(root):
        trouble = f"Not found: {capture.photos or capture.path}"
    else:
        column.label(text=f"{capture.photo_count:,} photos, {capture.point_count:,} points")
        trouble = f"Missing photos: {capture.missing_count:,}" if capture.missing_count else ""
    if trouble:
        draw_paragraph(layout, trouble, "ERROR")
        layout.operator("gs.relink_capture", text="Relink...", icon="FILE_REFRESH")


def _draw_unsaved_runs(box: bpy.types.UILayout, runs: list[Run], root: bpy.types.Object | None) -> None:
    box.label(text="Unsaved Runs", icon="RECOVER_LAST")
    for run in runs[:MOST_RUNS]:
        column, folder = box.column(align=True), background.legible(str(run.folder))
        name = background.legible(run.folder.name)
        column.label(text=f"{name}, unfinished" if run.can_go_on else name, translate=False)
        row = column.row(align=True)
        if root and run.can_go_on and run_folders.is_on(root, run):
            row.operator("gs.continue_training", icon="FF").run = folder
        else:
            row.operator("gs.open_run", text="Recover").filepath = folder
        row.operator("gs.forget_run", text="", icon="X").run = folder

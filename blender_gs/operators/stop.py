"""The Stop button."""

import time

import bpy
from bpy.props import BoolProperty, StringProperty

from . import background


class Stop(bpy.types.Operator):
    """Stop this job. A training keeps the splats trained so far"""

    bl_idname = "gs.stop"
    bl_label = "Stop"
    bl_options = {"INTERNAL"}

    title: StringProperty(
        name="Job", description="The job to stop; all of them if empty", options={"SKIP_SAVE"}
    )
    force: BoolProperty(
        name="Force",
        description="End the job at once. A training loses what came after its last checkpoint",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return properties.bl_rna.properties["force"].description if properties.force else ""

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        # The panel changes as a job starts, and the second click of a double click may land here.
        since = time.monotonic() - context.preferences.inputs.mouse_double_click_time / 1000
        return (
            {"CANCELLED"} if any(job.started_at > since for job in background.jobs) else self.execute(context)
        )

    def execute(self, _context: bpy.types.Context) -> set[str]:
        for job in background.jobs:
            if self.title in {job.title, ""}:
                job.is_forced |= self.force
                job.stop()
        return {"FINISHED"}

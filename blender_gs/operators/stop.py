"""The Stop button."""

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

    def execute(self, _context: bpy.types.Context) -> set[str]:
        for job in background.jobs:
            if self.title in {job.title, ""}:
                job.is_forced |= self.force
                job.stop()
        return {"FINISHED"}

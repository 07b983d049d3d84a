"""What the import and export operators share."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty

from ..formats.splat_files import SUFFIXES
from ..training.settings import setting_values

SPLAT_FILES = ";".join(
    ["*meta.json", "*.usd", "*.usda", *(f"*{suffix}" for suffix in SUFFIXES if suffix.count(".") == 1)]
)


def absolute(path: str) -> Path:
    """Resolves Blender's // for the .blend's folder, and ~. A link to a file keeps its own ending."""
    full = setting_values.path(bpy.path.abspath(path))
    return full.parent.resolve() / full.name if full.is_file() else full.resolve()


def file_path_property() -> Any:
    return StringProperty(
        name="File Path",
        description="The file or the folder",
        subtype="FILE_PATH",
        options={"SKIP_SAVE", "PATH_SUPPORTS_BLEND_RELATIVE"},
    )


class ChoosesFile:
    filepath: file_path_property()

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        # Left empty, Blender would put the .blend's name in, and append it to the folder chosen.
        self.filepath = self.filepath or bpy.path.abspath("//")
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

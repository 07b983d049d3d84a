"""File > Export > Gaussian Splats."""

from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from ..core.constants import MAX_SH_DEGREE
from ..core.errors import UserError
from ..core.files import size_text
from ..core.splats import Splats
from ..editing.ranking import reduced
from ..engine.render_engine import free_render_data
from ..formats.page import Presentation
from ..formats.pieces import SplatSource, gathered, mapped
from ..formats.splat_files import FORMATS, PAGE, format_of, is_splat_file, model_name, write_splats
from ..framing.presentation import orbiting
from ..jobs.job import Job
from ..scene.appearance import colors
from ..scene.presentation import scene_presentation
from ..scene.splats import export_parts
from . import background, titles
from .export_sequence import export_frames
from .file_browser import SPLAT_FILES, absolute, file_path_property

MOST_BESIDE_A_RENDER = 4_000_000  # before exporting more splats than this, the last render's memory is freed
PURPOSES = {
    "PLY": "Every value as it is. All splat programs open it",
    "COMPRESSED_PLY": "A quarter of the size, for SuperSplat and PlayCanvas",
    "SPLAT": "For simple web viewers. Colours do not change with the view",
    "SPZ": "Small and quick to write, for Scaniverse, Babylon.js and Spark",
    "SOG": "The smallest for its quality, for the web",
    "STREAMED_SOG": "For large scenes on the web: parts at several levels of detail, in folders",
    "GLB": "For engines that know KHR_gaussian_splatting",
    "GLTF": "The same as a .glb, but as text and a third larger",
    "USDC": "OpenUSD's ParticleField3DGaussianSplat, for Houdini, Omniverse and other studio tools",
    "USDZ": "The same as a .usdc, in a zipped package",
    "HTML": "One file with a viewer and the camera's move, which opens in a browser with no network",
}


class ExportSplats(bpy.types.Operator):
    """Export the selected splat objects, or all that are shown, with their modifiers and transforms"""

    bl_idname = "gs.export_splats"
    bl_label = "Export Splats"

    filepath: file_path_property()
    filter_glob: StringProperty(default=f"{SPLAT_FILES};*{PAGE.suffix}", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    file_format: EnumProperty(
        name="Format",
        description="Sets the ending of the file's name, which decides the format",
        items=[(key, f"{each.name} ({each.suffix})", PURPOSES[key]) for key, each in FORMATS.items()],
    )
    sh_degree: IntProperty(
        name="SH Degree",
        description="How finely colours change with the view. A lower degree makes a smaller file",
        default=MAX_SH_DEGREE,
        min=0,
        max=MAX_SH_DEGREE,
    )
    max_splats: IntProperty(
        name="Splat Limit",
        description="Merge the splats that add least to the picture until this many are left; 0 keeps all",
        min=0,
    )
    original_coordinates: BoolProperty(
        name="Original Coordinates",
        description="Write in the coordinates of the active object's capture or file, instead of upright",
    )
    keep_origin: BoolProperty(
        name="Keep Origin",
        description="Write a geo-referenced scene's true coordinates, which tell anyone who gets the file "
        "where it is. This includes Original Coordinates",
        options={"SKIP_SAVE"},
    )
    flip: BoolProperty(
        name="Y Down, for SuperSplat",
        description="Turn this on if the SPZ is for SuperSplat, where it would be upside down otherwise",
    )
    animation: BoolProperty(
        name="Animation",
        description="Write a numbered file for each frame of the scene's range",
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        # The page has a button of its own, so it is not remembered as the format.
        if self.file_format == "HTML" and not self.properties.is_property_set("file_format"):
            self.file_format = "PLY"
        self._measures, self._named_format = export_parts.measure(context), self.file_format
        if not (self._measures[0] or self.animation):
            return background.refuse(self, export_parts.NOTHING_SHOWN)
        if not self.filepath:
            self.filepath = bpy.data.filepath.removesuffix(".blend") or "splats"
        self.check(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, _context: bpy.types.Context) -> bool:
        """Keeps the name's ending and the format in step, whichever the user changed."""
        path, before = Path(self.filepath), (self.filepath, self.file_format)
        if not bpy.path.basename(self.filepath):
            return False
        if is_splat_file(path) and not path.is_dir() and self.file_format == self._named_format:
            self.file_format = next(key for key, each in FORMATS.items() if each.name == format_of(path).name)
        else:
            folder = self.filepath.removesuffix(path.name)
            # PlayCanvas knows a streamed SOG by its whole name.
            name = "" if self.file_format == "STREAMED_SOG" else model_name(path)
            self.filepath = folder + name + FORMATS[self.file_format].suffix
        self._named_format = self.file_format
        return before != (self.filepath, self.file_format)

    def draw(self, _context: bpy.types.Context) -> None:
        layout, chosen = self.layout, FORMATS[self.file_format]
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(self, "file_format")
        row = layout.row()
        row.active = bool(chosen.most_sh_degree)
        row.prop(self, "sh_degree")
        layout.prop(self, "max_splats")
        options = layout.column()
        options.use_property_split = False
        if chosen is not PAGE:
            options.prop(self, "animation")
            if not self.animation:
                options.prop(self, "original_coordinates")
                options.prop(self, "keep_origin")
        if self.file_format == "SPZ":
            options.prop(self, "flip")
        objects, count, degree = self._measures
        count = min(count, self.max_splats or count)
        summary = layout.box().column(align=True)
        summary.label(text=f"{count:,} splats of {objects} object{'s' * (objects != 1)}")
        summary.label(text=f"About {size_text(chosen.estimated_bytes(count, min(degree, self.sh_degree)))}")

    def execute(self, context: bpy.types.Context) -> set[str]:
        if export_parts.measure(context)[1] > MOST_BESIDE_A_RENDER:
            free_render_data(context.scene)
        try:
            return self._export(context)
        except UserError as error:
            return background.refuse(self, str(error))

    def _export(self, context: bpy.types.Context) -> set[str]:
        path, limit, degree = absolute(self.filepath), self.max_splats, self.sh_degree
        is_flipped, is_page = format_of(path) is FORMATS["SPZ"] and self.flip, format_of(path) is PAGE
        # A page and an animation are always upright, and never tell where on Earth the capture is.
        keeps_axes = not (is_page or self.animation)
        keep_origin = keeps_axes and self.keep_origin

        def prepared(job: Job, splats: SplatSource) -> SplatSource:
            if 0 < limit < len(splats):
                splats = reduced(gathered(splats), limit, observer=job)
            return mapped(splats, lambda piece: piece.with_sh_degree(min(piece.sh_degree, degree)))

        def write_frame(job: Job, file: Path, splats: SplatSource) -> int:
            return write_splats(file, prepared(job, splats), job.note, flip=is_flipped)

        if self.animation and not is_page:
            return export_frames(self, context, path, write_frame)
        is_original = keep_origin or (keeps_axes and self.original_coordinates)
        parts = export_parts.ExportParts.read(
            context, is_original, path.parent if path.parent.is_dir() else None
        )
        backdrop = colors.film_background(context.scene) or (0, 0, 0)
        shot = scene_presentation(context, backdrop) if is_page else None

        def present(splats: Splats) -> Presentation:
            return shot or replace(orbiting(splats), background=backdrop)

        def write(job: Job) -> str:
            splats = prepared(job, parts.merged(job.note))
            job.status(f"Writing {path.name}")
            job.raise_if_stopping()
            size = write_splats(
                path, splats, job.note, keep_origin=keep_origin, flip=is_flipped, present=present
            )
            return f"Exported {len(splats):,} splats to {path} ({size_text(size)})"

        return background.run(self, titles.EXPORT, write, lambda message, *_: message)

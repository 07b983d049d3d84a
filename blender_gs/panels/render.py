"""The Properties editor, under the splat engine."""

import bpy

from ..scene.settings import ENGINE_ID
from .widgets import section

REUSED_PANELS = {
    "DATA_PT_camera_dof",
    "DATA_PT_camera_dof_aperture",
    "EEVEE_WORLD_PT_surface",
    "VIEWLAYER_PT_layer_passes",
    "VIEWLAYER_PT_workbench_layer_passes_data",  # Combined and Depth
}


class UnderEngine:
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "render"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.engine == ENGINE_ID)


class QualityPanel(UnderEngine, bpy.types.Panel):
    bl_idname = "GS_PT_quality"
    bl_label = "Quality"

    def draw(self, context: bpy.types.Context) -> None:
        draw_quality(self.layout, context.scene)


class MotionBlurPanel(UnderEngine, bpy.types.Panel):
    bl_idname = "GS_PT_motion_blur"
    bl_label = "Motion Blur"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_header(self, context: bpy.types.Context) -> None:
        self.layout.prop(context.scene.render, "use_motion_blur", text="")

    def draw(self, context: bpy.types.Context) -> None:
        layout, render = self.layout, context.scene.render
        layout.use_property_split, layout.active = True, render.use_motion_blur
        layout.prop(render, "motion_blur_position", text="Position")
        layout.prop(render, "motion_blur_shutter")
        if body := section(layout, "film", "Shutter Curve"):
            body.template_curve_mapping(render, "motion_blur_shutter_curve")


class FilmPanel(UnderEngine, bpy.types.Panel):
    bl_idname = "GS_PT_film"
    bl_label = "Film"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene = self.layout, context.scene
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(scene.render, "film_transparent", text="Transparent")
        column = layout.column(heading="Lens Vignette")
        column.prop(scene.gs_film, "use_photo_vignette")
        column.prop(scene.gs_film, "use_vignette")


class PanoramaPanel(UnderEngine, bpy.types.Panel):
    """The angles that an equirectangular camera spans. Blender's own panel shows them only with Cycles."""

    bl_idname = "GS_PT_panorama"
    bl_label = "Panorama"
    bl_context = "data"
    bl_parent_id = "DATA_PT_lens"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(super().poll(context) and context.camera and context.camera.type == "PANO")

    def draw(self, context: bpy.types.Context) -> None:
        layout, camera = self.layout, context.camera
        layout.use_property_split = True
        layout.prop(camera, "panorama_type")
        if camera.panorama_type != "EQUIRECTANGULAR":
            layout.label(text="Splats need Equirectangular", icon="ERROR")
            return
        for angle in ("latitude", "longitude"):
            column = layout.column(align=True)
            column.prop(camera, f"{angle}_min", text=f"{angle.title()} Min")
            column.prop(camera, f"{angle}_max", text="Max")


def draw_quality(layout: bpy.types.UILayout, scene: bpy.types.Scene) -> None:
    settings = scene.gs_film
    layout.use_property_split, layout.use_property_decorate = True, False
    layout.prop(settings, "use_per_pixel_order")
    layout.prop(settings, "use_level_of_detail")
    column = layout.column(heading="Supersampling")
    column.prop(settings, "use_auto_supersampling")
    if not settings.use_auto_supersampling:
        column.prop(settings, "supersampling")
    layout.prop(settings, "samples")


def common_panels() -> list[type[bpy.types.Panel]]:
    """Blender's panels that suit any engine, such as Output, Color Management and a camera's Lens."""
    return [
        panel
        for panel in bpy.types.Panel.__subclasses__()
        if panel.__name__ in REUSED_PANELS
        or (
            "BLENDER_RENDER" in getattr(panel, "COMPAT_ENGINES", ())
            and "freestyle" not in panel.__name__.lower()
        )
    ]

"""What a scene stores of its shot."""

import bpy
from bpy.props import BoolProperty, IntProperty, PointerProperty, StringProperty

from .probe import follow

PARTS = (
    *("splat_scene", "collection", "casters", "sky_light", "probe"),
    *("panorama", "material", "world_nodes", "compositor_nodes"),
)
HIDDEN = {"HIDDEN"}


def _follow_subject(shot: "ShotSettings", _context: bpy.types.Context) -> None:
    if shot.probe:
        follow(shot.probe, shot.subject)


def _touch(shot: "ShotSettings", _context: bpy.types.Context) -> None:
    """The handler that keeps the shot in step runs only after a tagged change."""
    shot.id_data.update_tag()


class ShotSettings(bpy.types.PropertyGroup):
    subject: PointerProperty(
        name="Light At",
        description="The capture's light is taken at this object's place",
        type=bpy.types.Object,
        update=_follow_subject,
    )
    light_width: IntProperty(
        name="Panorama Width",
        description="Pixels around the panorama that gives light, reflections and refractions",
        default=2048,
        min=64,
        max=8192,
        options=set(),
    )
    use_sky: BoolProperty(
        name="Fill Sky",
        description="While the world is black or Blender's default, estimate the sky that the capture lacks",
        default=True,
        options=set(),
    )
    use_shadows: BoolProperty(
        name="Shadows",
        description="Let the meshes cast shadows on the splats",
        default=True,
        options=set(),
        update=_touch,
    )
    shadow_samples: IntProperty(
        name="Shadow Samples",
        description="Samples for the shadows. With 0 they get the scene's, or fewer if Cycles denoises",
        min=0,
        soft_max=256,
        options=set(),
        update=_touch,
    )
    use_soft_highlights: BoolProperty(
        name="Soft Highlights",
        description="Roll the meshes' highlights off where the Standard view transform would clip them",
        default=True,
        options=set(),
        update=_touch,
    )
    use_transparent: BoolProperty(
        name="Transparent",
        description="Leave the frame transparent where there are neither splats nor meshes",
        options=set(),
        update=_touch,
    )
    use_layers_file: BoolProperty(
        name="Write Layers",
        description="Also write splats, meshes, shadow and depth as a multilayer EXR beside each frame",
        options=set(),
        update=_touch,
    )
    show_proxy: BoolProperty(
        name="Show Proxy",
        description="Show the proxy in the viewport, to snap to it or edit it. Renders are the same",
        get=lambda shot: bool(shot.proxy and not shot.proxy.hide_get()),
        set=lambda shot, value: shot.proxy.hide_set(not value),
        options=set(),
    )

    splat_scene: PointerProperty(type=bpy.types.Scene, options=HIDDEN)
    collection: PointerProperty(type=bpy.types.Collection, options=HIDDEN)
    casters: PointerProperty(type=bpy.types.Collection, options=HIDDEN)
    sky_light: PointerProperty(type=bpy.types.Collection, options=HIDDEN)
    probe: PointerProperty(type=bpy.types.Object, options=HIDDEN)
    proxy: PointerProperty(type=bpy.types.Object, options=HIDDEN)
    panorama: PointerProperty(type=bpy.types.Image, options=HIDDEN)
    material: PointerProperty(type=bpy.types.Material, options=HIDDEN)
    world_nodes: PointerProperty(type=bpy.types.NodeTree, options=HIDDEN)
    compositor_nodes: PointerProperty(type=bpy.types.NodeTree, options=HIDDEN)

    is_set_up: BoolProperty(options=HIDDEN)
    lit_for: StringProperty(options=HIDDEN)  # a digest of what the panorama shows
    built_for: StringProperty(options=HIDDEN)  # and of what the compositor's nodes depend on
    # A bake's folder, relative to the .blend, and its frames.
    bake_folder: StringProperty(options=HIDDEN)
    bake_start: IntProperty(options=HIDDEN)
    bake_end: IntProperty(options=HIDDEN)
    bake_fits: BoolProperty(default=True, options=HIDDEN)  # as of the last save
    uses_bake: BoolProperty(options=HIDDEN)  # whether the nodes read it, as they do only in a saved file

    @property
    def is_intact(self) -> bool:
        """False once a part was deleted, and for a copy of the scene, whose parts are the original's."""
        return all(getattr(self, part) for part in PARTS) and self.splat_scene.background_set == self.id_data

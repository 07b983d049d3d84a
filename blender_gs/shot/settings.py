"""What a scene stores of its shot."""

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

from ..scene.modifiers import sky
from .probe import follow

PARTS = (
    *("splat_scene", "collection", "casters", "sky_light", "probe"),
    *("panorama", "material", "world_nodes", "compositor_nodes"),
)
# A shot of release 0.1.0 has none of these.
RELIGHTING_PARTS = ("lit_surfaces", "lit_material", "all_but_proxy", "all_but_lit")
HIDDEN = {"HIDDEN"}


def _follow_subject(shot: "ShotSettings", _context: bpy.types.Context) -> None:
    if shot.probe:
        follow(shot.probe, shot.subject)


def _touch(shot: "ShotSettings", _context: bpy.types.Context) -> None:
    """Tags the scene, since the handler that updates the shot runs only after a tagged change."""
    shot.id_data.update_tag()


def hide_trained_skies(shot: "ShotSettings", _context: bpy.types.Context | None = None) -> None:
    for obj in shot.id_data.objects:
        if obj.is_editable and sky.has_sky(obj):
            sky.set_hidden(obj, shot.use_world_as_sky)
    shot.id_data.update_tag()


class ObjectSettings(bpy.types.PropertyGroup):
    """What an object is to a shot."""

    kind: EnumProperty(
        name="Captured",
        description="Whether these splats are a place or an object. After a change, use Set Up Shot again",
        items=[
            ("AUTO", "Automatic", "An object, unless the camera or the subject is among the splats"),
            ("PLACE", "Place", "The surroundings: they light the meshes, and take their shadows"),
            ("OBJECT", "Object", "A thing among the meshes: it shows in their mirrors, and casts a shadow"),
        ],
        options=set(),
    )
    is_captured_light: BoolProperty(
        name="Already in the Photos",
        description="This stands for a light that shone on the capture, such as its sun. "
        "It lights the meshes and casts their shadows, but does not brighten the splats",
        options=set(),
        update=_touch,
    )


class ShotSettings(bpy.types.PropertyGroup):
    subject: PointerProperty(
        name="Light At",
        description="The meshes are lit by the capture as it looks from this object. Choose the main one",
        type=bpy.types.Object,
        update=_follow_subject,
    )
    light_width: IntProperty(
        name="Panorama Width",
        description="The width in pixels of the capture's panorama. More gives sharper reflections",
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
    use_lamps: BoolProperty(
        name="Lamps Light Splats",
        description="Let lamps and glowing meshes add their light to the splats",
        default=True,
        options=set(),
        update=_touch,
    )
    lamp_strength: FloatProperty(
        name="Lamp Strength",
        description="How much the lamps light the splats, against how much they light the meshes",
        default=1,
        min=0.001,
        soft_max=4,
        options=set(),
        update=_touch,
    )
    use_world_as_sky: BoolProperty(
        name="Replace Sky",
        description="Hide the captured sky. The scene's world shows in its place, and lights the splats",
        options=set(),
        update=hide_trained_skies,
    )
    floor_reflection: FloatProperty(
        name="Floor Reflection",
        description="The share of light that level surfaces of the capture mirror, so that meshes reflect "
        "in them. Varnish has about 0.05. It needs Cycles and Shadows",
        min=0,
        max=0.9,
        subtype="FACTOR",
        options=set(),
        update=_touch,
    )
    floor_roughness: FloatProperty(
        name="Floor Roughness",
        description="How blurred the floor's reflections are",
        default=0.1,
        min=0,
        max=1,
        subtype="FACTOR",
        options=set(),
        update=_touch,
    )
    shadow_samples: IntProperty(
        name="Shadow Samples",
        description="Samples for shadows and lamps on the splats. Raise it against noise; 0 is automatic",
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
        description="Show the rough mesh that catches shadows, to snap to or edit. Renders are the same",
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
    lit_surfaces: PointerProperty(type=bpy.types.Collection, options=HIDDEN)
    lit_material: PointerProperty(type=bpy.types.Material, options=HIDDEN)
    # The receivers of added lamps, and those of lamps that are already in the photos.
    all_but_proxy: PointerProperty(type=bpy.types.Collection, options=HIDDEN)
    all_but_lit: PointerProperty(type=bpy.types.Collection, options=HIDDEN)

    # As Set Up Shot found them. See lamp_nodes.Lamps.
    brightness: FloatProperty(default=1, options=HIDDEN)
    reach: FloatProperty(options=HIDDEN)
    sky_distance: FloatProperty(options=HIDDEN)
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
        present = {bool(getattr(self, part)) for part in RELIGHTING_PARTS}
        has_parts = all(getattr(self, part) for part in PARTS) and len(present) == 1
        return has_parts and self.splat_scene.background_set == self.id_data

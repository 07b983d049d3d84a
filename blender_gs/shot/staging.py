"""A digest of all that the splats' layers depend on, by which a bake is known to be out of date."""

from collections.abc import Iterator

import bpy

from ..scene.appearance.colors import plain_shader
from .fingerprint import Fingerprints, digest
from .probe import SOLID_TYPES
from .shadows import mesh_layer
from .splat_scene import COPIED, film_names
from .tags import source_of

SEEN_TYPES = {*SOLID_TYPES, "POINTCLOUD"}


def staging_digest(scene: bpy.types.Scene) -> str:
    """The same at every frame, and whatever happens to names, lamps, shading, samples and the proxy."""
    shot, layer, prints = scene.gs_shot, mesh_layer(scene), Fingerprints()
    for obj in layer.objects:
        if obj.mode == "EDIT":
            obj.update_from_editmode()
    cuts = sorted((each.frame, prints.of(each.camera)) for each in scene.timeline_markers if each.camera)
    objects = {
        (prints.of(obj), home.holdout, home.indirect_only, *_displacements(obj, prints))
        for home in _rendered(layer.layer_collection)
        for obj in home.collection.objects
        if (obj.type in SEEN_TYPES or obj.instance_collection) and obj != shot.proxy
        if obj.animation_data or not obj.hide_render
    }
    settings = (
        (scene.render, (*COPIED, "motion_blur_shutter_curve", "use_simplify")),
        (scene.gs_film, film_names(scene)),
        (shot, ("probe", "light_width", "use_sky", "use_transparent")),
        (layer, ("use_motion_blur",)),
        *_background(scene.world),
    )
    view = cuts or (scene.camera and prints.of(scene.camera))
    return digest((view, sorted(objects), [prints.of_settings(*each) for each in settings]))


def _rendered(home: bpy.types.LayerCollection) -> Iterator[bpy.types.LayerCollection]:
    if not home.collection.hide_render:
        if not home.exclude:
            yield home
        for child in home.children:
            yield from _rendered(child)


def _displacements(obj: bpy.types.Object, prints: Fingerprints) -> list[str]:
    materials = filter(None, (slot.material for slot in obj.material_slots))
    return [prints.of(each.node_tree) for each in materials if each.displacement_method != "BUMP"]


def _background(world: bpy.types.World | None) -> list[tuple[bpy.types.bpy_struct, tuple[str, ...]]]:
    """One colour is blended into the splats. Any other world is added by the compositor."""
    if not (world and (shader := plain_shader(world))):
        return []
    sockets = (shader.inputs[name] for name in ("Color", "Strength"))
    return [(world, ("color",)), *((source_of(each) or each, ("default_value",)) for each in sockets)]

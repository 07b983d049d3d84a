"""Setting a shot up, keeping it in step with its scene, and taking it away again.

A shot renders Cycles' or EEVEE's meshes among the splats. Its parts are a panorama of the capture that lights
the meshes, a rough proxy mesh that catches their shadows, a hidden scene that draws the splats, and
compositor nodes that put them together. The user's settings that it changes are restored when it is removed.
"""

from typing import Any, NamedTuple

import bpy
import numpy as np

from ..compositing.lighting import Probe
from ..compositing.proxy import Proxy
from ..compositing.relighting import CapturedLight
from ..film.light import Pixels
from ..meshing.mesh import Mesh
from ..raster.pipeline import BLACK
from ..scene.appearance.colors import has_default_colors, world_color
from ..scene.settings import ENGINE_ID, FORMAT_KEY, check_format, stamp_format
from ..scene.splats.splat_objects import has_splats
from ..scene.splats.visibility import hide_from_rays
from ..scene.temporary_settings import assign, is_borrowed, restore, set_temporarily
from . import (
    compositor,
    compositor_trees,
    lamps,
    light,
    lit_surfaces,
    proxy_object,
    proxy_renewal,
    relit_copies,
    shadows,
    stand_ins,
)
from .compositor_group import new_shot_group
from .probe import SOLID_TYPES, choose_subject
from .settings import PARTS, RELIGHTING_PARTS
from .splat_scene import allow_render, new_splat_scene
from .tags import TAG, tagged_nodes

# Faint surfaces, such as a pane mixed with Transparent, would otherwise have no depth.
ALPHA_THRESHOLD = 0.01
LIGHT_THRESHOLD = 1e-4  # At its default, EEVEE fades a lamp out while its light on the splats still shows.
STARTUP_LAMP_LOCATION = (4.0762, 1.0055, 5.9039)


class CapturedObject(NamedTuple):
    session_uid: int
    mesh: Mesh | None
    light: CapturedLight
    checksum: str  # of its splats


class Survey(NamedTuple):
    """All that Set Up Shot computes from the splats, as seen from the light probe."""

    probe: Probe
    panorama: Pixels
    light_digest: str
    proxy: Proxy
    proxy_record: dict[str, Any]
    light: CapturedLight
    sky_distance: float
    objects: list[CapturedObject]


def set_up(
    scene: bpy.types.Scene, survey: Survey, subject: bpy.types.Object | None, splats: bpy.types.Object | None
) -> None:
    """Sets the shot up.

    If the scene has one already, this renews its light, and its proxy unless that was edited.
    """
    shot = scene.gs_shot
    check_format(scene)
    if not (shot.is_intact and shot.lit_surfaces):
        _discard_parts(scene)
        _make_parts(scene)
    if not shot.is_set_up:
        shot.use_transparent = scene.render.film_transparent
        if scene.render.engine == ENGINE_ID:
            set_temporarily(scene, "render.engine", "CYCLES")
        if has_default_colors(scene):
            set_temporarily(scene, "view_settings.view_transform", "Standard")
            set_temporarily(scene, "render.dither_intensity", 0)

    shot.subject = subject
    if not subject:
        shot.probe.location, shot.probe.empty_display_size = survey.probe
        # Tells `keep_in_step` to follow the first object that is added.
        shot.probe.constraints.new("COPY_LOCATION")
    shadows.aim_sky_light(shot.sky_light.objects[0], survey.panorama)
    light.fill_panorama(shot, survey.panorama, survey.light_digest)
    lit_surfaces.clear(shot)
    stand_ins.clear(scene)
    proxy_object.place(scene, survey.proxy, splats)
    if not proxy_object.is_edited(shot.proxy):
        shot.proxy.data[proxy_renewal.KEY] = survey.proxy_record
    _add_surfaces(scene, survey)
    stamp_format(scene)
    shot.is_set_up = True
    keep_in_step(scene)


def _add_surfaces(scene: bpy.types.Scene, survey: Survey) -> None:
    shot, has_place = scene.gs_shot, len(scene.gs_shot.proxy.data.polygons) > 0
    shot.brightness = (survey if has_place or not survey.objects else survey.objects[0]).light.brightness
    shot.reach, shot.sky_distance = survey.proxy.reach * has_place, survey.sky_distance
    lit_surfaces.add_copy(shot, shot.proxy, survey.light)
    if has_place:
        lit_surfaces.add_surroundings(shot, survey.proxy.ceiling, survey.probe.place, survey.light)
    by_uid = {obj.session_uid: obj for obj in scene.objects}
    for uid, mesh, captured_light, checksum in survey.objects:
        if uid in by_uid:  # unless the user has deleted it meanwhile
            stand_ins.add(scene, by_uid[uid], captured_light, stand_ins.new_data(mesh, checksum))


def keep_in_step(scene: bpy.types.Scene) -> None:
    shot = scene.gs_shot
    if not (shot.is_set_up and scene.is_editable and scene.gs_shot.is_intact):
        return
    for path in ("render.film_transparent", "render.use_compositing", "render.use_lock_interface"):
        set_temporarily(scene, path, True)
    set_temporarily(scene, "render.use_single_layer", False)  # or Blender composites the last render's splats
    allow_render(scene)
    compositor.follow_layers(scene)
    layer = shadows.mesh_layer(scene)
    assign(shot.splat_scene.view_layers[0], "name", layer.name)  # see ShotEngine._read_meshes
    set_temporarily(layer, "use_pass_z", True)
    if _is_default(layer, "pass_alpha_threshold"):
        set_temporarily(layer, "pass_alpha_threshold", ALPHA_THRESHOLD)
    if scene.render.engine == "BLENDER_EEVEE" and _is_default(scene.eevee, "light_threshold"):
        set_temporarily(scene, "eevee.light_threshold", LIGHT_THRESHOLD)
    relit_copies.follow_engine(scene)
    for obj in scene.objects:
        if has_splats(obj):
            hide_from_rays(obj)
        elif obj.type == "LIGHT" and is_borrowed(obj, "hide_render") and not _is_startup_lamp(obj):
            _show_lamp_again(obj, scene)  # the user has edited the start-up lamp, and so wants it
        elif shot.use_shadows and _is_rival_catcher(obj, shot.proxy):
            set_temporarily(obj, "hide_render", True)  # another shadow catcher would take the proxy's shadows
    lacks_subject = shot.probe.constraints and not (shot.subject and shot.subject.users_collection)
    if lacks_subject and (subject := choose_subject(layer, shot.proxy, None)):
        shot.subject = subject
    if orphans := [
        obj for obj in stand_ins.stand_ins(shot) if not (obj.parent and obj.parent.users_collection)
    ]:
        stand_ins.remove(orphans)
    if shot.lit_surfaces:
        lamps.add_tint(scene)
        lamps.link_lights(scene)
    light.light_world(scene)
    shadows.arrange_layers(scene)
    compositor.splice(scene)
    shadows.resync_layers(scene)


def remove(scene: bpy.types.Scene) -> str:
    """Removes the shot, and returns a sentence on what was kept, if anything."""
    shot, world = scene.gs_shot, scene.world
    shot.is_set_up = False
    if shot.use_world_as_sky:
        shot.use_world_as_sky = False
    if not _is_copy(scene):
        lit_surfaces.clear(shot)  # or the proxy would seem to be in use
    kept = "" if _is_copy(scene) else f"{proxy_object.remove(scene)} {relit_copies.hand_over(scene)}".strip()
    for obj in scene.objects:
        _show_lamp_again(obj, scene)
    _discard_parts(scene)
    others = [each for each in bpy.data.scenes if each.gs_shot.is_set_up]
    still_hidden = {obj for each in others for obj in each.objects}
    for owner in (
        scene,
        *scene.view_layers,
        *(obj for obj in bpy.data.objects if obj not in still_hidden),
    ):
        restore(owner)
    compositor_trees.restore_trees(scene)
    if world and world.pop(TAG, False):
        is_recoloured = world_color(world) != (world_color(scene.world) if scene.world else BLACK)
        if len(world.node_tree.nodes) <= 2 and not is_recoloured:
            bpy.data.worlds.remove(world)
        elif not world.users:  # the user has built on it since
            scene.world = world
    scene.property_unset("gs_shot")
    scene.pop(FORMAT_KEY, None)
    lamps.remove_tint(scene)
    return kept


def hide_startup_lamp(scene: bpy.types.Scene) -> bool:
    """Hides the start-up file's lamp, which would add unwanted light to the capture's.

    Returns whether there was one.
    """
    layer = shadows.mesh_layer(scene)
    found = [obj for obj in layer.objects if _is_startup_lamp(obj)]
    found = [obj for obj in found if not (obj.hide_render or is_borrowed(obj, "hide_render"))]
    for lamp in found:
        set_temporarily(lamp, "hide_render", True)
        lamp.hide_set(True, view_layer=layer)
    return bool(found)


def _is_default(owner: bpy.types.bpy_struct, name: str) -> bool:
    return bool(getattr(owner, name) == owner.bl_rna.properties[name].default)


def _is_startup_lamp(obj: bpy.types.Object) -> bool:
    if obj.type != "LIGHT" or obj.parent or obj.constraints or obj.animation_data or obj.data.animation_data:
        return False
    lamp = obj.data
    is_plain = (lamp.type, lamp.energy, lamp.exposure, lamp.color[:]) == ("POINT", 1000, 0, (1, 1, 1))
    return bool(is_plain and np.allclose(obj.location, STARTUP_LAMP_LOCATION, atol=1e-3))


def _show_lamp_again(obj: bpy.types.Object, scene: bpy.types.Scene) -> None:
    if obj.type == "LIGHT" and is_borrowed(obj, "hide_render"):
        restore(obj)
        if obj.name in (layer := shadows.mesh_layer(scene)).objects:
            obj.hide_set(False, view_layer=layer)


def _is_copy(scene: bpy.types.Scene) -> bool:
    hidden = scene.gs_shot.splat_scene
    return bool(hidden and hidden.background_set not in (scene, None))


def _is_rival_catcher(obj: bpy.types.Object, proxy: bpy.types.Object | None) -> bool:
    """Tells whether the object is another shadow catcher.

    Lamps have that flag too, and do not count. Nor does one that was hidden already, so that the user can
    enable it again.
    """
    return bool(
        obj.is_shadow_catcher
        and obj.type in SOLID_TYPES
        and obj != proxy
        and not is_borrowed(obj, "hide_render")
    )


def _make_parts(scene: bpy.types.Scene) -> None:
    shot = scene.gs_shot
    shot.splat_scene = new_splat_scene(scene)
    names = "Splat Shot", "Splat Shadow Casters", "Splat Sky Light", "Splat Lit Surfaces"
    collections = [bpy.data.collections.new(name) for name in names]
    shot.collection, shot.casters, shot.sky_light, shot.lit_surfaces = collections
    shot.all_but_proxy = lamps.new_receivers("All but the Splat Proxy", shot.collection)
    shot.all_but_lit = lamps.new_receivers("All but the Splat Lit Surfaces", shot.lit_surfaces)
    shot.lit_material = lit_surfaces.new_material()
    for collection in collections:
        scene.collection.children.link(collection)
    shot.probe = bpy.data.objects.new("Splat Light Probe", None)
    shot.probe.empty_display_type, shot.probe.empty_display_size = "SPHERE", 0.05
    shot.probe.lock_rotation = shot.probe.lock_scale = True, True, True
    shot.collection.objects.link(shot.probe)
    shot.sky_light.objects.link(bpy.data.objects.new("Splat Sky", bpy.data.lights.new("Splat Sky", "SUN")))
    shot.sky_light.objects[0][TAG] = True
    shot.panorama = light.new_panorama()
    shot.material = light.new_proxy_material(shot.panorama, shot.probe)
    shot.world_nodes, shot.compositor_nodes = light.new_world_nodes(shot.panorama), new_shot_group()


def _discard_parts(scene: bpy.types.Scene) -> None:
    """Deletes the shot's parts, or what is left of a broken shot's.

    A copied scene only unlinks its original's.
    """
    shot = scene.gs_shot
    is_copy = _is_copy(scene)
    if (
        shot.proxy
        and shot.proxy.users_collection
        and not is_copy
        and shot.proxy.name not in scene.collection.objects
    ):
        scene.collection.objects.link(shot.proxy)  # until there is a new collection for it
    if is_copy:
        shot.proxy = None
        scene.world = scene.world and scene.world.copy()
    for tree in compositor_trees.trees(scene):
        if tagged_nodes(tree):
            own = tree.copy() if is_copy else tree
            compositor_trees.replace(scene, tree, own)
            compositor.unsplice(own)
    compositor.follow_layers(scene, is_wanted=False)
    for world in bpy.data.worlds:
        group = tagged_nodes(world.node_tree).get(light.GROUP)
        if group and (world == scene.world or (not is_copy and group.node_tree == shot.world_nodes)):
            light.unlight_world(world)
    for layer in shadows.shadow_layers(scene).values():
        scene.view_layers.remove(layer)
    for layer in scene.view_layers:
        layer.pop(light.REFLECTS_SHADE, None)

    if not is_copy:
        lit_surfaces.clear(shot)
        stand_ins.clear(scene)
    suns = list(shot.sky_light.objects) if shot.sky_light else []
    parts = {
        *(getattr(shot, part) for part in (*PARTS, *RELIGHTING_PARTS)),
        *suns,
        *(sun.data for sun in suns),
    }
    if shot.collection and not is_copy:
        for obj in set(shot.collection.objects) - parts - set(scene.collection.objects):
            scene.collection.objects.link(obj)
        for child in set(shot.collection.children) - set(scene.collection.children):
            scene.collection.children.link(child)
    for collection in parts & set(scene.collection.children):
        scene.collection.children.unlink(collection)
    if not is_copy:
        bpy.data.batch_remove(parts - {None})
    for name in (*PARTS, *RELIGHTING_PARTS, "bake_folder", "uses_bake", "built_for", "lit_for"):
        shot.property_unset(name)

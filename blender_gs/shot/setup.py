"""Setting a shot up, keeping it in step with its scene, and taking it away again."""

from typing import NamedTuple

import bpy

from ..compositing.lighting import Probe
from ..compositing.surface_nets import Surface
from ..film.light import Pixels
from ..raster.pipeline import BLACK
from ..scene.appearance.colors import has_default_colors, world_color
from ..scene.settings import ENGINE_ID, FORMAT_KEY, check_format, stamp_format
from ..scene.splats.splat_objects import has_splats
from ..scene.splats.visibility import hide_from_rays
from ..scene.temporary_settings import KEY as TEMPORARY
from ..scene.temporary_settings import assign, restore, set_temporarily
from . import compositor, compositor_trees, light, shadows
from .compositor_group import new_shot_group
from .probe import SOLID_TYPES, choose_subject
from .settings import PARTS
from .splat_scene import allow_render, new_splat_scene
from .tags import TAG, tagged_nodes

# Faint surfaces, such as a pane mixed with Transparent, would otherwise have no depth.
ALPHA_THRESHOLD = 0.01


class Survey(NamedTuple):
    """What the splats gave, from one place."""

    probe: Probe
    panorama: Pixels
    light_digest: str
    surface: Surface


def set_up(
    scene: bpy.types.Scene, survey: Survey, subject: bpy.types.Object | None, splats: bpy.types.Object | None
) -> None:
    """In a scene that has a shot, this renews its light and its proxy's mesh."""
    shot = scene.gs_shot
    check_format(scene)
    if not scene.gs_shot.is_intact:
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
        shot.probe.constraints.new("COPY_LOCATION")  # for the first object to come
    shadows.aim_sky_light(shot.sky_light.objects[0], survey.panorama)
    light.fill_panorama(shot, survey.panorama, survey.light_digest)
    _place_proxy(scene, survey.surface, splats)
    stamp_format(scene)
    shot.is_set_up = True
    keep_in_step(scene)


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
    if layer.pass_alpha_threshold == layer.bl_rna.properties["pass_alpha_threshold"].default:
        set_temporarily(layer, "pass_alpha_threshold", ALPHA_THRESHOLD)
    for obj in scene.objects:
        if has_splats(obj):
            hide_from_rays(obj)
        elif shot.use_shadows and _is_rival_catcher(obj, shot.proxy):
            set_temporarily(obj, "hide_render", True)  # it would keep the meshes' shadows from the proxy
    lacks_subject = shot.probe.constraints and not (shot.subject and shot.subject.users_collection)
    if lacks_subject and (subject := choose_subject(layer, shot.proxy, None)):
        shot.subject = subject
    light.light_world(scene)
    shadows.arrange_layers(scene)
    compositor.splice(scene)


def remove(scene: bpy.types.Scene) -> None:
    shot, world = scene.gs_shot, scene.world
    shot.is_set_up = False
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


def _is_rival_catcher(obj: bpy.types.Object, proxy: bpy.types.Object | None) -> bool:
    """Every lamp has that flag. One that the user has enabled again stays so."""
    return bool(obj.is_shadow_catcher and obj.type in SOLID_TYPES and obj != proxy and TEMPORARY not in obj)


def _make_parts(scene: bpy.types.Scene) -> None:
    shot = scene.gs_shot
    shot.splat_scene = new_splat_scene(scene)
    shot.collection, shot.casters, shot.sky_light = collections = [
        bpy.data.collections.new(name) for name in ("Splat Shot", "Splat Shadow Casters", "Splat Sky Light")
    ]
    for collection in collections:
        scene.collection.children.link(collection)
    shot.probe = bpy.data.objects.new("Splat Light Probe", None)
    shot.probe.empty_display_type, shot.probe.empty_display_size = "SPHERE", 0.05
    shot.probe.lock_rotation = shot.probe.lock_scale = True, True, True
    shot.collection.objects.link(shot.probe)
    shot.sky_light.objects.link(bpy.data.objects.new("Splat Sky", bpy.data.lights.new("Splat Sky", "SUN")))
    shot.panorama = light.new_panorama()
    shot.material = light.new_proxy_material(shot.panorama, shot.probe)
    shot.world_nodes, shot.compositor_nodes = light.new_world_nodes(shot.panorama), new_shot_group()


def _place_proxy(scene: bpy.types.Scene, surface: Surface, splats: bpy.types.Object | None) -> None:
    shot = scene.gs_shot
    mesh = shadows.proxy_mesh(surface, shot.material)
    if shot.proxy:
        old, shot.proxy.data = shot.proxy.data, mesh
        if not old.users:
            bpy.data.meshes.remove(old)
    else:
        shot.proxy = shadows.new_proxy(mesh)
    proxy = shot.proxy
    if not proxy.users_collection:
        shot.collection.objects.link(proxy)
        proxy.hide_set(True, view_layer=shadows.mesh_layer(scene))  # it would cover the splats
    proxy.parent = splats
    proxy.matrix_basis = type(proxy.matrix_basis)()
    if splats:
        proxy.matrix_parent_inverse = splats.matrix_world.inverted_safe()


def _discard_parts(scene: bpy.types.Scene) -> None:
    """Also what is left of a broken shot. A copied scene only lets go of its original's."""
    shot = scene.gs_shot
    is_copy = shot.splat_scene and shot.splat_scene.background_set not in (scene, None)
    if is_copy:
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

    suns = list(shot.sky_light.objects) if shot.sky_light else []
    parts = {*(getattr(shot, part) for part in PARTS), *suns, *(sun.data for sun in suns)}
    if shot.proxy:
        parts |= {shot.proxy, shot.proxy.data}
    if shot.collection and not is_copy:
        for obj in set(shot.collection.objects) - parts - set(scene.collection.objects):
            scene.collection.objects.link(obj)
        for child in set(shot.collection.children) - set(scene.collection.children):
            scene.collection.children.link(child)
    for collection in parts & set(scene.collection.children):
        scene.collection.children.unlink(collection)
    if not is_copy:
        bpy.data.batch_remove(parts - {None})
    for name in (*PARTS, "proxy", "bake_folder", "uses_bake", "built_for", "lit_for"):
        shot.property_unset(name)

"""The view layers in which the proxy catches the meshes' shadows, and its copy takes the lamps' light.

In the user's layer the camera sees neither: the proxy is rough, and would hide meshes that the splats do not.
"""

import math

import bpy
import numpy as np
from mathutils import Vector

from ..compositing.lighting import main_light
from ..film.light import Pixels
from ..scene.temporary_settings import assign
from .compositor_trees import main_tree, pictures_taken
from .lamps import LAMPS, TINT, WHITE, has_added_light
from .light import (
    BRIGHTNESS,
    GLOSS,
    HIDES_WORLD,
    MESHES_CAST,
    REFLECTS_SHADE,
    ROUGHNESS,
    SHOWS_PROXY,
    SUN_SHARE,
)
from .tags import TAG

SHADOWED, UNSHADOWED = "Splat Shadows", "Splat Unshadowed"
# Cycles has a pass for it. In EEVEE the shadow is the ratio of two renders.
ENGINE_LAYERS = {"CYCLES": (SHADOWED,), "BLENDER_EEVEE": (SHADOWED, UNSHADOWED)}
SKY_ANGLE = math.radians(90)
# A shadow has no texture for the denoiser to keep, so it gets this share of the samples, within these bounds.
SAMPLE_SHARE, SAMPLE_RANGE = 1 / 4, (4, 32)


def aim_sky_light(sun: bpy.types.Object, panorama: Pixels) -> None:
    toward, irradiance = main_light(panorama)
    sun.rotation_euler = Vector(toward).to_track_quat("Z", "Y").to_euler()
    sun.data.energy, sun.data.angle = SUN_SHARE * irradiance / max(toward[2], 0.2), SKY_ANGLE
    sun.data.use_shadow_jitter = True


def mesh_layer(scene: bpy.types.Scene) -> bpy.types.ViewLayer:
    """Returns the user's view layer: the first that is rendered, preferring those that
    the compositor takes.
    """
    layers = [layer for layer in scene.view_layers if TAG not in layer] or scene.view_layers
    taken = {node.layer for node in pictures_taken(scene, main_tree(scene))}
    return max(layers, key=lambda layer: (layer.use, layer.name in taken))


def shadow_layers(scene: bpy.types.Scene) -> dict[str, bpy.types.ViewLayer]:
    return {layer[TAG]: layer for layer in scene.view_layers if TAG in layer}


def arrange_layers(scene: bpy.types.Scene) -> None:
    """Updates the shot's view layers to suit the engine and the user's collections.

    It writes only what must change.
    """
    shot, is_cycles = scene.gs_shot, scene.render.engine == "CYCLES"
    homes = set(shot.proxy.users_collection if shot.proxy else ())
    # In any other collection of the scene, the layers could not tell it from the meshes.
    for home in homes & {scene.collection, *scene.collection.children_recursive} - {shot.collection}:
        if shot.proxy.name not in shot.collection.objects:
            shot.collection.objects.link(shot.proxy)
        home.objects.unlink(shot.proxy)
    has_proxy = homes and len(shot.proxy.data.polygons)
    wanted = ENGINE_LAYERS.get(scene.render.engine, ()) if shot.use_shadows and has_proxy else ()
    has_shadows = bool(wanted)
    if scene.render.engine in ENGINE_LAYERS and has_added_light(scene):
        wanted = (*wanted, LAMPS)
    for role, layer in shadow_layers(scene).items():
        if role not in wanted:
            scene.view_layers.remove(layer)
    for role in wanted:
        if role not in shadow_layers(scene):
            scene.view_layers.new(role)[TAG] = role

    # Objects that lie directly in the scene can be hidden from one layer's camera only through a collection.
    loose, casters = set(scene.collection.objects), shot.casters.objects
    for obj in loose.symmetric_difference(casters):
        (casters.link if obj in loose else casters.unlink)(obj)

    theirs = mesh_layer(scene).layer_collection
    for layer in scene.view_layers:
        is_ours, is_for_lamps = TAG in layer, layer.get(TAG) == LAMPS
        for child in layer.layer_collection.children:
            if child.collection == shot.collection:
                assign(child, "indirect_only", not is_ours)
                if is_for_lamps:
                    assign(child, "exclude", True)
            elif child.collection == shot.lit_surfaces:
                assign(child, "exclude", not is_for_lamps)
            elif child.collection == shot.casters:
                assign(child, "exclude", not is_ours)
                assign(child, "indirect_only", True)
            elif child.collection == shot.sky_light:
                assign(child, "exclude", is_cycles or is_for_lamps or not is_ours)
            elif is_ours:
                _cast_only(child, theirs.children[child.name])
        if is_ours:
            _configure(layer, shot, is_cycles)
            assign(layer, "samples", shot.shadow_samples or _automatic_samples(scene))
        else:
            _tell_shaders(layer, REFLECTS_SHADE, has_shadows)


def resync_layers(scene: bpy.types.Scene) -> None:
    """Brings the view layers up to date after collections have changed, or a render that starts then would
    crash.
    """
    for layer in scene.view_layers:
        _ = layer.objects.active  # Blender catches up when it is asked for this.


def _automatic_samples(scene: bpy.types.Scene) -> int:
    """Returns the samples for the shot's own layers, where zero means the scene's."""
    if not denoises_shadows(scene):
        return 0
    samples = mesh_layer(scene).samples or scene.cycles.samples
    return int(min(samples, np.clip(SAMPLE_SHARE * samples, *SAMPLE_RANGE)))


def denoises_shadows(scene: bpy.types.Scene) -> bool:
    return bool(scene.render.engine == "CYCLES" and scene.cycles.use_denoising)


def _cast_only(ours: bpy.types.LayerCollection, theirs: bpy.types.LayerCollection) -> None:
    assign(ours, "exclude", theirs.exclude)
    assign(ours, "indirect_only", True)
    for pair in zip(ours.children, theirs.children, strict=True):
        _cast_only(*pair)


def _configure(layer: bpy.types.ViewLayer, shot: bpy.types.PropertyGroup, is_cycles: bool) -> None:
    role = layer[TAG]
    assign(layer, "use", True)
    assign(layer, "use_pass_z", role != UNSHADOWED)
    override = shot.lit_material if role == LAMPS else shot.material
    assign(layer, "material_override", None if is_cycles else override)
    if is_cycles:
        assign(layer.cycles, "use_pass_shadow_catcher", role == SHADOWED)
        # Cycles would also denoise the layer's picture and its guides. The compositor does the one pass.
        assign(layer.cycles, "use_denoising", False)
    _tell_shaders(layer, SHOWS_PROXY, not is_cycles and role != LAMPS)
    _tell_shaders(layer, MESHES_CAST, role == SHADOWED)
    _tell_shaders(layer, HIDES_WORLD, (-1 if shot.use_world_as_sky else 1) * (role == LAMPS))
    _tell_shaders(layer, BRIGHTNESS, shot.brightness)
    _tell_shaders(layer, GLOSS, shot.floor_reflection)
    _tell_shaders(layer, ROUGHNESS, shot.floor_roughness)
    # The shadows are a ratio within the captured light, whatever its tint. The lamps' layer has none of it.
    if TINT not in layer:
        layer[TINT] = (0.0, 0.0, 0.0) if role == LAMPS else WHITE


def _tell_shaders(layer: bpy.types.ViewLayer, name: str, value: float) -> None:
    if layer.get(name) != value:
        layer[name] = float(value)

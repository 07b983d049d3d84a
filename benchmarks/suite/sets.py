"""Scenes built in Blender, and the paths of a hand-held camera through them. Lengths are in metres."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

type Triple = Sequence[float]

PHOTOS = 64
# Light does not bounce, so that a few samples leave no noise. Each surface glows by this much instead.
AMBIENT = 0.3
UNMATCHED = "unmatched"  # objects of this name get no sparse points


@dataclass(frozen=True)
class Shot:
    eye: Triple
    target: Triple
    stops: float = 0.0  # of exposure


def _paint(color: Triple, contrast: float = 0.0, scale: float = 8.0, gloss: float = 0.0) -> Any:
    """A colour that noise of this many cycles a metre varies by `contrast`."""
    material: Any = bpy.data.materials.new("paint")
    nodes, link = material.node_tree.nodes, material.node_tree.links.new
    noise, ramp = nodes.new("ShaderNodeTexNoise"), nodes.new("ShaderNodeValToRGB")
    noise.inputs["Scale"].default_value = scale
    noise.inputs["Detail"].default_value = 3
    noise.inputs["Roughness"].default_value = 0.7
    link(nodes.new("ShaderNodeNewGeometry").outputs["Position"], noise.inputs["Vector"])
    link(noise.outputs[0], ramp.inputs[0])
    for stop, side in zip(ramp.color_ramp.elements, (-1, 1), strict=True):
        stop.position, stop.color = 0.5 + 0.15 * side, (*np.multiply(color, 1 + side * contrast), 1)
    surface = nodes["Principled BSDF"].inputs
    link(ramp.outputs[0], surface["Base Color"])
    link(ramp.outputs[0], surface["Emission Color"])
    surface["Emission Strength"].default_value = AMBIENT
    surface["Specular IOR Level"].default_value, surface["Roughness"].default_value = gloss, 0.35
    material.cycles.emission_sampling = "NONE"
    return material


def _add(primitive: Callable[..., Any], centre: Triple, size: Triple, paint: Any, name: str = "") -> None:
    primitive(location=centre)
    thing: Any = bpy.context.object
    thing.scale, thing.name = np.divide(size, 2), name or thing.name
    thing.data.materials.append(paint)


def _box(centre: Triple, size: Triple, paint: Any, name: str = "") -> None:
    _add(bpy.ops.mesh.primitive_cube_add, centre, size, paint, name)


def _ball(centre: Triple, size: Triple, paint: Any) -> None:
    _add(bpy.ops.mesh.primitive_uv_sphere_add, centre, size, paint)
    bpy.ops.object.shade_smooth()


def _table(x: float, y: float, height: float) -> None:
    wood = _paint((0.35, 0.18, 0.08), 0.4, 9, gloss=0.5)
    _box((x, y, height), (1.0, 0.7, 0.05), wood)
    for across, along in np.ndindex(2, 2):
        _box((x + 0.9 * (across - 0.5), y + 0.6 * (along - 0.5), height / 2), (0.05, 0.05, height), wood)
    _ball((x - 0.2, y, height + 0.17), (0.22, 0.22, 0.32), _paint((0.1, 0.3, 0.55), 0.6, 20, gloss=0.5))
    _box((x + 0.2, y + 0.1, height + 0.06), (0.3, 0.2, 0.08), _paint((0.7, 0.5, 0.1), 0.6, 25))


def _light(kind: str, energy: float, **placement: Triple) -> None:
    bpy.ops.object.light_add(type=kind, radius=0, **placement)  # type: ignore[arg-type]
    light: Any = bpy.context.object
    light.data.energy, light.data.shadow_soft_size = energy, 0


def room() -> list[Shot]:
    """Plain walls, floor and ceiling, with furniture. The exposure swings by 0.8 stops each way."""
    random, white = np.random.default_rng(0), _paint((0.85, 0.85, 0.82))
    _box((0, 0, -0.05), (6, 5, 0.1), _paint((0.42, 0.38, 0.33), 0.03, 3, gloss=0.2))
    _box((0, 0, 2.75), (6, 5, 0.1), _paint((0.75, 0.75, 0.73), 0.01))
    for side in (-1, 1):
        _box((3.05 * side, 0, 1.35), (0.1, 5, 2.7), _paint((0.62, 0.6, 0.52), 0.015, 4))
        _box((0, 2.55 * side, 1.35), (6, 0.1, 2.7), _paint((0.5, 0.57, 0.6), 0.015, 4))
        _box((2.99 * side, 0, 0.05), (0.03, 5, 0.1), white)
        _box((0, 2.49 * side, 0.05), (6, 0.03, 0.1), white)
    for x, y, z in ((-1.2, 2.48, 1.6), (0.3, 2.48, 1.7), (1.5, -2.48, 1.5), (-0.4, -2.48, 1.4)):
        _box((x, y, z), (0.7, 0.04, 0.55), _paint((0.05, 0.04, 0.03)))
        _box((x, y, z), (0.6, 0.06, 0.45), _paint(random.uniform(0.15, 0.55, 3).tolist(), 0.9, 7))
    _box((-2.98, -0.9, 1.03), (0.06, 0.9, 2.06), _paint((0.4, 0.25, 0.12), 0.3, 5))
    for y, z in np.ndindex(2, 2):
        _box((-2.98, 0.7 + 0.5 * y, 1.25 + 0.55 * z), (0.05, 0.44, 0.49), _paint((1.3, 1.5, 1.7), 0.35, 3))
    cloth = _paint((0.4, 0.1, 0.08), 0.35, 14)
    _box((-0.5, 2.0, 0.22), (2.0, 0.85, 0.44), cloth)
    _box((-0.5, 2.35, 0.5), (2.0, 0.2, 0.8), cloth)
    _ball((-1.1, 2.1, 0.6), (0.5, 0.25, 0.4), _paint((0.6, 0.55, 0.2), 0.5, 18))
    _box((0, 0, 0.005), (1.9, 1.4, 0.02), _paint((0.2, 0.25, 0.35), 0.8, 9))
    _table(0, 0, 0.5)
    for shelf in range(4):
        _box((2.85, 0.3, 0.3 + 0.45 * shelf), (0.3, 1.5, 0.04), white)
        for y in np.arange(-0.35, 1, 0.11):
            height, cover = random.uniform(0.18, 0.34), _paint(random.uniform(0.03, 0.6, 3).tolist(), 0.3, 30)
            _box((2.87, y, 0.32 + 0.45 * shelf + height / 2), (0.2, 0.09, height), cover)
    _ball((2.3, -1.9, 0.75), (0.7, 0.7, 0.9), _paint((0.1, 0.3, 0.08), 0.9, 16))
    _box((2.3, -1.9, 0.18), (0.35, 0.35, 0.36), _paint((0.5, 0.22, 0.1), 0.2))
    _light("POINT", 110, location=(0.5, -0.4, 2.0))
    shots = []
    for turn in np.linspace(0, 4 * np.pi, PHOTOS, endpoint=False) * 0.985:
        around = np.array([np.cos(turn), np.sin(turn)])
        eye = (*(around * (1.8, 1.4) * (1 + 0.1 * np.sin(2.5 * turn))), 1.45 + 0.2 * np.sin(turn / 2))
        target = (*(-0.8 * around + random.normal(0, 0.15, 2)), 0.85 + 0.35 * np.sin(3.5 * turn))
        shots.append(Shot(eye, target, 0.8 * np.sin(1.5 * turn)))
    return shots


def terrace() -> list[Shot]:
    """A floor and a thin railing, both without sparse points, before a town, hills and a sky with clouds."""
    random, iron = np.random.default_rng(1), _paint((0.04, 0.045, 0.05), 0.2, gloss=0.4)
    _box((0, -1, -0.1), (10, 6, 0.2), _paint((0.45, 0.36, 0.28), 0.35, 5), UNMATCHED)
    for x in np.arange(-4.8, 4.9, 0.24):
        _box((x, 1.2, 0.55), (0.02, 0.02, 1.1), iron, UNMATCHED)
    for z, thickness in ((0.12, 0.025), (0.9, 0.02), (1.1, 0.04)):
        _box((0, 1.2, z), (9.8, thickness, thickness), iron, UNMATCHED)
    _box((0, 0, -12.5), (3000, 3000, 1), _paint((0.16, 0.22, 0.1), 0.7, 0.15))
    for _ in range(110):
        bearing, distance = random.uniform(-1.5, 1.5), 25 * 14 ** random.random()
        size = (*random.uniform(5, 9 + distance / 14, 2), random.uniform(4, 7 + distance / 7))
        walls = _paint((random.uniform(0.25, 0.6) * random.uniform(0.75, 1, 3)).tolist(), 0.5, 30 / distance)
        _box((distance * np.sin(bearing), distance * np.cos(bearing), size[2] / 2 - 12), size, walls)
    for bearing in np.linspace(-1.6, 1.6, 9):
        size = (600, 600, random.uniform(90, 220))
        _ball(
            (1200 * np.sin(bearing), 1200 * np.cos(bearing), -12), size, _paint((0.2, 0.27, 0.33), 0.2, 0.02)
        )
    _light("SUN", 2.5, rotation=(0.8, 0.3, -0.5))
    _sky()
    shots = []
    for phase in np.linspace(0, 2 * np.pi, PHOTOS, endpoint=False):
        eye = np.array([1.6 * np.sin(phase), -0.15 + 0.25 * np.sin(3 * phase), 1.25 + 0.25 * np.cos(phase)])
        bearing, slope = 0.45 * np.sin(2 * phase + 1), -0.12 + 0.12 * np.sin(5 * phase)
        shots.append(
            Shot(eye.tolist(), (eye + 3 * np.array([np.sin(bearing), np.cos(bearing), slope])).tolist())
        )
    return shots


def _sky() -> None:
    scene: Any = bpy.context.scene
    scene.world = bpy.data.worlds.new("sky")
    nodes, link = scene.world.node_tree.nodes, scene.world.node_tree.links.new
    kinds = ("TexCoord", "SeparateXYZ", "ValToRGB", "TexNoise", "ValToRGB", "MixRGB")
    direction, height, blue, noise, clouds, mix = (nodes.new(f"ShaderNode{kind}") for kind in kinds)
    horizon, zenith = blue.color_ramp.elements
    horizon.color, zenith.color, zenith.position = (0.6, 0.72, 0.85, 1), (0.15, 0.32, 0.75, 1), 0.6
    clouds.color_ramp.elements[0].position, clouds.color_ramp.elements[1].position = 0.55, 0.75
    noise.inputs["Scale"].default_value, noise.inputs["Detail"].default_value = 3.5, 4
    mix.inputs[2].default_value = (0.9, 0.9, 0.9, 1)
    link(direction.outputs["Generated"], height.inputs[0])
    link(direction.outputs["Generated"], noise.inputs["Vector"])
    link(height.outputs["Z"], blue.inputs[0])
    link(noise.outputs[0], clouds.inputs[0])
    link(clouds.outputs[0], mix.inputs[0])
    link(blue.outputs[0], mix.inputs[1])
    link(mix.outputs[0], nodes["Background"].inputs[0])
    scene.world.cycles_visibility.diffuse = scene.world.cycles_visibility.glossy = False


def _without_glow_or_gloss() -> None:
    for material in bpy.data.materials:
        tree: Any = material.node_tree
        surface = tree.nodes["Principled BSDF"].inputs
        surface["Emission Strength"].default_value = surface["Specular IOR Level"].default_value = 0
        for stop in next(node for node in tree.nodes if node.type == "VALTORGB").color_ramp.elements:
            stop.color = np.minimum(stop.color, 0.9)


def matt_room() -> list[Shot]:
    """The room, lit only by its lamp and the bounces of that, in half as many photos of one exposure."""
    shots = [Shot(shot.eye, shot.target) for shot in room()[::2]]
    _without_glow_or_gloss()
    return shots


def yard() -> list[Shot]:
    """Matt things between low walls, under an even sky and a weak sun. No photo looks up."""
    _box((0, 0, -0.05), (9, 9, 0.1), _paint((0.3, 0.27, 0.22), 0.4, 5))
    for side in (-1, 1):
        _box((4 * side, 0, 0.9), (0.2, 8, 1.8), _paint((0.45, 0.25, 0.18), 0.4, 4))
        _box((0, 4 * side, 0.9), (8, 0.2, 1.8), _paint((0.55, 0.52, 0.45), 0.3, 4))
    _table(0, 0, 0.5)
    _box((-0.4, 1.2, 0.3), (0.6, 0.5, 0.6), _paint((0.65, 0.65, 0.6), 0.2))
    _ball((-0.9, -0.9, 0.3), (0.6, 0.6, 0.6), _paint((0.1, 0.3, 0.08), 0.8, 12))
    _without_glow_or_gloss()
    _light("SUN", 0.8, rotation=(0.7, 0.3, -0.5))
    scene: Any = bpy.context.scene
    scene.world = bpy.data.worlds.new("sky")
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0.45, 0.5, 0.6, 1)
    turns = np.linspace(0, 2 * np.pi, PHOTOS // 2, endpoint=False)
    return [
        Shot((2.8 * np.cos(at), 2.8 * np.sin(at), 1.6 + 0.3 * np.sin(5 * at)), (0, 0, 0.3)) for at in turns
    ]


SETS = {"room": room, "terrace": terrace, "matt_room": matt_room, "yard": yard}

"""The user's own set-up, the layers' file, and machines without the add-on."""

import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest

from blender_gs.shot import handlers
from tests.blender import shots
from tests.blender.film import move_steadily, set_world
from tests.blender.helpers import read_png, render
from tests.blender.shots import shot  # noqa: F401

# ruff: noqa: F811
STOCK = """
import sys, bpy
for path, last in zip(sys.argv[1::2], sys.argv[2::2]):
    bpy.ops.wm.open_mainfile(filepath=path)
    if "moved" in path:
        bpy.data.objects["Sphere"].delta_location.x = 0.5
    bpy.ops.render.render(animation=True, frame_end=int(last))
"""
DATA = ("objects", "meshes", "lights", "collections", "scenes", "worlds", "materials", "node_groups")


@pytest.fixture
def shot_scene(shot):
    shots.add_splats(shots.sheet(2, 0, 4, shots.patchy))
    shots.add_ball((0, 0, 0.3), 0.7, "BsdfDiffuse")
    shot.gs_shot.use_shadows = True
    return shot


def writes_nothing(scene):
    path = Path(f"{scene.render.filepath}.png")
    path.unlink(missing_ok=True)
    bpy.ops.render.render(write_still=True)
    return not path.exists()


def inversion(source):
    tree = bpy.data.node_groups.new("Grade", "CompositorNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Image", in_out=way, socket_type="NodeSocketColor")
    layers, invert, end = map(tree.nodes.new, (source, "CompositorNodeInvert", "NodeGroupOutput"))
    tree.links.new(layers.outputs["Image"], invert.inputs["Color"])
    tree.links.new(invert.outputs[0], end.inputs[0])
    return tree


def add_inversion(scene):
    scene.compositing_node_group, scene.render.compositor_device = inversion("CompositorNodeRLayers"), "CPU"


def settings_of(owner):
    plain = (
        each for each in owner.bl_rna.properties if each.type in {"BOOLEAN", "INT", "FLOAT", "ENUM", "STRING"}
    )
    return {each.identifier: str(getattr(owner, each.identifier)) for each in plain if not each.is_readonly}


def state_of(scene):
    trees = [tree for tree in (scene.compositing_node_group, scene.world and scene.world.node_tree) if tree]
    owners = (scene.render, scene.view_settings, *scene.view_layers, *scene.objects)
    return (
        {name: getattr(bpy.data, name).keys() for name in DATA},
        [image.name for image in bpy.data.images if image.type != "RENDER_RESULT"],
        [sorted((repr(link.from_socket), repr(link.to_socket)) for link in tree.links) for tree in trees],
        [tree.nodes.keys() for tree in trees],
        [settings_of(owner) for owner in owners],
        [list(owner.keys()) for owner in (*scene.view_layers, *scene.objects)],
    )


@pytest.mark.parametrize("has_own", [False, True])
def test_removal_puts_everything_back(shot_scene, has_own):
    if has_own:
        add_inversion(shot_scene)
        set_world(shot_scene, (0.2, 0.1, 0))
    else:
        shot_scene.render.engine = "GAUSSIAN_SPLAT"
    bpy.context.view_layer.update()
    before, frame = state_of(shot_scene), render(shot_scene)
    bpy.ops.gs.setup_shot()
    once = state_of(shot_scene)[0]
    bpy.ops.gs.setup_shot()
    assert [len(names) for names in state_of(shot_scene)[0].values()] == [
        len(names) for names in once.values()
    ]
    assert np.abs(render(shot_scene) - frame).mean() > 0.005
    bpy.ops.gs.remove_shot()
    assert state_of(shot_scene) == before
    assert np.array_equal(render(shot_scene), frame)


@pytest.mark.parametrize("added_later", [False, True])
def test_the_users_nodes_get_the_whole_frame_and_the_layers_make_it(shot_scene, added_later):
    steps = [lambda: add_inversion(shot_scene), bpy.ops.gs.setup_shot]
    shot_scene.render.use_motion_blur = shot_scene.cycles.use_denoising = added_later
    for step in reversed(steps) if added_later else steps:
        step()
    layers = shots.render_layers(shot_scene)
    final, splats, shadow, meshes = (
        layers[name][..., :3] for name in ("final", "splats", "shadow", "meshes")
    )
    assert shadow.min() < 0.8
    assert min(splats.max(), meshes.max()) > 0.2
    assert np.abs(splats * shadow + meshes - final).max() < 1e-5
    assert np.abs(1 - final - layers["Composite.Combined"][..., :3]).max() < 1e-5


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="Older versions have one compositor tree")
@pytest.mark.parametrize("takes_render", [False, True])
def test_every_effect_of_a_stack_gets_the_whole_frame(shot_scene, takes_render):
    shot_scene.gs_shot.use_shadows, shot_scene.render.compositor_device = False, "CPU"
    first, second = (shot_scene.compositor_effects.new(name) for name in "ab")
    first.node_group = inversion("CompositorNodeRLayers" if takes_render else "NodeGroupInput")
    second.node_group = inversion("NodeGroupInput")
    bpy.ops.gs.setup_shot()
    for first.enable_for_render, second.enable_for_render in ((1, 1), (0, 1), (1, 0), (0, 0), (1, 1)):
        shot_scene.compositor_effects.active = first if second.enable_for_render else second
        layers = shots.render_layers(shot_scene)
        final = layers["final"][..., :3]
        wanted = final if first.enable_for_render == second.enable_for_render else 1 - final
        assert np.abs(layers["Composite.Combined"][..., :3] - wanted).max() < 1e-5
        assert 0.05 < layers["meshes"][..., 3].mean() < 0.5
    bpy.ops.gs.remove_shot()
    assert [len(each.node_group.nodes) for each in shot_scene.compositor_effects] == [3, 3]


def test_the_engine_and_the_collections_may_change_afterwards(shot_scene):
    shot_scene.render.engine = "BLENDER_EEVEE"
    bpy.ops.gs.setup_shot()
    shot_scene.render.engine, shot_scene.view_layers[0].name = "CYCLES", "Мой слой. 1"
    shot_scene.name = "Сцена 1/2"
    assert shots.render_layers(shot_scene)["shadow"].min() < 0.8
    props = bpy.data.collections.new("Props")
    shot_scene.collection.children.link(props)
    props.objects.link(bpy.context.object)
    shot_scene.collection.objects.unlink(bpy.context.object)
    props.objects.link(shot_scene.gs_shot.proxy)
    assert shots.render_layers(shot_scene)["shadow"].min() < 0.8
    shot_scene.view_layers[0].layer_collection.children["Props"].exclude = True
    layers = shots.render_layers(shot_scene)
    assert layers["shadow"].min() > 0.99
    assert layers["meshes"].max() == 0


def test_what_cannot_be_right_is_refused(shot):
    with pytest.raises(RuntimeError, match="no visible splats"):
        bpy.ops.gs.setup_shot()
    shots.add_splats(shots.sheet(2, 0, 4, 0.5))
    bpy.ops.gs.setup_shot()
    with pytest.raises(RuntimeError, match="Save the"):
        bpy.ops.gs.bake_splat_layers()
    frame, copy = render(shot), shot.copy()
    with bpy.context.temp_override(scene=copy, view_layer=copy.view_layers[0]):
        assert writes_nothing(copy)
        assert "is a copy" in " ".join(handlers.failures)
        bpy.ops.gs.setup_shot()
        assert np.array_equal(render(copy), frame)
        bpy.ops.gs.remove_shot()
    assert np.array_equal(render(shot), frame)
    shot.view_layers[0].use = False
    assert writes_nothing(shot)
    assert "No view layer" in " ".join(handlers.failures)
    shot.view_layers[0].use = True
    shot.render.use_multiview, shot.frame_end = True, 1
    bpy.ops.wm.save_as_mainfile(filepath=f"{shot.render.filepath}.blend")
    with pytest.raises(RuntimeError, match="stereo"):
        bpy.ops.gs.bake_splat_layers()
    assert (shot.gs_shot.bake_folder, len(bpy.data.scenes)) == ("", 3)


def test_a_stock_blender_renders_a_bake_and_nothing_plausible_otherwise(shot_scene, tmp_path):
    move_steadily(bpy.context.object, "location", (-1, 0, 0.3), (1, 0, 0.3))
    bpy.ops.gs.setup_shot()
    shot_scene.frame_start, shot_scene.frame_end, shot_scene.render.filepath = 2, 3, "//frames/"
    for name in ("live", "baked"):
        (tmp_path / name).mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "live" / "shot.blend"), relative_remap=False)
    bpy.ops.render.render(animation=True)
    wanted = [read_png(tmp_path / "live" / "frames" / f"000{frame}.png") for frame in (2, 3)]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "baked" / "shot #1.blend"), relative_remap=False)
    bpy.ops.gs.bake_splat_layers()
    for shot_scene.gs_shot.use_shadows in (False, True):  # which builds the nodes again
        bpy.context.view_layer.update()
    bpy.ops.wm.save_mainfile()
    farm = shutil.move(tmp_path / "baked", tmp_path / "farm ферма")
    shutil.rmtree(tmp_path / "live" / "frames")

    jobs = [farm / "shot #1.blend", "4", tmp_path / "live" / "shot.blend", "2"]
    for name in ("front", "light"):
        next(shutil.copytree(farm, tmp_path / name).rglob(f"{name}_0002.exr")).unlink()
        jobs += tmp_path / name / "shot #1.blend", "2"
    jobs += shutil.copytree(farm, tmp_path / "moved") / "shot #1.blend", "2"
    subprocess.run([sys.executable, "-c", STOCK, *jobs], check=True, cwd=tmp_path)
    for name, frame in zip(("0002.png", "0003.png"), wanted, strict=True):
        assert np.abs(read_png(farm / "frames" / name) - frame).max() < 2.5 / 255
    for folder, frame in ((farm, 4), *((tmp_path / name, 2) for name in ("front", "light", "moved"))):
        assert (read_png(folder / "frames" / f"000{frame}.png") == (1, 0, 1, 1)).all()
    assert not list((tmp_path / "live").rglob("*.png"))

    bpy.ops.wm.open_mainfile(filepath=str(jobs[0]))
    bpy.ops.render.render()
    assert not bpy.context.scene.gs_shot.uses_bake
    (farm / bpy.context.scene.gs_shot.bake_folder[2:] / "front_0003.exr").unlink()
    bpy.ops.render.render(animation=True)
    assert np.abs(read_png(farm / "frames" / "0003.png") - wanted[1]).max() < 2.5 / 255

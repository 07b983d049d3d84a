"""A scene's compositor: one node tree in Blender 5.2, and from 5.3 a stack of effects that each have one."""

from typing import Any

import bpy

from ..scene.modifiers.node_graph import new_group
from ..scene.temporary_settings import set_temporarily
from .tags import TAG

HAS_STACK = "compositor_effects" in bpy.types.Scene.bl_rna.properties
TREE = "node_group" if HAS_STACK else "compositing_node_group"
ORIGINAL = "gs_original"  # on a tree that stands in for a linked or shared one


def trees(scene: bpy.types.Scene) -> list[bpy.types.NodeTree]:
    return [getattr(holder, TREE) for holder in _holders(scene)]


def main_tree(scene: bpy.types.Scene) -> bpy.types.NodeTree | None:
    """Returns the compositor tree that takes the rendered picture, or else the first that is rendered."""
    rendered = [getattr(each, TREE) for each in _holders(scene) if not HAS_STACK or each.enable_for_render]
    takers = [tree for tree in rendered if pictures_taken(scene, tree)]
    return takers[-1] if takers else next(iter(rendered), None)


def pictures_taken(scene: bpy.types.Scene, tree: bpy.types.NodeTree | None) -> list[bpy.types.Node]:
    """The user's Render Layers nodes whose picture goes somewhere."""
    return [node for node in users_renders(scene, tree) if node.outputs["Image"].is_linked]


def users_renders(scene: bpy.types.Scene, tree: bpy.types.NodeTree | None) -> list[bpy.types.Node]:
    nodes = tree.nodes if tree else ()
    return [node for node in nodes if node.type == "R_LAYERS" and TAG not in node and node.scene == scene]


def own_main_tree(scene: bpy.types.Scene, may_share: bool) -> bpy.types.NodeTree:
    """Returns the main tree, after making or copying it if need be so that no other scene shares it."""
    tree = main_tree(scene)
    if tree is None:
        own = new_group("Compositor", "CompositorNodeTree", {}, {"Image": "Color"})
        add(scene, own)
        set_temporarily(
            scene, "render.compositor_device", "CPU"
        )  # a farm's machine may have no graphics at all
    elif tree.is_editable and (may_share or all(tree not in trees(each) for each in _others(scene))):
        return tree
    else:
        own = tree.copy()
        own[ORIGINAL] = tree
        replace(scene, tree, own)
    own[TAG] = True
    return own


def restore_trees(scene: bpy.types.Scene) -> None:
    """Removes the trees that the shot made or copied, except those to which the user has added nodes."""
    for tree in trees(scene):
        if tree.is_editable and tree.pop(TAG, False):
            original = tree.pop(ORIGINAL, None)
            if len(tree.nodes) <= 2:
                replace(scene, tree, original)
                bpy.data.node_groups.remove(tree)


def add(scene: bpy.types.Scene, tree: bpy.types.NodeTree) -> None:
    setattr(scene.compositor_effects.new(tree.name) if HAS_STACK else scene, TREE, tree)


def replace(scene: bpy.types.Scene, old: bpy.types.NodeTree, new: bpy.types.NodeTree | None) -> None:
    holder = next(each for each in _holders(scene) if getattr(each, TREE) == old)
    if HAS_STACK and new is None:
        scene.compositor_effects.remove(holder)
    else:
        setattr(holder, TREE, new)


def _holders(scene: bpy.types.Scene) -> list[Any]:
    return [each for each in (scene.compositor_effects if HAS_STACK else [scene]) if getattr(each, TREE)]


def _others(scene: bpy.types.Scene) -> list[bpy.types.Scene]:
    return [each for each in bpy.data.scenes if each != scene]

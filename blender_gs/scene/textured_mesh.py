"""A textured mesh as Blender data."""

import bpy
import numpy as np

from ..meshing.mesh import Mesh


def new_mesh_data(name: str, mesh: Mesh) -> bpy.types.Mesh:
    """Makes a mesh with its UVs, and a matt material whose image is packed into the .blend."""
    data = bpy.data.meshes.new(name)
    data.from_pydata(mesh.vertices, (), mesh.faces.tolist(), shade_flat=False)
    data.uv_layers.new().uv.foreach_set("vector", mesh.uvs.ravel())
    data.validate()  # Decimation can leave two faces on the same three vertices.

    height, width = mesh.texture.shape[:2]
    pixels = np.ones((height, width, 4), np.float32)
    pixels[..., :3] = mesh.texture[::-1] / np.float32(255)
    image = bpy.data.images.new(name, width, height)
    image.pixels.foreach_set(pixels.ravel())
    image.pack()

    material = bpy.data.materials.new(name)
    tree = material.node_tree
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    # The photos' highlights are in the texture already.
    shader.inputs["Roughness"].default_value, shader.inputs["Specular IOR Level"].default_value = 1, 0
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.location = image, (shader.location.x - 320, shader.location.y)
    tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
    tree.nodes.active = texture
    data.materials.append(material)
    return data

"""The arithmetic of compositing meshes with splats: layers, lighting and a proxy surface.

Needs no Blender.
"""

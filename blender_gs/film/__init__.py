"""Finished frames: supersampling, depth of field and motion blur on top of the rasterizer.

Needs no Blender.
"""

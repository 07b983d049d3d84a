"""Splats as Blender point clouds: their attributes, their objects and their selection."""

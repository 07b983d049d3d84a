"""Meshes from splats: their rendered depth is fused into a surface, which is then decimated and textured."""

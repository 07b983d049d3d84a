"""Choosing, ranking and placing splats. Needs numpy and the rasterizer alone."""

"""Blender's own tools move only a splat's centre. These modules turn and scale its shape to match."""

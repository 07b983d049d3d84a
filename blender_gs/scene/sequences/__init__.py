"""A splat object that shows another file of a numbered sequence on each frame."""

"""Level of detail: far splats are drawn merged, so that a frame costs about what its pixels do."""

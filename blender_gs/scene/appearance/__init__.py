"""The scene and viewport settings that decide how splats look."""

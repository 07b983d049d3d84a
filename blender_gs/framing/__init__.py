"""Finding the subject of some splats, and camera moves that show it. Needs numpy alone."""

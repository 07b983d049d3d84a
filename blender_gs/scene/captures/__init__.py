"""A capture in a scene: its objects, its settings and the files that it refers to."""

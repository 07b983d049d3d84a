"""Training from a scene: its settings, its run folders and the objects that it makes."""

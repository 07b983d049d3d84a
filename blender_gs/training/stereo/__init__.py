"""The scene's surfaces, from the photos and their poses."""

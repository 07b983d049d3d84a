"""What is measured from the photos and their poses before the first training step."""

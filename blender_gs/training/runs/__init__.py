"""A training in its folder: taking that, saving into it, and going on after a fault."""

"""The add-on's Geometry Nodes modifiers."""

"""The splats' share of a shot with meshes in it: layers, light and a proxy surface, with numpy alone."""

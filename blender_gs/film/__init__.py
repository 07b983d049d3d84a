"""Finished frames from the rasterizer's: small sizes, lenses and shutters, with numpy alone."""

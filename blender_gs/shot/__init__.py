"""A shot: Cycles' or EEVEE's meshes among the splats, with the capture's light and their shadows."""

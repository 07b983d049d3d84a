"""A shot: the Blender data that puts Cycles' or EEVEE's meshes among the splats."""

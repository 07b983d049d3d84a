"""Training a capture in blocks, where the splats that it needs do not fit in memory together."""

"""The constants that the add-on needs as it registers, and so without numpy."""

MAX_SH_DEGREE = 3
ARRAYS = ("positions", "log_scales", "rotations", "opacity_logits", "sh")  # the per-splat fields of `Splats`
DEFAULT_NEAR = 0.2
DEFAULT_FLOATER_STRENGTH = 0.5
MAX_SUPERSAMPLING = 16
SOG_META = "meta.json"

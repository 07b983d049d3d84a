"""Numbers that Python and the kernels share. The build writes each of them into job.h."""

# Splats are stored in blocks, as [block][word][splat], so that a warp or a vector loads one word of
# neighbouring splats at once. Adam's moments have the same shape.
BLOCK_SPLATS = 32

# Where each of a splat's float32 values starts, in 32-bit words. In Adam's moments such a word holds two
# bfloat16: the first moment in its low half, and the second in its high half.
POSITION_WORD = 0
LOG_SCALE_WORD = 3
ROTATION_WORD = 6
OPACITY_WORD = 10
SH_DC_WORD = 11
# From here on a word holds two float16 (in the moments, two bfloat16). The very first half is special: the
# parameters keep the number of the splat's last Adam step there, and the moments keep the one second moment
# that all higher SH share. Then come the 45 higher SH values, coefficient by coefficient.
SH_REST_WORD = 14
SPLAT_WORDS = 37
# Gradients that are written out are all float32: the 14 words above, then the 45 values.
CENTRE_GRADIENT_WORD = 59  # then the gradient by the centre's x and y on the screen, in pixels
GRADIENT_WORDS = 61

# The statistics for densification, which are float32 and stored in blocks too.
GRADIENT_SUM_WORD = 0  # length of the screen-position gradient in normalised device units, summed over views
VIEW_COUNT_WORD = 1
MAX_RADIUS_WORD = 2  # three sigma, in pixels
# Only a step with `detailed` set adds to these:
ABSOLUTE_GRADIENT_SUM_WORD = 3  # as the gradient above, but pixels cannot cancel (AbsGS, Ye et al. 2024)
SENSITIVITY_SUM_WORD = 4  # (dL/d ln alpha)^2 over pixels and views, as if the loss were a sum and not a mean
STATISTIC_WORDS = 5

# In a level-of-detail tree, the lowest byte of a splat's first log scale holds the level at which it appears,
# and that of its second the level at which its parent takes its place. Level n has cells of
# 2^(n - UNIT_LEVEL).
UNIT_LEVEL = 128
FADES_PER_LEVEL = 4  # One fades into the other over a quarter of a level.

# Splats are sorted into bins. A 32-bit mask then says which of a bin's 8x4 tiles a splat reaches.
TILE_SIZE = 8
BIN_WIDTH = 64
BIN_HEIGHT = 32

LOSS_UNIT_BITS = 40  # after the point, in a loss that is summed as an integer

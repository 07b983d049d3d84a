"""The numbers that shape a splat on the screen, as kernels/projection.h has them."""

DILATION = 0.3  # px², which drawing adds to a splat's variances
LEAST_ALPHA = 1 / 255  # Where a splat is fainter, it is not drawn.

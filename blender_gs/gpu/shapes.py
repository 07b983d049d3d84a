"""Numbers that the launcher and the shaders share. The build writes them into shapes.h."""

CALL_BYTES = 512  # of a dispatch's arguments; a multiple of the 256 at which a binding may start
ELEMENT_GROUP = 64
GROUP_THREADS = 128  # of the kernels over splats, bins and pixels
GROUPS_IN_BIN = 16  # each blends two tiles
COUNTER_WORDS = 16  # from one bin's counter to the next, since atomics on one cache line wait for each other
SORT_THREADS = 256
SORT_CHUNK = 1024  # pairs
MERGED_RUNS = 4
# A patch of the loss. With the window's margin it is 64 pixels wide, and its maps fill 14 KB.
LOSS_WIDTH = 54
LOSS_HEIGHT = 14

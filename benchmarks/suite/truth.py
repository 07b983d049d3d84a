"""Where a rendered capture keeps what no real one has. Training never reads any of it."""

TRUE_DEPTH = "true_depth"  # a .npy file for each test photo, which is infinite for the sky
DEPTH_STRIDE = 3  # it has every third pixel of every third row
OFF_PATH = "off_path"  # a capture of its own, from above, below and nearer

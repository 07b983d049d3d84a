// All the rasterizer's kernels. dispatches.py has their order.
#include "blend.slang"
#include "blend_backward.slang"
#include "blend_deep.slang"
#include "loss.slang"
#include "pairs.slang"
#include "pixel_passes.slang"
#include "sort.slang"
#include "splats.slang"

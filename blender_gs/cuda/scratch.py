"""What the launcher and the kernels tell each other. The build writes this into scratch.h."""

from ctypes import Structure, c_uint32, c_uint64

# The distance between counters, in 32-bit words. Atomics on one cache line would wait for each other.
COUNTER_STRIDE = 32
# Tasks are spread over this many lists, so that the blocks of splats do not all contend for one counter. Each
# list's counter has a count of visible splats in the next word, and the bins' counters follow.
TASK_LISTS = 32
PIXEL_THREADS = 256
ELEMENT_THREADS = 128
SEGMENT_THREADS = 256
SPARE_ENTRIES = 256  # after the last, since blending reads its lists without looking for their end


# As in kernels/job.py. The build reads this file on its own, so it imports nothing of ours.
def _pointer(target: str) -> type[c_uint64]:
    return type("Pointer", (c_uint64,), {"target": target})


class Scratch(Structure):
    """The buffers that carry a frame from kernel to kernel."""

    _fields_ = (
        # For each slot, which is a splat's index among all the instances of a frame:
        ("depth_keys", _pointer("uint32_t")),  # HIDDEN where the splat is not drawn
        ("boxes", _pointer("uint2")),  # first bin and size in bins, each as x | y << 16
        ("records", _pointer("uint4")),  # two a slot
        ("sums", _pointer("float")),  # eight of the PixelSums a slot: one memory sector
        ("tail_sums", _pointer("float")),  # the ninth; in a detailed step, then the three DetailSums
        # [task][list]: a block's first slot, and the first of its pairs to emit.
        ("tasks", _pointer("uint2")),
        # For each (splat, bin) pair, grouped by bin. An entry is a tile mask and a slot. "Loose" means
        # unsorted.
        ("loose_keys", _pointer("uint32_t")),
        ("loose_entries", _pointer("uint2")),
        ("guesses", _pointer("uint32_t")),  # of the bins too long to sort in shared memory
        ("entries", _pointer("uint2")),  # front to back
        # For each bin:
        ("counters", _pointer("uint32_t")),  # its pairs, then where its next pair goes, and so its end
        ("bin_starts", _pointer("uint32_t")),  # and the end of the last
        ("bin_order", _pointer("uint32_t")),  # longest list first
        ("reliefs", _pointer("float4")),  # each splat's depth plane, in a frame with depth
        ("occlusion", _pointer("uint2")),  # for each pixel of each segment of a long bin
    )


class Shapes(Structure):
    """How a build of the kernels wants to be launched: the numbers of tuning.cuh."""

    _fields_ = (
        ("project_threads", c_uint32),
        ("update_threads", c_uint32),
        ("task_pairs", c_uint32),
        ("emit_threads", c_uint32),
        ("place_threads", c_uint32),
        ("sort_threads", c_uint32),
        ("blend_warps", c_uint32),
        ("backward_warps", c_uint32),
        ("loss_threads", c_uint32),
        ("loss_width", c_uint32),
        ("loss_height", c_uint32),
    )

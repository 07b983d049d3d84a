"""How much of a training fits the memory that is free.

An allocation is no test of that: Windows lets a graphics card spill into main memory and crawl, and Linux
grants main memory and later kills the process.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from ..kernels.constants import BLOCK_SPLATS
from ..raster.backends import Backend

# Parameters, moments and statistics take 316 bytes, and the running average 240. The rest is scratch memory
# for the kernels and for growth.
BYTES_PER_SPLAT = 1200
HELD_PER_SPLAT = 450  # of those bytes, which stay allocated between one growth and the next
BYTES_PER_STEREO_PIXEL = 24  # of each photo with a depth map, while the maps are joined
# The backward pass sums each splat's gradients in this many bytes, in the largest array that a GPU must bind.
SUM_BYTES = 48
FRAME_BYTES = 2**28  # for drawing and scoring, however few the splats are
MOST_PHOTO_BYTES = 2**30  # on the device
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The cgroup files for the limit, the use, and the cache that could be freed. The key is the controller's
# name, which is empty in cgroup v2.
GROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def room_for_splats(backend: Backend, held: int = 0) -> int:
    """Returns how many splats fit in all, given that `held` are in training already."""
    free = free_bytes(backend) + held * HELD_PER_SPLAT
    in_one_array = backend.largest_array // (SUM_BYTES * BLOCK_SPLATS) * BLOCK_SPLATS
    return max(1, min((free - min(FRAME_BYTES, free // 2)) // BYTES_PER_SPLAT, in_one_array))


def room_for_photos(backend: Backend) -> int:
    """Returns the bytes that photos may take on the device."""
    return min(MOST_PHOTO_BYTES, free_bytes(backend) // 4)


def room_for_stereo(backend: Backend) -> int:
    """Returns how many pixels stereo may work on, in all its photos together."""
    # The largest array takes a byte for each pixel. A quarter is spare, as each map's size is rounded up.
    return min(free_bytes(backend) // BYTES_PER_STEREO_PIXEL, backend.largest_array * 3 // 4)


def free_bytes(backend: Backend) -> int:
    on_device = backend.free_bytes()
    return free_main_memory() if on_device is None else on_device


def free_main_memory() -> int:
    free: int = max(0, min([psutil.virtual_memory().available, *_left_in_groups(), *_left_to_process()]))
    # Rounded down to three binary digits, so that even a run that is short of memory can usually be repeated
    # exactly.
    unit = 1 << max(0, free.bit_length() - 3)
    return free // unit * unit


def _left_in_groups() -> Iterator[int]:
    """Yields the bytes left under the limit of each cgroup that this process is in, as in a container or a
    render farm's job.
    """
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller not in GROUP_FILES:
            continue
        limit, use, caches = GROUP_FILES[controller]
        for group in (PurePosixPath(own), *PurePosixPath(own).parents):
            folder = GROUPS / controller / group.relative_to("/")
            with suppress(OSError, ValueError):  # it is hidden from a container, or has no limit
                left = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield left + sum(int(counts.get(name, 0)) for name in caches)


def _left_to_process() -> Iterator[int]:
    """Yields the bytes left under `ulimit -v` and `ulimit -d`."""
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken

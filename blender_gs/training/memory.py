"""How much of a training fits the memory that is free."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

# Parameters, moments and statistics take 316; their average 240; the rest is the kernels' and a growth's.
BYTES_PER_SPLAT = 1200
MOST_PHOTO_BYTES = 2**30  # on the device
CONTAINER = Path("/sys/fs/cgroup")


def room_for_splats(torch_device: str) -> int:
    return max(1, _free_bytes(torch_device) // BYTES_PER_SPLAT)


def room_for_photos(torch_device: str) -> int:
    """In bytes."""
    return min(MOST_PHOTO_BYTES, _free_bytes(torch_device) // 4)


def _free_bytes(torch_device: str) -> int:
    if torch_device != "cpu":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # outside a container, or in one without a limit
        free = min(free, int((CONTAINER / "memory.max").read_text()) - psutil.Process().memory_info().rss)
    # Three binary digits, so that even a run that is short of memory can usually be repeated.
    unit = 1 << max(0, free.bit_length() - 3)
    return max(0, free // unit * unit)

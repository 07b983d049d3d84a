"""The cards that wgpu finds."""

import platform
import sys
from functools import cache
from typing import Any, NamedTuple

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from .backend import GpuBackend
from .queue import Queue

_NVIDIA = 0x10DE  # its number as a PCI vendor


class Adapter(NamedTuple):
    name: str
    driver: str
    is_software: bool
    is_nvidia: bool
    handle: Any  # wgpu's

    def open(self, largest_binding: int | None = None) -> GpuBackend:
        """Opens the GPU.

        `largest_binding` imitates a weaker one, whose buffers hold twice that. WebGPU's default is 128 MiB.
        """
        sizes = {}
        if largest_binding:
            sizes = {
                "max-storage-buffer-binding-size": largest_binding,
                "max-buffer-size": 2 * largest_binding,
            }
        return GpuBackend(Queue(self.handle, sizes), self.name)


@cache
def adapters() -> list[Adapter]:
    # Every Windows driver has Vulkan. Direct3D would need a shader compiler that Windows does not ship.
    interface = "Metal" if sys.platform == "darwin" else "Vulkan"
    set_instance_extras(backends=[interface])
    return [
        Adapter(
            info["device"],
            f"{interface} {platform.mac_ver()[0] or info['description']}",  # Metal's drivers come with macOS
            info["adapter_type"] == "CPU",
            info["vendor_id"] == _NVIDIA,
            adapter,
        )
        for adapter in wgpu.gpu.enumerate_adapters_sync()
        for info in [adapter.info]
    ]

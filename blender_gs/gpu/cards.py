"""The cards that wgpu finds."""

import sys
from functools import cache
from typing import Any, NamedTuple

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from .backend import GpuBackend


class Adapter(NamedTuple):
    name: str
    driver: str
    is_software: bool
    handle: Any  # wgpu's

    def open(self) -> GpuBackend:
        return GpuBackend(self.handle, self.name)


@cache
def adapters() -> list[Adapter]:
    # Every Windows driver has Vulkan. Direct3D would need a shader compiler that Windows does not ship.
    interface = "Metal" if sys.platform == "darwin" else "Vulkan"
    set_instance_extras(backends=[interface])
    return [
        Adapter(info["device"], f"{interface} {info['description']}", info["adapter_type"] == "CPU", adapter)
        for adapter in wgpu.gpu.enumerate_adapters_sync()
        for info in [adapter.info]
    ]

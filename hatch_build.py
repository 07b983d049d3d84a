"""Builds the kernels into the wheel, and adds the viewer for web pages."""

import os
import sys
import sysconfig
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # there `python -m kernel_build` keeps them current
            return
        # pip keeps build requirements outside site-packages, where NVIDIA's finder would look for them.
        if sys.platform != "darwin":
            toolkit = str(distribution("nvidia-cuda-nvrtc").locate_file("nvidia/cu13"))
            os.environ.update(CUDA_HOME=toolkit, CUDA_PATH=toolkit)
            # NVRTC in turn opens its builtins by name alone.
            os.environ["LD_LIBRARY_PATH"] = f"{toolkit}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(
                ":"
            )
        sys.path.insert(0, self.root)
        from kernel_build.build import build
        from web_viewer import fetch_if_possible

        build_data["force_include"] = {
            str(file): file.relative_to(Path(self.root).resolve()).as_posix()
            for file in (*build(), *fetch_if_possible())
        }
        # The kernels are plain libraries: they depend on the platform, and not on Python's version.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_').replace('.', '_')}"

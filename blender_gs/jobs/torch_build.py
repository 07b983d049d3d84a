"""Which build of PyTorch suits this machine, and where it comes from."""

import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..raster.backends import open_backend
from .process import child_variables

PYTORCH_INDEX = "https://download.pytorch.org/whl"
# Importing torch would take seconds.
CUDA_QUERY = (
    "import importlib.util, runpy; folder = importlib.util.find_spec('torch').submodule_search_locations[0];"
    "print(runpy.run_path(folder + '/version.py')['cuda'])"
)
QUERY_SECONDS = 5


class TorchBuild(NamedTuple):
    has_cuda: bool
    gigabytes: float  # to download, with the trainer's other packages
    index_url: str | None = None  # where PyPI has another build
    substitute: "TorchBuild | None" = None  # for a network that reaches only PyPI or its mirror

    @property
    def description(self) -> str:
        device = "your NVIDIA card" if self.has_cuda else "the CPU"
        source = "PyPI and pytorch.org" if self.index_url else "PyPI"
        text = f"PyTorch for {device} and some smaller packages: about {self.gigabytes} GB from {source}."
        if self.substitute:
            text += f"\nIf pytorch.org cannot be reached, it is {self.substitute.gigabytes} GB from PyPI."
        return text


def choose_build(platform: str, has_cuda: bool) -> TorchBuild:
    """The kernels need driver 580, so any card that they run on also runs torch's build for CUDA 13."""
    if platform == "linux":
        from_pypi = TorchBuild(True, 3.3)
        return from_pypi if has_cuda else TorchBuild(False, 0.4, f"{PYTORCH_INDEX}/cpu", from_pypi)
    return TorchBuild(True, 3.0, f"{PYTORCH_INDEX}/cu130") if has_cuda else TorchBuild(False, 0.3)


@cache
def suitable_build() -> TorchBuild:
    return choose_build(sys.platform, open_backend("auto").name == "cuda")


@cache
def is_cpu_only(python: Path) -> bool:
    """Whether that Python's torch is known to lack CUDA."""
    with suppress(OSError, subprocess.SubprocessError):
        command = [str(python), "-P", "-c", CUDA_QUERY]
        done = subprocess.run(command, env=child_variables(), capture_output=True, timeout=QUERY_SECONDS)
        return done.stdout.split()[-1:] == [b"None"]
    return False

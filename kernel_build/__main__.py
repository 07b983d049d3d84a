"""`python -m kernel_build` builds the kernels in place."""

import argparse

from .build import BACKENDS, PLATFORMS, build

parser = argparse.ArgumentParser(prog="python -m kernel_build", description=__doc__)
parser.add_argument("--platform", choices=PLATFORMS, help="default: this one")
parser.add_argument("--backend", choices=BACKENDS, help="default: all")
parser.add_argument(
    "--only", help="with --backend: one instruction set or CUDA target, such as avx2 or sm_86"
)
arguments = parser.parse_args()
build(arguments.platform, [arguments.backend] if arguments.backend else BACKENDS, arguments.only)

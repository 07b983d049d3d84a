"""Benchmarks the CPU back end. Build the kernels first: python -m kernel_build"""

import argparse

from .harness import Section, common_parser, main

SECTIONS = {
    "first": Section("cpu_rows:first_steps", "a step on each scene's first splats", 300),
    "train": Section("training:run", "train the model, unless it is cached or given", 7200),
    "speed": Section("speed:run", "step and frame times", 900),
    "host_frame": Section("speed:host_frames", "scene-linear frames, as in Blender", 600),
    "stages": Section("floors:run", "each stage's time beside its floor", 900),
    "threads": Section("cpu_rows:threads", "from one thread to all", 1800),
    "simd": Section("cpu_rows:instructions", "each instruction set", 1800),
    "start": Section("interfaces:start_up", "from a capture's path to its first step", 300),
    "files": Section("interfaces:files", "saving and loading the model as PLY", 300),
    "commands": Section("interfaces:commands", "train, render and eval on each scene", 1800),
    "library": Section("interfaces:library", "the same training through the Python API", 1800),
    "scale": Section("scale:run", "ten times the splats, and an 8K frame", 900, is_default=False),
}


def make_parser() -> argparse.ArgumentParser:
    parser = common_parser(__doc__, SECTIONS)
    add = parser.add_argument
    add("--width", type=int, default=648, help="of the photos in first, commands and library")
    add("--preset", default="paper", help="for start, commands and library")
    add("--run-steps", type=int, default=1000, help="for commands and library")
    parser.set_defaults(backend="cpu", counts=[1_000_000], steps=2000)
    return parser


if __name__ == "__main__":
    main("benchmarks.cpu", make_parser(), SECTIONS)

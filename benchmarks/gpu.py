"""Checks and benchmarks a GPU, offline. Build the kernels first: python -m kernel_build"""

from .harness import Section, common_parser, main

SECTIONS = {
    "tests": Section("checks:run_tests", "the rasterizer's tests", 170, is_timed=False),
    "sanitize": Section("checks:sanitize", "compute-sanitizer's four tools", 170, is_timed=False),
    "train": Section("training:run", "train the models, unless cached; all below but paper need them", 240),
    "speed": Section("speed:run", "step and frame times", 90),
    "host_frame": Section("speed:host_frames", "frames to host memory, as in Blender", 90),
    "stages": Section("floors:run", "each kernel's time, and each stage's beside its floor", 120),
    "gsplat": Section("comparison:run", "the same steps and frames in gsplat 1.5.3", 180),
    "sweep": Section("sweep:run", "the builds that --variants names", 300, is_default=False),
    "scale": Section("scale:run", "ten times the splats, and an 8K frame", 180),
    "paper": Section("training:paper", "the paper's whole recipe", 400, is_default=False),
}

if __name__ == "__main__":
    parser = common_parser(__doc__, SECTIONS)
    add = parser.add_argument
    add("--backend", choices=("cuda", "shim"), default="cuda", help="shim tries all this without a GPU")
    add("--variants", nargs="+", default=[], metavar="NAME=VALUE,...", help="numbers of cuda/tuning.cuh")
    add("--tests", default="", metavar="EXPRESSION", help="run only these tests, as in pytest -k")
    add("--paper-steps", type=int, default=30_000)
    parser.set_defaults(counts=[1_000_000, 3_000_000], steps=7000)
    main("benchmarks.gpu", parser, SECTIONS)

"""Checks and benchmarks a GPU, offline. Build the kernels first: python -m kernel_build"""

from .carried import unpack_tools

unpack_tools()  # before any import that needs them

from .harness import Section, common_parser, main  # noqa: E402

SECTIONS = {
    "tests": Section("checks:run_tests", "the kernels' tests, on CUDA and on Vulkan", 520, is_timed=False),
    "sanitize": Section("checks:sanitize", "every kernel under compute-sanitizer", 520, is_timed=False),
    "torch": Section("checks:torch_tests", "blender_gs.torch on CUDA tensors", 520, is_timed=False),
    "peer": Section("comparison:build", "compile gsplat, unless that is done", 560, is_timed=False),
    "cold": Section("user_runs:cold", "`doctor`, and `train --eval` as a new user, on both back ends", 400),
    "resume": Section("user_runs:resumed", "the same training, stopped, killed and resumed", 240),
    "train": Section("training:run", "train the models, unless cached; all below but paper need them", 240),
    "speed": Section("speed:run", "step and frame times", 90),
    "host_frame": Section("speed:host_frames", "frames to host memory, as in Blender", 90),
    "far": Section("far_views:run", "frames from afar, checked against the CPU", 120),
    "portable": Section("speed:portable", "the same steps and frames on Vulkan, over CUDA's times", 180),
    "stages": Section("floors:run", "each kernel's time, and each stage's beside its floor", 120),
    "gsplat": Section("comparison:run", "the same steps and frames in gsplat 1.5.3", 180),
    "sweep": Section("sweep:run", "the builds that --variants names", 300, is_default=False),
    "scale": Section("scale:run", "ten times the splats, and an 8K frame", 180),
    "paper": Section("training:paper", "the paper's whole recipe", 400, is_default=False),
}
NEED_CUDA = ("sanitize", "torch", "peer", "portable", "stages", "gsplat")

if __name__ == "__main__":
    parser = common_parser(__doc__, SECTIONS)
    add = parser.add_argument
    add(
        "--backend",
        choices=("cuda", "gpu", "shim"),
        default="cuda",
        help="gpu is for a card without CUDA, and shim tries all this with no card",
    )
    add("--variants", nargs="+", default=[], metavar="NAME=VALUE,...", help="numbers of cuda/tuning.cuh")
    add("--tests", default="", metavar="EXPRESSION", help="run only these tests, as in pytest -k")
    add("--paper-steps", type=int, default=30_000)
    add("--run-options", default="", metavar="TEXT", help="more for `train` in cold and resume")
    parser.set_defaults(counts=[1_000_000, 3_000_000], steps=7000)
    if parser.parse_args().backend == "gpu":
        SECTIONS |= {name: SECTIONS[name]._replace(is_default=False) for name in NEED_CUDA}
    main("benchmarks.gpu", parser, SECTIONS)

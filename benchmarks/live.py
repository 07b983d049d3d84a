"""What a still viewport costs a training: the same run from a real window, with one and with none.

BLENDER_GS_WINDOW names the Blender, as for the window tests. The clock is the run's own `loop_seconds`.
"""

import argparse
from pathlib import Path

from tests.window.launch import run_in_window

from .paths import ROOT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("capture", type=Path)
    add("--preset", default="paper")
    add("--steps", type=int, default=1200)
    add("--width", type=int, default=648)
    add("--runs", nargs="+", choices=("watched", "unwatched"), default=("unwatched", "watched") * 2)
    options = parser.parse_args()
    settings = {"preset": options.preset, "steps": options.steps, "width": options.width}
    for run in options.runs:
        job = {"capture": str(options.capture.resolve()), "options": settings, "watched": run == "watched"}
        script, folder = Path(__file__).with_name("live_script.py"), ROOT / "build/benchmarks/live"
        seen = run_in_window(script, folder, job, size=(1400, 900), seconds=3600)
        print(f"{run}: {seen['loop_seconds']:.2f} s to {seen['splats']:,} splats.", end=" ")
        print(f"Blender's megabytes at each showing: {seen['megabytes']}", flush=True)


if __name__ == "__main__":
    main()

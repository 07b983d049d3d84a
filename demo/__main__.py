"""Makes a small capture, trains splats on it, and renders a camera move through the add-on."""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import build_addon


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo", description=__doc__)
    default = Path(__file__).parents[1] / "build" / time.strftime("demo_%Y%m%d_%H%M%S")
    parser.add_argument(
        "-o", "--output", type=Path, default=default, help="a new folder (default: in build/)"
    )
    for name, value in (("photos", 40), ("width", 640), ("steps", 2500), ("frames", 144)):
        parser.add_argument(f"--{name}", type=_count, default=value, help="default: %(default)s")
    options = parser.parse_args()
    folder = options.output.expanduser().resolve()
    if folder.is_file() or any(folder.glob("*")):
        parser.error(f"{folder} is not an empty folder")

    with TemporaryDirectory(prefix="blender_profile_") as profile:
        # Blender reads this as it loads. It keeps the demo out of the user's own profile.
        os.environ["BLENDER_USER_RESOURCES"] = profile
        from .steps import run

        print("Building the add-on", flush=True)
        addon = build_addon.build(output=Path(profile))
        results = run(addon, folder, options.photos, options.width, options.steps, options.frames)
    print("\nDone.")
    for name, path in results.items():
        print(f"  {name:<13}{path}")


def _count(text: str) -> int:
    if int(text) < 2:
        raise argparse.ArgumentTypeError("must be at least 2")
    return int(text)


if __name__ == "__main__":
    main()

"""What enabling the add-on adds to Blender's start: from the installed zip, each time in a new process.

    python -m benchmarks.enabling [--blender EXECUTABLE]

Without an executable it is the bpy module. The first start, which compiles the bytecode, is left out.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import build_addon

INSTALL = "import bpy; bpy.ops.extensions.package_install_files(filepath={!r}, repo='user_default')"
VERSION = "import sys; print('Answer: %d.%d' % sys.version_info[:2])"
ENABLE = """
import bpy, addon_utils, sys, time
{}
started = time.perf_counter()
assert addon_utils.enable('bl_ext.user_default.blender_gs', default_set=True, refresh_handled=True)
print('Answer:', 1000 * (time.perf_counter() - started), 'numpy' in sys.modules)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    start = (
        [options.blender, "--factory-startup", "-b", "--python-expr"]
        if options.blender
        else [sys.executable, "-c"]
    )
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with TemporaryDirectory() as folder:

        def ask(script: str) -> list[str]:
            profile = {"BLENDER_USER_RESOURCES": str(Path(folder, "profile"))}
            said = subprocess.check_output([*start, script], cwd=folder, env=variables | profile, text=True)
            return " ".join(re.findall(r"Answer: (.*)", said)).split()

        ask(INSTALL.format(str(build_addon.build(python_version=ask(VERSION)[0], output=Path(folder)))))
        ask(ENABLE.format(""))
        for name, before in (("as Blender starts", ""), ("after another add-on's numpy", "import numpy")):
            answers = [ask(ENABLE.format(before)) for _ in range(options.rounds)]
            times = [float(milliseconds) for milliseconds, _ in answers]
            print(
                f"{name}: {statistics.median(times):.1f} ms, from {min(times):.1f} to {max(times):.1f}; "
                f"numpy is loaded afterwards: {answers[0][1]}"
            )


if __name__ == "__main__":
    main()

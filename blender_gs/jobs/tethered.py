"""A script that runs a module as `python -m` does, and ends at once when its input does.

So pip does not outlive a Blender that was killed, and meet the next install in the same folder.
"""

import os
import runpy
import sys
import threading


def _end_with(tether: int) -> None:
    os.read(tether, 1)
    os._exit(1)


if __name__ == "__main__":
    # On Windows, a library that probes the standard input as it loads would wait behind our read.
    threading.Thread(target=_end_with, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)

"""Starts one of our modules in another Python, from wherever the package lies, installed or not.

In Blender its neighbours are other people's extensions, so their folder must not join the import path.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path


def module_command(python: str | Path, module: str, arguments: Iterable[object]) -> list[str]:
    """The command that calls the module's `main`. It is named as within the package."""
    # -P keeps this script's folder, with its modules of common names, off the import path.
    return [str(python), "-P", __file__, module, *map(str, arguments)]


def import_path_variable() -> dict[str, str]:
    """The environment variable with which a child of this same Python imports what this process can.

    Only Blender's own process has the extensions' site-packages on its path.
    """
    return {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("blender_gs", Path(__file__).parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    sys.exit(importlib.import_module(f"blender_gs.{sys.argv.pop(1)}").main())

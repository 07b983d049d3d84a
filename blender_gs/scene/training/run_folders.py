"""Where a file's runs go, which run an object came from, and which runs the file lacks."""

import time
from functools import lru_cache
from pathlib import Path

import bpy

from ...jobs import live, unsaved_runs
from ...jobs.runs import Run
from .. import preferences
from ..captures import capture_files, capture_objects

RUN_KEY, STEP_KEY = "gs_run", "gs_step"
FOLDER = "splat_runs"
SECONDS_BETWEEN_LOOKS = 2  # between reads of the disk, since a panel redraws whenever the pointer moves

recognised: dict[Path, Path] = {}  # by run folder, a capture that was found elsewhere than the run says


def home() -> Path:
    """Returns the folder for new runs.

    It lies beside the .blend, unless that is unsaved or an autosave in the temporary folder.
    """
    beside, temporary = Path(bpy.data.filepath).parent.resolve(), Path(bpy.app.tempdir).resolve()
    is_lasting = bpy.data.is_saved and beside not in {temporary, temporary.parent}
    return (beside if is_lasting else preferences.user_folder()) / FOLDER


def note(obj: bpy.types.Object, folder: Path, step: int) -> None:
    obj[RUN_KEY], obj[STEP_KEY] = str(folder), step


def of(obj: bpy.types.Object) -> Path | None:
    folder = Path(str(obj[RUN_KEY])) if RUN_KEY in obj else None
    return folder if folder and capture_files.exists(folder) else None


def holders(run: Run) -> list[bpy.types.Object]:
    """Returns the objects that were made from the run's last result, whether or not
    they were edited since.
    """
    clouds = (obj for obj in bpy.data.objects if obj.type == "POINTCLOUD")
    return [obj for obj in clouds if obj.get(STEP_KEY, -1) == run.step and of(obj) == run.folder]


def capture_in(scene: bpy.types.Scene, run: Run) -> bpy.types.Object | None:
    roots = (obj for obj in scene.objects if obj.type == "EMPTY" and capture_objects.is_capture(obj))
    return next((root for root in roots if is_on(root, run)), None)


def is_on(root: bpy.types.Object, run: Run) -> bool:
    return capture_files.source(root)[0].resolve() == recognised.get(run.folder, run.capture).resolve()


def unsaved() -> list[Run]:
    """The runs that neither this file nor a saved one has the splats of, the newest first."""
    runs = _listed(preferences.user_folder(), time.monotonic() // SECONDS_BETWEEN_LOOKS)
    return [run for run in runs if not holders(run)]


def forget(folder: Path) -> None:
    unsaved_runs.forget(preferences.user_folder(), folder)
    look_again()


def look_again() -> None:
    _listed.cache_clear()


def after_saving(*_: object) -> None:
    if not live.current:  # a training under way may be further on than its saved object
        for run in filter(holders, unsaved_runs.listed(preferences.user_folder())):
            forget(run.folder)


@lru_cache(maxsize=1)
def _listed(folder: Path, _time: float) -> list[Run]:
    return unsaved_runs.listed(folder)

"""Runs an operator's slow work: to the end for a script, and in a thread for the interface.

A timer watches the thread. A modal operator would hold up Blender's autosave for the whole of a training.
"""

import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import bpy
from bpy.props import StringProperty

from ..core.deferred import deferred_imports
from ..core.errors import Stopped, UserError

with deferred_imports():
    from concurrent.futures import Future

    from ..jobs import live
    from ..jobs.job import Job, PrintedJob

POLL_SECONDS = 0.1
REDRAW_SECONDS = 1.0  # without a graphics card, each redraw takes its time from the training


@dataclass(frozen=True)
class Place:
    """Where a result goes. Undo can replace Blender's data while a job runs, so it is kept by identity."""

    scene_uid: int
    view_layer_name: str

    def find(self) -> tuple[bpy.types.Scene, bpy.types.ViewLayer]:
        scene = next(
            (each for each in bpy.data.scenes if each.session_uid == self.scene_uid), bpy.context.scene
        )
        return scene, scene.view_layers.get(self.view_layer_name) or scene.view_layers[0]


type Finish[T] = Callable[[T, bpy.types.Scene, bpy.types.ViewLayer], str]

jobs: list[Job] = []  # those under way in the interface
messages: list[tuple[str, str]] = []  # from the last one that ended: an icon and a text


def is_running(*titles: str) -> bool:
    return any(job.title in titles for job in jobs)


def is_interactive(operator: bpy.types.Operator) -> bool:
    return bool(operator.options.is_invoke and not bpy.app.background)


def run[T](operator: bpy.types.Operator, title: str, work: Callable[[Job], T], finish: Finish[T]) -> set[str]:
    """`work` must not touch Blender's data. `finish` may, and gives the message of success."""
    place = Place(bpy.context.scene.session_uid, bpy.context.view_layer.name)
    if is_interactive(operator):
        job = Job(title)
        outcome: Future[T] = Future()
        # A daemon, so that quitting Blender does not wait for it.
        threading.Thread(target=_work, args=(job, work, outcome), daemon=True).start()
        jobs.append(job)
        messages.clear()
        bpy.app.timers.register(partial(_watch, job, outcome, finish, place))
        bpy.app.timers.register(partial(_keep_drawing, job))
        return {"FINISHED"}
    job = PrintedJob(title)
    try:
        message = finish(work(job), *place.find())
    except UserError as error:
        return refuse(operator, str(error))
    for note in job.notes:
        operator.report({"WARNING"}, legible(note))
    operator.report({"INFO"}, legible(message))
    return {"FINISHED"}


def refuse(operator: bpy.types.Operator, message: str) -> set[str]:
    operator.report({"ERROR"}, legible(message))
    return {"CANCELLED"}


def legible(text: str) -> str:
    """Blender takes only UTF-8, which a file's name need not be."""
    return text.encode(errors="replace").decode()


def stop_all(*_: object) -> None:
    """A stopped training still saves its splats in its run's folder."""
    while jobs:
        jobs.pop().stop()


def abandon_all(*_: object) -> None:
    if jobs:
        live.current = None
    stop_all()
    messages.clear()


def _work[T](job: Job, work: Callable[[Job], T], outcome: "Future[T]") -> None:
    try:
        outcome.set_result(work(job))
    except Exception as error:  # noqa: BLE001  (the main thread raises it again)
        outcome.set_exception(error)


def _watch[T](job: Job, outcome: "Future[T]", finish: Finish[T], place: Place) -> float | None:
    if job not in jobs:
        return None
    if not outcome.done() or _is_busy():
        return POLL_SECONDS
    jobs.remove(job)
    _redraw()
    try:
        messages[:] = [("CHECKMARK", finish(outcome.result(), *place.find()))]
        messages.extend(("ERROR", note) for note in job.notes)
        _in_window(partial(bpy.ops.ed.undo_push, message=job.title))
    except Stopped:
        messages[:] = [("INFO", f"{job.title} was stopped.")]
    except Exception as error:  # noqa: BLE001  (from a timer, only the console would hear of it)
        if not isinstance(error, UserError):
            traceback.print_exception(error)
        messages[:] = [("CANCEL", str(error) or repr(error))]
    messages[:] = [(icon, legible(text)) for icon, text in messages]
    # A note that the panel has shown for minutes need not interrupt whatever the user now does.
    urgent = {"CANCEL"} if job.shows_notes else {"CANCEL", "ERROR"}
    if trouble := [text for icon, text in messages if icon in urgent]:
        pop_up(job.title, "\n".join(trouble))
    return None


def _keep_drawing(job: Job) -> float | None:
    _redraw()
    return REDRAW_SECONDS if job in jobs else None


def _is_busy() -> bool:
    """A render may be reading the scene, or a drag changing it."""
    manager = bpy.context.window_manager
    running = (operator.bl_idname for window in manager.windows for operator in window.modal_operators)
    return manager.is_interface_locked or any(name.startswith("TRANSFORM_OT") for name in running)


def _in_window(action: Callable[[], object]) -> None:
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        action()


def pop_up(title: str, text: str) -> None:
    def draw(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
        for line in text.splitlines():
            menu.layout.label(text=line)

    _in_window(partial(bpy.context.window_manager.popup_menu, draw, title=title, icon="ERROR"))


def _redraw() -> None:
    """Only what shows progress: redrawing the viewport would take time from the job."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in {("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")}:
                    region.tag_redraw()
    # Scripts cannot reach the status bar's area; setting its text is what redraws it.
    # A running tool has its own text there.
    if not bpy.context.window_manager.windows[0].modal_operators:
        _in_window(lambda: bpy.context.workspace.status_text_set_internal(None))


class Stop(bpy.types.Operator):
    """Stop this job. A training keeps the splats trained so far"""

    bl_idname = "gs.stop"
    bl_label = "Stop"
    bl_options = {"INTERNAL"}

    title: StringProperty(
        description="The job to stop; all of them if empty", options={"HIDDEN", "SKIP_SAVE"}
    )

    def execute(self, _context: bpy.types.Context) -> set[str]:
        for job in jobs:
            if self.title in {job.title, ""}:
                job.stop()
        return {"FINISHED"}

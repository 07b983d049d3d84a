"""Runs an operator's slow work: to the end for a script, and in a thread for the interface.

A timer watches the thread. A modal operator would hold up Blender's autosave for the whole of a training.
"""

import textwrap
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import bpy

from ..core.errors import Stopped, UserError
from ..core.explain import explain
from ..jobs.job import Job, PrintedJob
from ..scene.transforms.dragging import is_dragging

POLL_SECONDS = 0.1
REDRAW_SECONDS = 1.0  # without a graphics card, each redraw takes its time from the training
ENDING_SECONDS = 15  # how long quitting waits; a slower worker finishes saving on its own
POP_UP_COLUMNS = 80


class Place(NamedTuple):
    """Where a result goes. Undo can replace Blender's data while a job runs, so it is kept by identity."""

    scene_uid: int
    view_layer_name: str

    def find(self) -> tuple[bpy.types.Scene, bpy.types.ViewLayer]:
        scene = next(
            (each for each in bpy.data.scenes if each.session_uid == self.scene_uid), bpy.context.scene
        )
        return scene, scene.view_layers.get(self.view_layer_name) or scene.view_layers[0]


type Finish[T] = Callable[[T, bpy.types.Scene, bpy.types.ViewLayer], str]


class _Task(NamedTuple):
    thread: threading.Thread
    outcome: Future[Any]
    finish: Finish[Any]
    place: Place


class Message(NamedTuple):
    title: str  # the job's
    icon: str
    text: str


jobs: dict[Job, _Task] = {}  # those under way in the interface
messages: list[Message] = []  # from the last one that ended
_drawn_at = 0.0


def is_running(*titles: str) -> bool:
    return any(job.title in titles for job in jobs)


def is_interactive(operator: bpy.types.Operator) -> bool:
    return bool(operator.options.is_invoke and not bpy.app.background)


def run[T](operator: bpy.types.Operator, title: str, work: Callable[[Job], T], finish: Finish[T]) -> set[str]:
    """Runs `work` and then `finish` on its result.

    `work` must not touch Blender's data. `finish` may, and returns the message of success.
    """
    place = Place(bpy.context.scene.session_uid, bpy.context.view_layer.name)
    if is_interactive(operator):
        job = Job(title)
        outcome: Future[T] = Future()
        # A daemon, so that a job that hangs cannot keep Blender from quitting.
        thread = threading.Thread(target=_work, args=(job, work, outcome), daemon=True)
        thread.start()
        jobs[job] = _Task(thread, outcome, finish, place)
        messages.clear()
        if not bpy.app.timers.is_registered(watch):
            bpy.app.timers.register(watch, persistent=True)
        return {"FINISHED"}
    job = PrintedJob(title)
    try:
        message = finish(work(job), *place.find())
    except UserError as error:
        return refuse(operator, str(error))
    except (KeyboardInterrupt, Stopped):  # Blender would print a traceback, and raise the same RuntimeError
        return refuse(operator, f"{title} was interrupted.")
    for note in job.notes:
        operator.report({"WARNING"}, legible(note))
    operator.report({"INFO"}, legible(message))
    return {"FINISHED"}


def refuse(operator: bpy.types.Operator, message: str) -> set[str]:
    operator.report({"ERROR"}, legible(message))
    return {"CANCELLED"}


def unavailable(operator_type: Any, reason: str) -> bool:
    """Fails an operator's poll, and puts the reason in its button's tooltip."""
    operator_type.poll_message_set(reason)
    return False


def legible(text: str) -> str:
    """Replaces what is not UTF-8. Blender takes nothing else, but a file's name may hold other bytes."""
    return text.encode(errors="replace").decode()


def abandon_all(*_: object) -> None:
    """Stops all jobs and discards their results. A training still saves its splats in its run's folder."""
    for job in jobs:
        job.is_abandoned = True
        job.stop()
    messages.clear()


def end_all() -> None:
    abandon_all()
    deadline = time.monotonic() + ENDING_SECONDS
    while jobs:
        jobs.popitem()[1].thread.join(max(deadline - time.monotonic(), 0))
    if bpy.app.timers.is_registered(watch):
        bpy.app.timers.unregister(watch)


def watch() -> float | None:
    """The timer that delivers the results of finished jobs, and redraws the progress of the others."""
    global _drawn_at
    ended = [job for job, task in jobs.items() if not (task.thread.is_alive() or _is_busy())]
    for job in ended:
        task = jobs.pop(job)
        if not job.is_abandoned:
            _deliver(job, task)
    if ended or time.monotonic() > _drawn_at + REDRAW_SECONDS:
        _drawn_at = time.monotonic()
        _redraw()
    return POLL_SECONDS if jobs else None


def _work[T](job: Job, work: Callable[[Job], T], outcome: Future[T]) -> None:
    try:
        outcome.set_result(work(job))
    except Exception as error:  # noqa: BLE001  (the main thread raises it again)
        outcome.set_exception(error)


def _deliver(job: Job, task: _Task) -> None:
    try:
        said = [("CHECKMARK", task.finish(task.outcome.result(), *task.place.find()))]
        said += [("ERROR", note) for note in job.notes]
        _in_window(partial(bpy.ops.ed.undo_push, message=job.title))
    except Stopped:
        said = [("INFO", f"{job.title} was stopped.")]
    except Exception as error:  # noqa: BLE001  (from a timer, only the console would hear of it)
        said = [("CANCEL", explain(error))]
    messages[:] = [Message(job.title, icon, legible(text)) for icon, text in said]
    # A note that the panel has shown for minutes need not interrupt whatever the user now does.
    urgent = {"CANCEL"} if job.shows_notes else {"CANCEL", "ERROR"}
    if trouble := [each.text for each in messages if each.icon in urgent]:
        pop_up(job.title, "\n".join(trouble))


def _is_busy() -> bool:
    """Tells whether a result must wait, because a render may be reading the scene or a drag changing it."""
    return bpy.context.window_manager.is_interface_locked or is_dragging()


def _in_window(action: Callable[[], object]) -> None:
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        action()


def pop_up(title: str, text: str) -> None:
    def draw(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
        for paragraph in text.splitlines():
            for line in textwrap.wrap(paragraph, POP_UP_COLUMNS):
                menu.layout.label(text=line, translate=False)

    if not bpy.app.background:
        _in_window(partial(bpy.context.window_manager.popup_menu, draw, title=title, icon="ERROR"))


def _redraw() -> None:
    """Redraws only the regions that show progress, since redrawing the viewport would
    take time from the job.
    """
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in {("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")}:
                    region.tag_redraw()
    # Scripts cannot reach the status bar's area; setting its text is what redraws it.
    # A running tool has its own text there.
    if not bpy.context.window_manager.windows[0].modal_operators:
        _in_window(lambda: bpy.context.workspace.status_text_set_internal(None))

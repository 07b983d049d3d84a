"""Keeps Blender's interface going while a new card has its self-test, which can take half a minute."""

import threading

import bpy

from ..raster.backends import try_cards
from . import preferences

PATIENCE_SECONDS = 0.1  # enough to read self-test results from the cache
POLL_SECONDS = 0.25

_tests: dict[str, threading.Thread] = {}  # by device


def is_testing() -> bool:
    """Starts the chosen device's self-test on a thread, and tells whether it still runs.

    With no window, the test runs when the device is opened.
    """
    device = preferences.device()
    if bpy.app.background or device == "cpu":
        return False
    if device not in _tests:
        test = _tests[device] = threading.Thread(target=try_cards, args=(device,), daemon=True)
        test.start()
        test.join(PATIENCE_SECONDS)
    if _tests[device].is_alive() and not bpy.app.timers.is_registered(_redraw_when_done):
        bpy.app.timers.register(_redraw_when_done, persistent=True)
    return _tests[device].is_alive()


def viewport_device() -> str:
    return "cpu" if is_testing() else preferences.device()


def stop() -> None:
    if bpy.app.timers.is_registered(_redraw_when_done):
        bpy.app.timers.unregister(_redraw_when_done)


def _redraw_when_done() -> float | None:
    if any(test.is_alive() for test in _tests.values()):
        return POLL_SECONDS
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()
    return None

"""A mouse, a keyboard and a screenshot, for a script that launch.py runs inside Blender.

Each action is a generator: every yield lets Blender handle events and draw.
"""

import importlib
import itertools
import json
import os
import struct
import subprocess
import sys
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

TICK_SECONDS = 0.05
ROW_HEIGHT = 20

job = SimpleNamespace(**json.loads(Path("job.json").read_text()))
seen = {}  # goes back to the test


def perform(enable_checkout):
    """Runs the script's main(), and ends Blender with a status that tells whether it failed."""

    def whole():
        preferences = bpy.context.preferences
        # Without a window manager, further windows could not be photographed.
        preferences.view.filebrowser_display_type = preferences.view.render_display_type = "SCREEN"
        preferences.view.show_tooltips, preferences.view.smooth_view = False, 0
        if enable_checkout:
            bpy.ops.preferences.addon_enable(module="blender_gs")
        yield from press("ESC")  # the splash screen
        yield from importlib.import_module("window_script").main()
        hand_back()

    script = whole()

    def advance():
        try:
            next(script)
        except StopIteration:
            bpy.ops.wm.quit_blender()
            return None
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            capture_screen("failure")
            sys.stdout.flush()
            os._exit(1)
        return TICK_SECONDS

    bpy.app.timers.register(advance, first_interval=0.2, persistent=True)
    # While it simulates events Blender never sleeps by itself, and would take a whole core.
    bpy.app.timers.register(lambda: time.sleep(0.005) or 0, persistent=True)


def hand_back():
    Path("seen.json").write_text(json.dumps(seen))


def window():
    return bpy.context.window_manager.windows[0]


def area(kind):
    return next((each for each in window().screen.areas if each.type == kind), None)


def region(area_kind, kind):
    return next(each for each in area(area_kind).regions if each.type == kind)


def settle(ticks=4):
    yield from range(ticks)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        yield


class Pointer:
    x = y = 0


def send(kind, value, **options):
    window().event_simulate(kind, value, x=Pointer.x, y=Pointer.y, **options)


def move(x, y):
    # Two steps, because a button wakes up on the first.
    for Pointer.x, Pointer.y in ((int(x) + 1, int(y)), (int(x), int(y))):
        send("MOUSEMOVE", "NOTHING")
        yield


def press(key, **modifiers):
    for value in ("PRESS", "RELEASE"):
        send(key, value, **modifiers)
        yield


def click(x, y):
    yield from move(x, y)
    yield from press("LEFTMOUSE")
    yield from settle()


def enter_text(text):
    """Into the field that is being edited."""
    bpy.context.window_manager.clipboard = text
    yield from press("A", ctrl=True)
    yield from press("V", ctrl=True)
    yield from press("RET")


def click_operator(call, x, top):
    assert (yield from _click_if_found(call, x, top, 0)), f"no button for {call}"


def _click_if_found(call, x, top, bottom):
    """Moves down from `top` to the button that makes this call. Ctrl+C over a button copies its call."""
    manager = bpy.context.window_manager
    for y in range(int(top), bottom, -ROW_HEIGHT):
        manager.clipboard = ""
        # All in one tick, since a redraw after each event would take most of a test's time.
        for _ in itertools.chain(move(x, y), press("C", ctrl=True)):
            pass
        yield
        if manager.clipboard.startswith(f"bpy.ops.{call}"):
            yield from click(x, y)
            return True
    return False


def click_in_panel(call, share=0.35):
    """The side panel's button that makes this call, such as "gs.train", at that share of its width."""
    panel = region("VIEW_3D", "UI")
    place = panel.x + share * panel.width, panel.y + panel.height - 40, panel.y
    for scroll in (10_000, -10_000):  # to its top, and to its end
        with bpy.context.temp_override(window=window(), area=area("VIEW_3D"), region=panel):
            bpy.ops.view2d.pan(deltay=scroll)
        yield from settle(2)
        if (yield from _click_if_found(call, *place)):
            return
    raise AssertionError(f"no button for {call}")


def unfold(*names):
    """Opens panels that start closed. Call it before the side panel is first drawn."""
    panels = [getattr(bpy.types, name) for name in names]
    children = [
        each for each in bpy.types.Panel.__subclasses__() if getattr(each, "bl_parent_id", "") in names
    ]
    for panel in (*children, *panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        panel.bl_options = set()
    for panel in (*panels, *children):
        bpy.utils.register_class(panel)


def press_in_viewport(key, **modifiers):
    view = region("VIEW_3D", "WINDOW")
    yield from move(view.x + 100, view.y + 30)
    yield from press(key, **modifiers)
    yield from settle()


def in_viewport():
    """A context for the operators of the 3D viewport."""
    return bpy.context.temp_override(
        window=window(), area=area("VIEW_3D"), region=region("VIEW_3D", "WINDOW")
    )


def maximize_viewport():
    with in_viewport():
        bpy.ops.screen.screen_full_area()
    yield from settle()


def open_side_panel(tab="Splats"):
    area("VIEW_3D").spaces.active.show_region_ui = True
    yield from settle()
    region("VIEW_3D", "UI").active_panel_category = tab
    yield from settle()


def record_view(name, view=None):
    """A screenshot, and in `seen` what is needed to draw the same: where Blender itself puts two points."""
    yield from screenshot(name)
    view, space = view or region("VIEW_3D", "WINDOW"), area("VIEW_3D").spaces.active
    matrix = view.data.view_matrix
    probes = [matrix.inverted() @ Vector(point) for point in ((0, 0, -1), (1, 1, -1))]
    seen.setdefault("views", {})[name] = {
        "box": [view.x, window().height - view.y - view.height, view.width, view.height],
        "view_matrix": [list(row) for row in matrix],
        "probes": [list(location_3d_to_region_2d(view, view.data, probe)) for probe in probes],
        "orthographic": not view.data.is_perspective,
        "near": (
            bpy.context.scene.camera.data if view.data.view_perspective == "CAMERA" else space
        ).clip_start,
    }


def show_interface(shown):
    """All that lies over the viewport's picture, but for the overlays."""
    space = area("VIEW_3D").spaces.active
    space.show_gizmo = space.show_region_toolbar = space.show_region_header = space.overlay.show_text = shown
    space.show_region_ui = shown


def capture_screen(name):
    from PIL import Image  # it comes with the add-on

    # Blender's own screenshot is black under software rendering.
    screen = subprocess.run(["xwd", "-root", "-silent"], capture_output=True, check=True).stdout
    header_size, _, _, _, width, height, *_, bits, stride = struct.unpack_from(">13I", screen)
    first_pixel = header_size + 12 * struct.unpack_from(">I", screen, 76)[0]  # after the colour map
    picture = Image.frombytes(
        "RGB", (width, height), screen[first_pixel:], "raw", "BGRX"[: bits // 8], stride
    )
    picture.crop((0, height - window().height, window().width, height)).save(f"{name}.png", compress_level=1)


def screenshot(name):
    yield from settle(6)
    capture_screen(name)

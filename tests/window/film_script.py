"""Inside Blender: the engine's panels, and Esc during a frame that would take minutes."""

import ctypes
import struct
import time

import bpy
import hands

KEY_PRESS, ESCAPE = 2, 9


def press_real_escape():
    """Only a key from the window system raises the flag that renders look at. A simulated one does not."""
    bpy.app.use_event_simulate = False
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(x11.XOpenDisplay(None))
    root, unused, count = ctypes.c_ulong(x11.XDefaultRootWindow(display)), ctypes.c_ulong(), ctypes.c_uint()
    windows = ctypes.POINTER(ctypes.c_ulong)()
    x11.XQueryTree(display, root, *map(ctypes.byref, (unused, unused, windows, count)))
    for window in windows[: count.value]:
        fields = (KEY_PRESS, 0, 1, display.value, window, root.value, 0, 0, 0, 0, 0, 0, 0, ESCAPE, 1)
        event = struct.pack("iLiPLLLLiiiiIIi", *fields).ljust(192, b"\0")
        x11.XSendEvent(display, ctypes.c_ulong(window), 0, ctypes.c_long(0), event)
    x11.XCloseDisplay(display)


def main():
    scene = bpy.context.scene
    bpy.ops.gs.import_splats(filepath=hands.job.ply)
    camera = scene.camera
    bpy.context.view_layer.objects.active = camera
    properties = hands.area("PROPERTIES")
    with bpy.context.temp_override(window=hands.window(), area=properties):
        bpy.ops.screen.screen_full_area()
    camera.data.type, camera.data.panorama_type = "PANO", "EQUIRECTANGULAR"
    yield from hands.settle()
    for tab in ("RENDER", "VIEW_LAYER", "WORLD", "DATA"):
        hands.area("PROPERTIES").spaces.active.context = tab
        yield from hands.screenshot(tab.lower())
    with bpy.context.temp_override(window=hands.window(), area=hands.area("PROPERTIES")):
        bpy.ops.screen.back_to_previous()

    camera.data.type = "PERSP"
    camera.data.dof.use_dof = scene.render.use_motion_blur = True
    scene.gs_film.samples, scene.render.filepath = 4096, hands.job.frames
    scene.frame_set(7)
    moves = []
    bpy.app.handlers.frame_change_post.append(lambda *_: moves.append(None))
    yield from hands.press_in_viewport("F12", ctrl=True)
    yield from hands.press("LEFT_CTRL")  # or it stays down
    yield from hands.until(lambda: len(moves) > 10)
    yield from hands.screenshot("rendering")
    started, before = time.monotonic(), len(moves)
    press_real_escape()
    yield from hands.until(lambda: not bpy.app.is_job_running("RENDER"), 20)
    hands.seen |= {"seconds": time.monotonic() - started, "later_samples": len(moves) - before}
    hands.seen["time"] = scene.frame_current + scene.frame_subframe

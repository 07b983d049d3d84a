"""Faults in a real window, over two starts of Blender. It runs inside Blender: see test_faults.py."""

import os
import signal
from pathlib import Path

import bpy
import hands
from hands import click_in_panel, job, seen

from blender_gs.jobs import live
from blender_gs.operators import background
from blender_gs.scene.splats import splat_objects


def splats():
    return [obj for obj in bpy.data.objects if splat_objects.has_splats(obj)]


def workers():
    tasks = Path("/proc/self/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def training():
    yield from hands.until(lambda: live.current and live.current.splats, 200)


def idle(name):
    yield from hands.until(lambda: not background.jobs, 200)
    yield from hands.screenshot(name)
    seen[name] = {
        "said": [message.text for message in background.messages],
        "results": [(Path(obj["gs_run"]).name[-3:], obj["gs_step"]) for obj in splats()],
        "workers": workers(),
    }


def first_start():
    yield from hands.open_side_panel()
    yield from hands.screenshot("empty")
    bpy.ops.wm.read_homefile()  # as a script might, with no redraw before the import
    bpy.ops.gs.import_capture(filepath=job.capture)
    yield from hands.settle(10)
    seen["cube_is_shown"] = bpy.data.objects["Cube"].visible_get()
    with hands.in_viewport():
        settings = bpy.context.view_layer.objects.active.gs_training
        settings.preset, settings.steps, settings.grow_until = "paper", 10**7, 0
        bpy.ops.ed.undo_push()
    yield from hands.screenshot("imported")

    yield from click_in_panel("gs.train")
    yield from hands.press("LEFTMOUSE")  # a double click
    yield from training()
    seen["after_two_clicks"] = [(each.title, each.stopping) for each in background.jobs], len(workers())
    yield from hands.screenshot("training")
    yield from hands.press_in_viewport("A")
    yield from hands.press_in_viewport("DEL")
    yield from hands.screenshot("deleted")
    yield from hands.press_in_viewport("Z", ctrl=True)
    yield from click_in_panel("gs.stop")
    yield from idle("stopped")

    yield from click_in_panel("gs.continue_training")
    yield from training()
    os.kill(*workers(), signal.SIGKILL)
    yield from idle("worker_killed")
    yield from hands.press("ESC")

    yield from click_in_panel("gs.continue_training")
    yield from training()
    seen["step"], seen["workers"] = live.current.splats.step, workers()
    hands.hand_back()
    os.kill(os.getpid(), signal.SIGKILL)


def second_start():
    yield from hands.open_side_panel()
    yield from hands.screenshot("offered")
    yield from click_in_panel('gs.open_run(filepath="')
    yield from idle("recovered")
    yield from click_in_panel("gs.continue_training")
    yield from training()
    bpy.ops.wm.read_homefile()
    yield from hands.settle()
    yield from hands.open_side_panel()
    yield from idle("new_file")
    yield from click_in_panel('gs.open_run(filepath="')
    yield from idle("recovered_again")
    yield from click_in_panel("gs.continue_training")
    yield from training()
    bpy.ops.preferences.addon_disable(module="blender_gs")
    seen["workers_when_disabled"] = workers()
    yield from hands.screenshot("disabled")
    bpy.ops.preferences.addon_enable(module="blender_gs")
    yield from hands.open_side_panel()
    yield from click_in_panel("gs.continue_training")
    yield from training()
    seen["step"], seen["workers"] = live.current.splats.step, workers()


def main():
    yield from second_start() if job.is_second else first_start()

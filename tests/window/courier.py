"""Drops a file on the viewport, and exports it through the dialog. It runs inside Blender."""

from pathlib import Path

import bpy
import hands


def main():
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    with hands.in_viewport():
        bpy.ops.wm.drop_import_file("INVOKE_DEFAULT", directory=f"{Path.cwd()}/", files=[{"name": "in.spz"}])
    yield from hands.until(lambda: "in" in bpy.data.objects)
    yield from hands.screenshot("dropped")
    with hands.in_viewport():
        bpy.ops.gs.export_splats("INVOKE_DEFAULT", filepath=str(Path.cwd() / "splats"))
    yield from hands.until(lambda: hands.area("FILE_BROWSER"))
    yield from hands.screenshot("dialog")
    browser, bar = hands.area("FILE_BROWSER").spaces.active, hands.region("FILE_BROWSER", "EXECUTE")
    names = [browser.params.filename]

    yield from hands.click(bar.x + 100, bar.y + bar.height / 2)
    yield from hands.enter_text("out v1.2.spz")
    yield from hands.screenshot("typed")
    hands.seen["format"] = browser.active_operator.file_format
    options = hands.region("FILE_BROWSER", "TOOL_PROPS")
    yield from hands.move(options.x + options.width - 40, options.y + options.height - 20)
    hands.send("WHEELDOWNMOUSE", "PRESS", ctrl=True)  # the next format
    yield from hands.screenshot("chosen")
    hands.seen["names"] = [*names, browser.params.filename]

    yield from hands.click(bar.x + bar.width - 40, bar.y + bar.height / 2)
    yield from hands.until(lambda: list(Path().glob("out*")), 20)

"""Stores what a user of this version would have, for later versions to open: `python -m tests.stored.make`.

Run it once for a release that changes a stored format. Never change an earlier release's folder.
"""

import json
import os
import shutil
import tempfile
import tomllib
from pathlib import Path

from blender_gs import api
from blender_gs.core.progress import Observer
from blender_gs.training.runs.run import train_capture
from tests.synthetic import write_rendered_capture

HERE = Path(__file__).parent
SETTINGS = {"steps": 300, "budget": 300, "hold_out": True}
SETTING_GROUPS = ("gs_film", "gs_view", "gs_shot", "gs_training")


class StopsMidway(Observer):
    step = 0

    def measured(self, measurement):
        self.step = measurement.step

    def should_stop(self):
        return self.step >= SETTINGS["steps"] // 2


def stored_settings(scene):
    """The plain values that the user has set, by their owner's name and their path."""
    return {
        f"{owner.name}/{name}.{key}": getattr(group, key)
        for owner in (scene, *scene.objects)
        for name in SETTING_GROUPS
        if (group := getattr(owner, name, None))
        for key, declared in group.bl_rna.properties.items()
        if not declared.is_hidden
        and group.is_property_set(key)
        and isinstance(getattr(group, key), int | float | str)
    }


def make_blends(folder):
    import bpy

    from blender_gs.scene.modifiers.node_builder import settings_of

    def save(name):
        scene.render.filepath = f"//{name}.png"
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / f"{name}.blend"), compress=True)
        bpy.ops.render.render(write_still=True)
        (folder / f"{name}.json").write_text(json.dumps(stored_settings(scene), indent=1) + "\n")

    bpy.ops.preferences.addon_enable(module="blender_gs")
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"))
    scene = bpy.context.scene
    bpy.ops.gs.import_capture(filepath=str(folder / "capture"))
    for name, value in SETTINGS.items():
        setattr(bpy.context.object.gs_training, name, value)
    bpy.ops.gs.train()
    splats = bpy.context.object
    bpy.ops.gs.add_look()
    settings_of(splats.modifiers["Look"])["Tint"].value = (1, 0.8, 0.6, 1)
    bpy.ops.gs.crop(shape="SPHERE")
    splats.children[0].scale *= 0.6
    bpy.context.view_layer.objects.active = splats
    bpy.ops.gs.camera_path()
    scene.frame_set(40)
    scene.gs_film.samples, scene.render.use_stamp_filename = 5, False
    save("scene")

    bpy.ops.mesh.primitive_cube_add(size=1.5, location=splats.children[0].matrix_world.translation)
    scene.gs_shot.light_width, scene.render.engine = 64, "CYCLES"
    bpy.ops.gs.setup_shot()
    scene.cycles.samples, scene.cycles.use_denoising = 64, False
    save("shot")


def main():
    version = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]["version"]
    with tempfile.TemporaryDirectory() as profile, tempfile.TemporaryDirectory(prefix="made_") as scratch:
        os.environ.update(HOME=profile, BLENDER_USER_RESOURCES=profile)
        folder = Path(scratch)
        write_rendered_capture(folder / "capture")
        api.train(folder / "capture", folder / "finished", **SETTINGS)
        train_capture(folder / "capture", folder / "stopped", observer=StopsMidway(), **SETTINGS)
        make_blends(folder)
        shutil.copytree(folder, HERE / version, ignore=shutil.ignore_patterns(".*"))


if __name__ == "__main__":
    main()

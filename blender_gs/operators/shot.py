"""Set Up Shot, its removal, and the bake for farms."""

import threading

import bpy

from ..core.deferred import deferred_imports
from ..core.errors import UserError
from ..scene import preferences
from . import background

with deferred_imports():
    import numpy as np

    from ..compositing.lighting import Probe, environment
    from ..compositing.proxy import build_proxy
    from ..core.camera import Camera
    from ..engine import shot_run
    from ..engine.shot_stage import ShotStage, conceal_sources, free_stage
    from ..jobs.job import Job
    from ..scene.cameras import render_camera
    from ..scene.shot import bake, probe, rig
    from ..scene.shot.light import light_digest, sunlight_for_sky
    from ..scene.shot.rig import Survey
    from ..scene.shot.shadows import mesh_layer
    from ..scene.splat_objects import has_splats, point_count

SET_UP, BAKE = "Set Up Shot", "Bake Splat Layers"


class SetUpShot(bpy.types.Operator):
    """Render the meshes with Cycles or EEVEE among the splats, lit by them and casting shadows on them"""

    bl_idname = "gs.setup_shot"
    bl_label = SET_UP
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.scene.is_editable and context.mode == "OBJECT" and not _is_busy())

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, depsgraph = context.scene, context.evaluated_depsgraph_get()
        shot = scene.gs_shot
        try:
            if not hasattr(scene, "cycles"):
                raise UserError(
                    "A shot needs the Cycles add-on, even with EEVEE. Enable it in the preferences."
                )
            stage, camera = ShotStage(preferences.device()), _shot_camera(scene, depsgraph)
            stage.start_frame(depsgraph)
            if not stage.instances:
                raise UserError("There are no visible splats in this scene. Import or train some first.")
        except UserError as error:
            return background.refuse(self, str(error))
        subject = probe.choose_subject(context.view_layer, shot.proxy, shot.subject)
        lone = Probe(np.array(scene.cursor.location, np.float64), probe.LONE_RADIUS)
        place = probe.probe_in(subject) if subject else lone
        subject_name, look = subject and subject.name, (shot.light_width, sunlight_for_sky(scene, depsgraph))
        digest = light_digest(place, *look, stage.content())

        def work(job: Job) -> Survey:
            def progress(fraction: float) -> None:
                job.raise_if_stopping()
                job.report("Building the proxy", fraction=fraction)

            surface = build_proxy(stage.renderer, stage.instances, place, [camera], progress)
            job.report("Taking the light")
            return Survey(place, environment(stage.renderer, stage.instances, place, *look), digest, surface)

        def finish(survey: Survey, scene: bpy.types.Scene, _layer: bpy.types.ViewLayer) -> str:
            return _finish(scene, survey, scene.objects.get(subject_name or ""))

        return background.run(self, SET_UP, work, finish)


class RemoveShot(bpy.types.Operator):
    """Take away all that Set Up Shot added, and put back the settings that it changed"""

    bl_idname = "gs.remove_shot"
    bl_label = "Remove Shot"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.scene.gs_shot.is_set_up and not _is_busy())

    def execute(self, context: bpy.types.Context) -> set[str]:
        bake.free(context.scene)
        rig.remove(context.scene)
        free_stage()
        return {"FINISHED"}


class BakeLayers(bpy.types.Operator):
    """Write the splats' share of each frame beside the .blend, so that it renders without the add-on"""

    bl_idname = "gs.bake_splat_layers"
    bl_label = BAKE

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return rig.is_intact(context.scene) and not _is_busy()

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            name = bake.begin(context.scene).name
        except UserError as error:
            return background.refuse(self, str(error))
        rendered = threading.Event()

        def watch() -> float | None:
            if bpy.app.is_job_running("RENDER"):
                return background.POLL_SECONDS
            rendered.set()
            return None

        try:
            way = "INVOKE_DEFAULT" if background.is_interactive(self) else "EXEC_DEFAULT"
            bpy.ops.render.render(way, animation=True, scene=name)
        except RuntimeError as error:
            self.report({"ERROR"}, str(error))
        if watch():
            bpy.app.timers.register(watch)
        return background.run(
            self,
            BAKE,
            lambda _job: rendered.wait(),
            lambda _, scene, _layer: bake.finish(scene, bpy.data.scenes[name], shot_run.failures),
        )


class FreeBake(bpy.types.Operator):
    """Draw the splats at each render again. The baked files stay"""

    bl_idname = "gs.free_splat_layers"
    bl_label = "Free Bake"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.scene.gs_shot.bake_folder and not _is_busy())

    def execute(self, context: bpy.types.Context) -> set[str]:
        bake.free(context.scene)
        return {"FINISHED"}


def _is_busy() -> bool:
    return background.is_running(SET_UP, BAKE) or bpy.app.is_job_running("RENDER")


def _shot_camera(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> Camera:
    if not scene.camera:
        raise UserError("A shot needs a camera. Add one, or use Camera Path.")
    size = scene.render.resolution_x, scene.render.resolution_y
    camera = render_camera(scene.camera.evaluated_get(depsgraph), depsgraph, *size)
    if not isinstance(camera, Camera):
        raise UserError("A shot needs a perspective or orthographic camera.")
    return camera


def _finish(scene: bpy.types.Scene, survey: Survey, subject: bpy.types.Object | None) -> str:
    clouds = [obj for obj in scene.objects if has_splats(obj) and not obj.hide_render]
    bake.free(scene)
    rig.set_up(scene, survey, subject, max(clouds, key=lambda obj: point_count(obj.data), default=None))
    layer = mesh_layer(scene)
    layer.update()
    conceal_sources(layer.depsgraph)
    place = f'"{subject.name}"' if subject else "the 3D cursor"
    message = (
        f"The shot is set up, with the light at {place} and a proxy of {len(survey.surface.quads):,} faces."
    )
    if (transform := scene.view_settings.view_transform) != "Standard":
        message += f" {transform} changes the photos' colours: Standard keeps them."
    return message

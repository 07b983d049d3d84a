"""The buttons that set up a shot, in which meshes render among splats, remove it, and bake it for farms."""

import threading
from collections.abc import Callable
from functools import partial

import bpy
import numpy as np

from ..compositing.lighting import Probe, environment
from ..compositing.proxy import build_proxy
from ..compositing.relighting import light_of_object, light_of_place
from ..core.errors import UserError
from ..core.reshape import mapped_points
from ..jobs.job import Job
from ..scene import preferences
from ..scene.modifiers.sky import has_sky
from ..scene.splats.attributes import SKY
from ..scene.splats.splat_objects import has_splats, point_count, read_attribute, read_for_drawing
from ..shot import bake, handlers, probe, proxy_object, proxy_renewal, setup, stand_ins
from ..shot.light import light_digest, sunlight_for_sky
from ..shot.setup import CapturedObject, Survey
from ..shot.shadows import mesh_layer
from ..shot.splat_cache import ShotCache, cloud_checksum, free_cache, hide_splats_from_rays
from ..shot.splat_scene import shot_camera
from . import background

SET_UP, BAKE, BAKE_LIGHT = "Set Up Shot", "Bake Splat Layers", "Bake Light"


class SetUpShot(bpy.types.Operator):
    """Render the meshes with Cycles or EEVEE among the splats, lit by them and casting shadows on them"""

    bl_idname = "gs.setup_shot"
    bl_label = SET_UP
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return can_change_shot(cls, context, context.mode == "OBJECT", "Switch to Object Mode")

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, depsgraph = context.scene, context.evaluated_depsgraph_get()
        shot = scene.gs_shot
        try:
            if not hasattr(scene, "cycles"):
                raise UserError(
                    "A shot needs the Cycles add-on, even with EEVEE. Enable it in the preferences."
                )
            cache, camera = ShotCache(preferences.device()), shot_camera(scene, depsgraph)
            cache.start_frame(depsgraph, context.view_layer)
            if not cache.placed:
                raise UserError("There are no visible splats in this scene. Import or train some first.")
        except UserError as error:
            return background.refuse(self, str(error))
        subject = probe.choose_subject(context.view_layer, shot.proxy, shot.subject)
        place = probe.probe_in(subject) if subject else probe.probe_before(scene.cursor.location, camera)
        captured = stand_ins.captured_objects(depsgraph, camera, place if subject else None)
        splats_of = {obj.original.session_uid: read_for_drawing(obj).without_sky() for obj in captured}
        checksums = {obj.original.session_uid: cloud_checksum(obj.data) for obj in captured}
        cache.captured_objects, sky_distance = set(splats_of), _sky_distance(depsgraph, place)
        subject_name = subject and subject.name
        light_options = shot.light_width, sunlight_for_sky(scene, depsgraph)
        digest, device = light_digest(place, *light_options, cache.content()), preferences.device()
        record = proxy_renewal.record(place, camera, cache)

        def work(job: Job) -> Survey:
            renderer = cache.renderer
            proxy = build_proxy(renderer, cache.lighting, place, [camera], job)
            objects = [
                CapturedObject(
                    uid, stand_ins.mesh_of(job, splats, device), light_of_object(splats), checksums[uid]
                )
                for uid, splats in splats_of.items()
            ]
            job.status("Taking the light")
            light = light_of_place(renderer, cache.lighting, place)
            panorama = environment(renderer, cache.lighting, place, *light_options)
            return Survey(place, panorama, digest, proxy, record, light, sky_distance, objects)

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
        return can_change_shot(cls, context, context.scene.gs_shot.is_set_up, "This scene has no shot")

    def execute(self, context: bpy.types.Context) -> set[str]:
        bake.free(context.scene)
        if kept := setup.remove(context.scene):
            self.report({"INFO"}, kept)
        free_cache()
        return {"FINISHED"}


class BakeLayers(bpy.types.Operator):
    """Render each frame's splats to files beside the .blend, so that a farm without the
    add-on can render it
    """

    bl_idname = "gs.bake_splat_layers"
    bl_label = BAKE

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return can_change_shot(cls, context, context.scene.gs_shot.is_intact, "Set the shot up first")

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            name = bake.begin(context.scene).name
        except UserError as error:
            return background.refuse(self, str(error))
        try:
            way = "INVOKE_DEFAULT" if background.is_interactive(self) else "EXEC_DEFAULT"
            bpy.ops.render.render(way, animation=True, scene=name)
        except RuntimeError as error:
            self.report({"ERROR"}, str(error))
        return background.run(
            self,
            BAKE,
            waiting_for("RENDER"),
            lambda _, scene, _layer: bake.finish(scene, bpy.data.scenes[name], handlers.failures),
        )


class FreeBake(bpy.types.Operator):
    """Draw the splats live again, and stop using the baked frames. The baked files are not deleted"""

    bl_idname = "gs.free_splat_layers"
    bl_label = "Free Bake"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return can_change_shot(cls, context, bool(context.scene.gs_shot.bake_folder), "Nothing is baked")

    def execute(self, context: bpy.types.Context) -> set[str]:
        bake.free(context.scene)
        return {"FINISHED"}


def waiting_for(kind: str) -> Callable[[Job], None]:
    """Returns work that waits for Blender's own job of this kind to end.

    A timer polls for that, since only the main thread may ask.
    """
    ended = threading.Event()

    def watch() -> float | None:
        if bpy.app.is_job_running(kind):
            return background.POLL_SECONDS
        ended.set()
        return None

    def wait(job: Job) -> None:
        while not (ended.wait(background.POLL_SECONDS) or job.is_abandoned):
            job.status("Baking")

    if watch():
        bpy.app.timers.register(watch)
    return wait


def show_failures(*_: object) -> None:
    """Pops up the errors of the splats' layers, which Blender would not show as they
    arise in another scene.
    """
    if handlers.failures and not (bpy.app.background or background.is_running(BAKE)):
        bpy.app.timers.register(partial(background.pop_up, "Render", "\n".join(handlers.failures)))


def can_change_shot(
    operator: type[bpy.types.Operator], context: bpy.types.Context, is_ready: bool, otherwise: str
) -> bool:
    """The poll of the shot's buttons. `otherwise` is the reason that is shown unless `is_ready`."""
    if not context.scene.is_editable:
        return background.unavailable(operator, "This scene is linked from another file")
    if background.is_running(SET_UP, BAKE, BAKE_LIGHT) or bpy.app.is_job_running("RENDER"):
        return background.unavailable(operator, "Wait for the render or the set-up to end")
    return is_ready or background.unavailable(operator, otherwise)


def _sky_distance(depsgraph: bpy.types.Depsgraph, place: Probe) -> float:
    """Returns the distance to the nearest dome of sky splats, or zero if there is none."""
    distances = []
    for obj in depsgraph.objects:
        if has_sky(obj) and (is_sky := read_attribute(obj.data.attributes[SKY])).any():
            points = mapped_points(
                np.array(obj.matrix_world), read_attribute(obj.data.attributes["position"])[is_sky]
            )
            distances.append(float(np.median(np.linalg.norm(points - place.place, axis=1))))
    return min(distances, default=0.0)


def _finish(scene: bpy.types.Scene, survey: Survey, subject: bpy.types.Object | None) -> str:
    clouds = [obj for obj in scene.objects if has_splats(obj) and not obj.hide_render]
    bake.free(scene)
    keeps_proxy = scene.gs_shot.proxy and proxy_object.is_edited(scene.gs_shot.proxy)
    captured_ids = {each.session_uid for each in survey.objects}
    surroundings = [obj for obj in clouds if obj.session_uid not in captured_ids]
    setup.set_up(
        scene, survey, subject, max(surroundings, key=lambda obj: point_count(obj.data), default=None)
    )
    layer = mesh_layer(scene)
    layer.update()
    hide_splats_from_rays(layer.depsgraph)
    place = f'"{subject.name}"' if subject else "the 3D cursor"
    message = f"The shot is set up, with the light at {place}"
    if keeps_proxy:
        message += ". Your edited proxy stays: for a new one, delete it and set up again."
    else:
        message += f" and a proxy of {len(survey.proxy.surface.quads):,} faces."
    for obj in clouds:
        if obj.session_uid in captured_ids:
            message += (
                f' "{obj.name}" counts as a captured object, and has a stand-in for mirrors and shadows.'
            )
    if setup.hide_startup_lamp(scene):
        message += " Hid the start-up light."
    if (transform := scene.view_settings.view_transform) != "Standard":
        message += f" {transform} changes the photos' colours: Standard keeps them."
    if scene.render.engine == "BLENDER_EEVEE":
        message += " Cycles gives truer glass and shadows than EEVEE."
    return message

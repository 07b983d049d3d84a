"""The Make Mesh button."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.props import BoolProperty, IntProperty

from ..core.reshape import mapped_points
from ..jobs.job import Job
from ..jobs.meshes import mesh_in_worker
from ..meshing.mesh import DEFAULT_FACES, DEFAULT_TEXTURE_SIZE, FACE_RANGE, TEXTURE_SIZE_RANGE, Mesh
from ..scene import preferences
from ..scene.captures import capture_objects
from ..scene.splats import splat_objects
from ..scene.textured_mesh import new_mesh_data
from ..scene.training.trained_objects import Contents
from . import background, titles


class MakeMesh(bpy.types.Operator):
    """Make a textured mesh of the active splats, as they are cropped and edited. The splats are kept"""

    bl_idname = "gs.make_mesh"
    bl_label = "Make Mesh"

    faces: IntProperty(
        name="Faces",
        description="The most triangles that the mesh may have",
        default=DEFAULT_FACES,
        min=FACE_RANGE[0],
        max=FACE_RANGE[1],
    )
    texture_size: IntProperty(
        name="Texture Size",
        description="The width and height of the color texture",
        default=DEFAULT_TEXTURE_SIZE,
        min=TEXTURE_SIZE_RANGE[0],
        max=TEXTURE_SIZE_RANGE[1],
        subtype="PIXEL",
    )
    watertight: BoolProperty(
        name="Watertight", description="Close the sides that no photo shows, so that it can be 3D printed"
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if background.is_running(titles.MESH):
            return background.unavailable(cls, "Wait for the mesh that is being made")
        cls.poll_message_set("Select a splat object")
        return splat_objects.has_splats(context.view_layer.objects.active)

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, confirm_text=self.bl_label)

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = context.view_layer.objects.active
        contents, name, uid = Contents.of(obj, as_seen=True), f"{obj.name} Mesh", obj.session_uid
        views = capture_objects.photo_views(obj, context.evaluated_depsgraph_get())
        # The mesh is made in the capture's coordinates, where the cameras are not scaled.
        cameras = {
            str(index): replace(view, world_to_camera=view.world_to_camera @ contents.applied)
            for index, view in enumerate(views)
        }
        options = preferences.device(), self.faces, self.texture_size, self.watertight
        matrix_world = obj.matrix_world.copy()

        def work(job: Job) -> Mesh:
            mesh = mesh_in_worker(job, contents.in_capture(), cameras, *options)
            if np.linalg.det(contents.applied) < 0:  # A mirror would turn the faces inside out.
                mesh = replace(mesh, faces=mesh.faces[:, ::-1], uvs=mesh.uvs[:, ::-1])
            return replace(mesh, vertices=mapped_points(contents.applied, mesh.vertices))

        def finish(mesh: Mesh, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> str:
            made = bpy.data.objects.new(name, new_mesh_data(name, mesh))
            scene.collection.objects.link(made)
            source = next((each for each in scene.objects if each.session_uid == uid), None)
            made.matrix_world = source.matrix_world if source else matrix_world
            for each in view_layer.objects.selected:
                each.select_set(False, view_layer=view_layer)
            made.select_set(True, view_layer=view_layer)
            view_layer.objects.active = made
            return f"Made {made.name}, with {len(made.data.polygons):,} faces."

        return background.run(self, titles.MESH, work, finish)

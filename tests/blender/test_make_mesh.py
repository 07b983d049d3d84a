"""Make Mesh in Blender."""

import bpy
import numpy as np

from blender_gs.formats.splat_files import write_splats
from tests.meshing.ball import CENTRE, RADIUS, ball, color_at


def test_the_mesh_lies_on_the_cropped_splats_and_keeps_its_texture(scene, tmp_path):
    write_splats(tmp_path / "ball.ply", ball())
    bpy.ops.gs.import_splats(filepath=str(tmp_path / "ball.ply"))
    splats = bpy.context.view_layer.objects.active
    splats.location, splats.scale = (3, 0, 1), (2, 2, 2)
    bpy.ops.gs.crop(shape="BOX")
    box = next(obj for obj in scene.objects if obj != splats and obj.type != "CAMERA")
    bpy.context.view_layer.update()
    centre = np.array(splats.matrix_world) @ (*CENTRE, 1)
    box.parent, box.rotation_euler, box.scale, box.location = (
        None,
        (0, 0, 0),
        (9, 9, 9),
        np.add(centre[:3], (0, 0, 9)),
    )
    bpy.context.view_layer.objects.active = splats
    bpy.ops.gs.make_mesh(faces=2000, texture_size=256)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.revert_mainfile()

    made = bpy.context.view_layer.objects.active
    world = np.array([made.matrix_world @ vertex.co for vertex in made.data.vertices])
    misses = np.abs(np.linalg.norm(world - centre[:3], axis=1) - 2 * RADIUS)
    assert np.median(misses) < 0.05  # about half a pixel of the guessed views
    assert misses.max() < 0.25  # The cut's open rim curls by a pixel or two of the guessed views.
    assert world[:, 2].min() > centre[2] - 0.3
    image = made.data.materials[0].node_tree.nodes["Image Texture"].image
    pixels, uvs = np.reshape(image.pixels[:], (256, 256, 4)), made.data.uv_layers[0].uv
    errors = []
    for face in made.data.polygons:
        u, v = (256 * np.mean([uvs[loop].vector for loop in face.loop_indices], axis=0)).astype(int)
        errors.append(np.abs(pixels[v, u, :3] - color_at(np.array(face.center))).max())
    assert np.median(errors) < 0.03

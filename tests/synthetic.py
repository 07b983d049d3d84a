"""Small captures made from nothing, written without the code under test."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from blender_gs.core.camera import Camera
from blender_gs.core.splats import SH_DC, Splats


def random_splats(count, degree=3, seed=0, **fields):
    random = np.random.default_rng(seed)
    shapes = [(count, 3), (count, 3), (count, 4), (count,), (count, (degree + 1) ** 2, 3)]
    return Splats(*(random.standard_normal(shape, np.float32) for shape in shapes), **fields)


def ring_of_cameras(count, width=64, height=48):
    """At a radius of 4, looking at zero."""
    cameras = {}
    for index in range(count):
        turn = Rotation.from_euler("yx", [2 * np.pi * index / count, 0.4 * (-1) ** index])
        pose = np.eye(4)
        pose[:3, :3], pose[2, 3] = turn.as_matrix(), 4
        intrinsics = (1.1 * width, 1.15 * width, width / 2 + 1.5, height / 2 - 1)
        cameras[f"photo_{index:02}.png"] = Camera(width, height, *intrinsics, pose)
    return cameras


def write_colmap_text(folder, cameras, points, colors, model=None):
    """`model` replaces each camera's PINHOLE line, from the model's name on."""
    camera_lines, image_lines = ["# Cameras"], ["# Images"]
    for key, (name, camera) in enumerate(cameras.items(), start=1):
        pinhole = f"PINHOLE {camera.width} {camera.height} {camera.fx} {camera.fy} {camera.cx} {camera.cy}"
        camera_lines.append(f"{key} {model or pinhole}")
        rotation = Rotation.from_matrix(camera.world_to_camera[:3, :3]).as_quat(scalar_first=True)
        pose = " ".join(map(str, [*rotation, *camera.world_to_camera[:3, 3]]))
        image_lines += [f"{key} {pose} {key} {name}", "1.5 2 -1 3 4.25 -1"]
    point_lines = [
        " ".join(map(str, [key, *point, *color, 0.5]))
        for key, (point, color) in enumerate(zip(points, colors, strict=True), start=1)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in (("cameras", camera_lines), ("images", image_lines), ("points3D", point_lines)):
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_photo(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def write_rendered_capture(folder, offset=(0, 0, 0), background=(0, 0, 0)):
    """Sixteen photos of 150 coloured blobs. The sparse points are a third of those, a little off and grey."""
    from blender_gs.raster.backends import open_backend
    from blender_gs.raster.renderer import Instance, Renderer

    splats = random_splats(150, degree=0)
    splats = replace(
        splats,
        positions=0.55 * splats.positions,
        log_scales=0.3 * splats.log_scales - 2,
        opacity_logits=splats.opacity_logits + 2,
        sh=(0.3 * splats.sh).clip(-0.5, 0.5) / SH_DC,
    )
    renderer = Renderer(open_backend("cpu"))
    scene = [Instance(renderer.upload(splats))]
    cameras = ring_of_cameras(16)
    back = np.eye(4)
    back[:3, 3] = np.negative(offset)
    for name, camera in cameras.items():
        pixels = np.rint(255 * renderer.render(scene, camera, background)[..., :3].clip(0, 1)).astype(
            np.uint8
        )
        write_photo(folder / "images" / name, pixels)
        cameras[name] = replace(camera, world_to_camera=camera.world_to_camera @ back)
    points = splats.positions[::3] + np.random.default_rng(1).normal(0, 0.05, (50, 3)) + offset
    write_colmap_text(folder / "sparse" / "0", cameras, points, np.full((50, 3), 128))
    return splats

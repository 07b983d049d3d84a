"""Renders a set with Cycles as a COLMAP capture, with true depths and views from off the camera's path."""

import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from blender_gs.capture.capture import TEST_INTERVAL
from blender_gs.core.camera import Camera
from tests.synthetic import write_colmap_text

from .sets import SETS, UNMATCHED, Shot
from .truth import DEPTH_STRIDE, OFF_PATH, TRUE_DEPTH

WIDTH, HEIGHT, FOCAL = 256, 168, 190.0
SAMPLES = 12  # the noise that is left stands in for a sensor's
CORNERS_PER_PHOTO, LEAST_CORNER = 120, 6.0
POINT_NOISE = 0.003  # as a share of the distance
# How each view off the path moves the eye: up, and by this share of the way to its target.
DETOURS = {"above": (0.9, 0.1), "below": (-0.8, 0.0), "nearer": (0.0, 0.3)}
DETOURS_EACH = 4


def _camera(shot: Shot) -> Camera:
    forward = np.subtract(shot.target, shot.eye)
    right = np.cross(forward, (0, 0, 1))
    pose = np.eye(4)
    pose[:3, :3] = np.stack(
        [axis / np.linalg.norm(axis) for axis in (right, np.cross(forward, right), forward)]
    ).T
    pose[:3, 3] = shot.eye
    return Camera(WIDTH, HEIGHT, FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2, np.linalg.inv(pose))


def set_up(scene: Any, bounces: int) -> None:
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.data.lens, scene.camera.data.clip_end = 36 * FOCAL / WIDTH, 1e4
    frame, cycles = scene.render, scene.cycles
    frame.engine, frame.use_persistent_data, frame.dither_intensity = "CYCLES", True, 0
    frame.resolution_x, frame.resolution_y, frame.image_settings.color_mode = WIDTH, HEIGHT, "RGB"
    cycles.samples, cycles.max_bounces = SAMPLES, bounces
    # Light that bounces leaves more noise than any sensor does.
    cycles.use_denoising, cycles.use_adaptive_sampling = bounces > 0, False
    cycles.denoising_prefilter, cycles.denoising_quality = "NONE", "FAST"
    scene.view_settings.view_transform = "Standard"


def render(scene: Any, shot: Shot, file: Path) -> Camera:
    camera = _camera(shot)
    scene.camera.matrix_world = Matrix((camera.camera_to_world * (1, -1, -1, 1)).tolist())
    scene.view_settings.exposure, scene.render.filepath = shot.stops, str(file)
    bpy.ops.render.render(write_still=True)
    return camera


def _cast(scene: Any, camera: Camera, pixels: NDArray[np.int64]) -> tuple[NDArray[np.float64], list[str]]:
    """For each (row, column), the point that it shows, which is NaN for the sky, and its object's name."""
    slopes = (pixels[:, ::-1] + 0.5 - (camera.cx, camera.cy)) / camera.fx
    rays = np.column_stack([slopes, np.ones(len(slopes))]) @ camera.world_to_camera[:3, :3]
    graph, eye = bpy.context.evaluated_depsgraph_get(), Vector(camera.position)
    hits = [scene.ray_cast(graph, eye, ray) for ray in rays.tolist()]
    points = np.array([hit[1][:] if hit[0] else 3 * [np.nan] for hit in hits]).reshape(-1, 3)
    return points, [hit[4].name if hit[0] else "" for hit in hits]


def _corners(photo: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Where structure from motion would find features (Shi and Tomasi 1994)."""
    down, across = np.gradient(photo.mean(axis=2))
    xx, xy, yy = (ndimage.gaussian_filter(each, 1.5) for each in (across**2, across * down, down**2))
    response = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return np.argwhere((response > LEAST_CORNER) & (response == ndimage.maximum_filter(response, 3)))


def shoot(name: str, folder: Path, bounces: int = 0) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene, shots, random = bpy.context.scene, SETS[name](), np.random.default_rng(0)
    set_up(scene, bounces)
    (folder / TRUE_DEPTH).mkdir(parents=True, exist_ok=True)
    cameras, points, colors = {}, [], []
    for number, shot in enumerate(shots):
        file = folder / "images" / f"{number:03}.png"
        cameras[file.name] = camera = render(scene, shot, file)
        photo = np.asarray(Image.open(file))
        corners = random.permutation(_corners(photo))[:CORNERS_PER_PHOTO]
        found, owners = _cast(scene, camera, corners)
        is_kept = np.array([bool(owner) and not owner.startswith(UNMATCHED) for owner in owners], bool)
        errors = random.normal(0, POINT_NOISE, (len(found), 1))
        points.append((found + errors * (found - camera.position))[is_kept])
        colors.append(photo[*corners[is_kept].T])
        if number % TEST_INTERVAL == 0:
            grid = np.mgrid[:HEIGHT:DEPTH_STRIDE, :WIDTH:DEPTH_STRIDE]
            found = _cast(scene, camera, grid.reshape(2, -1).T)[0]
            depths = np.nan_to_num((found - camera.position) @ camera.world_to_camera[2, :3], nan=np.inf)
            np.save(folder / TRUE_DEPTH / f"{file.stem}.npy", depths.reshape(grid.shape[1:]).astype("f4"))
    detours = {}
    for kind, (rise, approach) in DETOURS.items():
        for number, shot in enumerate(shots[3 :: len(shots) // DETOURS_EACH + 1]):
            eye = np.add(shot.eye, (0, 0, rise)) + approach * np.subtract(shot.target, shot.eye)
            file = folder / OFF_PATH / "images" / f"{kind}_{number}.png"
            detours[file.name] = render(scene, Shot(eye.tolist(), shot.target), file)
    write_colmap_text(folder / OFF_PATH / "sparse" / "0", detours, [], [])
    write_colmap_text(folder / "sparse" / "0", cameras, np.vstack(points), np.vstack(colors))


if __name__ == "__main__":
    shoot(sys.argv[1], Path(sys.argv[2]).absolute(), *map(int, sys.argv[3:]))

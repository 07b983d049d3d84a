"""Frames of a scene that is so far away that it falls in a few bins."""

from dataclasses import replace

from blender_gs.core.camera import Camera
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer

from .bench import Bench
from .models import Stored, label, load
from .workloads import Frames, time_rounds

DISTANCES = (30, 300, 3000, 100_000)  # in the capture's units
MOST_DIFFERENCE = 0.02  # in any pixel. Where one stops, rounding can decide on a last 1%


def moved_back(camera: Camera, distance: float) -> Camera:
    pose = camera.world_to_camera.copy()
    pose[2, 3] += distance
    return replace(camera, world_to_camera=pose)


def _measure(bench: Bench, stored: Stored, distance: float) -> None:
    cameras, rounds = [moved_back(each, distance) for each in bench.frame_cameras[:4]], bench.options.rounds
    renderer, cpu = Renderer(bench.backend), Renderer(open_backend("cpu"))
    frames = Frames(bench.backend, stored, cameras)
    scene, on_cpu = [Instance(frames.model)], [Instance(stored.upload(cpu.backend))]
    difference = abs(renderer.render(scene, cameras[0]) - cpu.render(on_cpu, cameras[0])).max()
    deep = time_rounds(lambda: [renderer.draw_deep(scene, each) for each in cameras], rounds, len(cameras))
    row = frames.time(bench.backend, rounds) | {"deep_ms": deep["ms"], "difference": difference}
    row |= frames.counts(bench.backend)
    bench.emit(f"{label(stored.count)} from {distance}", ok=difference < MOST_DIFFERENCE, **row)


def run(bench: Bench) -> None:
    stored = load(bench, bench.options.counts[0])
    for distance in DISTANCES:
        _measure(bench, stored, distance)

"""The headline times of steps and frames."""

import resource
import sys
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from blender_gs.raster.backends import Backend
from blender_gs.raster.renderer import Instance, Renderer

from .bench import Bench, Row, Shot
from .models import frame_counts, label, load
from .workloads import Steps, Workload, mean_psnr, standard_workloads, time_rounds


def peak_resident_gb() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def measure(backend: Backend, workload: Workload, shots: Sequence[Shot], rounds: int) -> Row:
    row = workload.time(backend, rounds)
    if isinstance(workload, Steps):
        row |= {"host_ms": workload.host_ms} if backend.name == "cuda" else {"peak_gb": peak_resident_gb()}
    size = f"{workload.cameras[0].width}x{workload.cameras[0].height}"
    return row | {"size": size, "psnr": mean_psnr(backend, workload.model, shots)} | workload.counts(backend)


def run(bench: Bench) -> None:
    bench.emit("device", description=bench.backend.description)
    for workload in standard_workloads(bench):
        bench.emit(workload.name, **measure(bench.backend, workload, bench.shots, bench.options.rounds))


def host_frames(bench: Bench) -> None:
    """As Blender draws: from a camera to a scene-linear frame in host memory."""
    started = time.perf_counter()
    renderer = Renderer(bench.backend)
    bench.emit("open", ms=1e3 * (time.perf_counter() - started))
    for count in frame_counts(bench):
        _host_frames(bench, renderer, count)


def _host_frames(bench: Bench, renderer: Renderer, count: int) -> None:
    splats, cameras = load(bench, count).splats(), bench.frame_cameras
    started = time.perf_counter()
    scene = [Instance(renderer.upload(splats))]
    upload_ms = 1e3 * (time.perf_counter() - started)

    def draw_all() -> None:
        for camera in cameras:
            renderer.render(scene, camera, for_blender=True)

    times = time_rounds(draw_all, bench.options.rounds, len(cameras))
    frame = renderer.render(scene, cameras[0], for_blender=True)
    bench.save_picture("host_frame", frame[::-1] ** (1 / 2.2))
    is_sound = np.isfinite(frame).all() and frame[..., :3].any()
    bench.emit(f"frame {label(count)}", ok=is_sound, **times, upload_ms=upload_ms)

    limit = np.full(frame.shape[:2], np.inf, np.float32)
    for name, options in (("depth", {"depth_limit": limit}), ("per-pixel order", {"per_pixel_order": True})):
        draw = partial(renderer.render_deep, scene, for_blender=True, **options)
        times = time_rounds(lambda draw=draw: list(map(draw, cameras)), bench.options.rounds, len(cameras))
        bench.emit(f"frame {label(count)} with {name}", **times)

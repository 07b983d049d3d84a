"""The headline times of steps and frames."""

import resource
import sys
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from blender_gs.raster.backends import Backend, open_backend
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.viewing.packed_frame import packed

from .bench import Bench, Row, Shot
from .models import frame_counts, label, load
from .stage_times import stage_ms
from .workloads import Frames, Steps, Workload, mean_psnr, standard_workloads, time_rounds


def peak_resident_gb() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def measure(backend: Backend, workload: Workload, shots: Sequence[Shot], rounds: int) -> Row:
    row = workload.time(backend, rounds)
    if isinstance(workload, Steps):
        row |= {"host_ms": workload.host_ms} if backend.name != "cpu" else {"peak_gb": peak_resident_gb()}
    size = f"{workload.cameras[0].width}x{workload.cameras[0].height}"
    return row | {"size": size, "psnr": mean_psnr(backend, workload.model, shots)} | workload.counts(backend)


def run(bench: Bench) -> None:
    bench.emit("device", description=bench.backend.description)
    for workload in standard_workloads(bench):
        bench.emit(workload.name, **measure(bench.backend, workload, bench.shots, bench.options.rounds))


def portable(bench: Bench) -> None:
    """Each back end has its own copy of the same model."""
    card, rounds = open_backend("gpu"), bench.options.rounds
    is_real = "llvmpipe" not in card.description
    bench.emit("device", ok=is_real or bench.options.backend == "shim", description=card.description)
    for workload in standard_workloads(bench):
        is_step = isinstance(workload, Steps)
        twin = (
            Steps(card, workload.stored, bench.shots)
            if is_step
            else Frames(card, workload.stored, workload.cameras)
        )
        cuda_ms, row = workload.time(bench.backend, rounds)["ms"], measure(card, twin, bench.shots, rounds)
        is_same = abs(row["psnr"] - mean_psnr(bench.backend, workload.model, bench.shots)) < 0.01
        stages = {stage.name.lower(): round(ms, 3) for stage, ms in stage_ms(card, twin).items()}
        bench.emit(
            workload.name, ok=is_same, ratio=row["ms"] / cuda_ms, cuda_ms=cuda_ms, **row, stages=stages
        )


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

    def draw_packed() -> None:
        for camera in cameras:
            packed(renderer.pipeline, renderer.draw_deep(scene, camera), None, 0.0)

    bench.emit(
        f"viewport frame {label(count)}", **time_rounds(draw_packed, bench.options.rounds, len(cameras))
    )
    limit = np.full(frame.shape[:2], np.inf, np.float32)
    for name, options in (("depth", {"depth_limit": limit}), ("per-pixel order", {"per_pixel_order": True})):
        draw = partial(renderer.render_deep, scene, for_blender=True, **options)
        times = time_rounds(lambda draw=draw: list(map(draw, cameras)), bench.options.rounds, len(cameras))
        bench.emit(f"frame {label(count)} with {name}", **times)

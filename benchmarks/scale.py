"""Ten times the largest model, and a frame of sixteen times the pixels: right answers, and their times."""

import math
from dataclasses import replace
from itertools import product, starmap

import numpy as np

from blender_gs.core.pixels import to_8_bit
from blender_gs.kernels.constants import BLOCK_SPLATS, GRADIENT_SUM_WORD, OPACITY_WORD, STATISTIC_WORDS
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.scoring.metrics import psnr

from .bench import Bench
from .models import Stored, label, load
from .workloads import Frames, Steps

COPIES = 10
ZOOM = 4  # from 1080p to 8K


def _many_splats(bench: Bench, one: Stored) -> None:
    backend, cameras, shots = bench.backend, bench.frame_cameras[:2], bench.shots[:2]
    renderer, many = Renderer(backend), Stored(np.tile(one.blocks, (COPIES, 1, 1)), COPIES * one.count)

    # One long model must draw as its parts do, each from its own low addresses.
    frames, part = Frames(backend, many, cameras), Instance(one.upload(backend))
    image = renderer.render([Instance(frames.model)], cameras[0])
    is_same = image.any() and np.array_equal(image, renderer.render([part] * COPIES, cameras[0]))
    bench.emit(frames.name, ok=is_same, **frames.time(backend, 1), **frames.counts(backend))
    del frames
    steps = Steps(backend, many, shots)
    times = steps.time(backend, 1)
    bench.emit(steps.name, ok=0 < steps.loss < 1, **times, loss=steps.loss)
    del steps

    # With all but the last copy invisible, a step must do to that copy what it does to the model alone.
    many.blocks.view(np.float32)[: -len(one.blocks), OPACITY_WORD] = -20
    (loss, gradients, moved), (far_loss, far_gradients, far_moved) = (
        _step_results(bench, stored, len(one.blocks)) for stored in (one, many)
    )
    error = np.linalg.norm(far_gradients - gradients) / np.linalg.norm(gradients)
    is_same = math.isclose(loss, far_loss, rel_tol=1e-4) and error < 1e-2
    is_same &= moved > 0 and math.isclose(moved, far_moved, rel_tol=1e-2)
    bench.emit(f"last of {label(many.count)}", ok=is_same, gradient_error=error)


def _step_results(bench: Bench, stored: Stored, blocks: int) -> tuple[float, np.ndarray, int]:
    """The loss and, of the last blocks, the screen gradients and the number of moments set."""
    steps = Steps(bench.backend, stored, bench.shots[:1])
    steps.round_on(bench.backend)()
    statistics = steps.statistics.read(steps.statistics.nbytes).view(np.float32)
    moments = steps.moments.read(steps.moments.nbytes).view(np.int32).reshape(stored.blocks.shape)
    last = statistics.reshape(-1, STATISTIC_WORDS, BLOCK_SPLATS)[-blocks:, GRADIENT_SUM_WORD].copy()
    return steps.loss, last, int(np.count_nonzero(moments[-blocks:]))


def _large_frame(bench: Bench, stored: Stored) -> None:
    backend, small = bench.backend, bench.frame_cameras[0]
    large = small.resized(ZOOM * small.width, ZOOM * small.height)
    frames, renderer = Frames(backend, stored, [large]), Renderer(backend)
    scene = [Instance(frames.model)]
    image = renderer.render(scene, large)[..., :3]
    bench.save_picture("large_frame_corner", image[-small.height :, -small.width :])

    def agreement(x: int, y: int) -> float:
        part = replace(large, width=small.width, height=small.height, cx=large.cx - x, cy=large.cy - y)
        return psnr(image[y : y + part.height, x : x + part.width], renderer.render(scene, part)[..., :3])

    # Each part drawn alone differs only in wide splats far outside it, whose slope is clamped sooner.
    corners = product(range(0, large.width, small.width), range(0, large.height, small.height))
    worst, size = min(starmap(agreement, corners)), f"{large.width}x{large.height}"
    bench.emit(frames.name, ok=worst > 30, size=size, **frames.time(backend, 3), worst_part_db=worst)
    steps = Steps(backend, stored, [(large, to_8_bit(image))])
    times = steps.time(backend, 3)
    bench.emit(steps.name, ok=0 < steps.loss < 0.01, size=size, **times, loss_to_itself=steps.loss)


def run(bench: Bench) -> None:
    stored = load(bench, bench.options.counts[-1])
    blocks = stored.count // BLOCK_SPLATS
    stored = replace(stored, blocks=stored.blocks[:blocks], count=blocks * BLOCK_SPLATS)
    _large_frame(bench, stored)
    _many_splats(bench, stored)

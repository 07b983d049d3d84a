"""What the quality settings of final frames gain and cost, on a model and the capture that it was trained on.

Each figure is over some of the capture's test views. Times are medians of the best of three, without Blender.
"""

import argparse
import statistics
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from blender_gs.capture.photos import fitted_camera, load_photo
from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from blender_gs.core.pixels import to_srgb
from blender_gs.core.vignette import vignetted
from blender_gs.film.exposure import Sample, draw, draw_srgb, expose
from blender_gs.film.lens import Lens
from blender_gs.film.light import Vignette
from blender_gs.film.quality import Quality, supersampling_for
from blender_gs.film.views import Panorama
from blender_gs.formats.splat_files import read_splats
from blender_gs.raster.backends import DEVICES, open_backend
from blender_gs.raster.pipeline import BLACK
from blender_gs.raster.renderer import Instance, Renderer

from .table import format_table

type Rows = Iterator[dict[str, Any]]

TURN_DEGREES = 5
POP_LEVELS = 2
BLUR_PIXELS = 16  # its radius at infinity
SAMPLES = 32


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean(np.square(first - second)) + 1e-12))


def milliseconds(actions: list[Callable[[], object]]) -> float:
    return 1000 * statistics.median(min(timeit.repeat(action, number=1, repeat=3)) for action in actions)


class Subject:
    def __init__(self, options: argparse.Namespace) -> None:
        self.splats, capture = read_splats(options.splats), read_capture(options.capture)
        _, test_views = capture.split()
        self.views = test_views[:: max(len(test_views) // options.views, 1)][: options.views]
        self.cameras = [fitted_camera(view, options.width) for view in self.views]
        self.points = capture.points
        self.renderer = Renderer(open_backend(options.device))
        self.instances = [Instance(self.renderer.upload(self.splats))]

    def picture(self, camera: Camera, quality: Quality) -> np.ndarray:
        return (
            draw_srgb(self.renderer, Sample(self.instances, camera), quality, BLACK)
            .pixels[..., :3]
            .clip(0, 1)
        )


def small_frames(subject: Subject) -> Rows:
    """Against the photos, shrunk to the frame's size."""
    full = subject.cameras[0]
    for divisor in (1, 2, 4, 8):
        cameras, photos = zip(
            *(load_photo(view, full.width // divisor) for view in subject.views), strict=True
        )
        factor = supersampling_for(cameras[0], max(full.width, full.height))
        for name, quality in (("plain", Quality()), ("default", Quality(factor)))[: min(factor, 2)]:
            pictures = [
                vignetted(subject.picture(each, quality), subject.splats.vignette) for each in cameras
            ]
            yield {
                "name": f"{cameras[0].width} {name}",
                "psnr": statistics.mean(map(psnr, pictures, (photo / 255 for photo in photos))),
                "shimmer_levels": statistics.mean(_shimmer(subject, each, quality) for each in cameras),
                "ms": milliseconds([partial(subject.picture, each, quality) for each in cameras]),
            }


def _shimmer(subject: Subject, camera: Camera, quality: Quality) -> float:
    """What a slide of half a pixel changes beyond sliding the picture, which is aliasing."""
    still, slid = (subject.picture(replace(camera, cx=camera.cx + shift), quality) for shift in (0, 0.5))
    return _rms(_mismatch(slid, still, np.array([[1, 0, 0.5], [0, 1, 0], [0, 0, 1]])))


def popping(subject: Subject) -> Rows:
    """A turn on the spot only warps a picture. What is left after undoing that warp has popped.

    An order by distance cannot change in such a turn, so its row is what the measure itself leaves.
    """
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("y", TURN_DEGREES, degrees=True).as_matrix()
    orders = {"by centres": {}, "per pixel": {"per_pixel_order": True}, "floor": {"by_distance": True}}
    for name, order in orders.items():
        errors, scores = [], []
        for view, camera in zip(subject.views, subject.cameras, strict=True):
            still, turned = (
                subject.renderer.render_deep(subject.instances, each, **order).pixels[..., :3].clip(0, 1)
                for each in (camera, replace(camera, world_to_camera=turn @ camera.world_to_camera))
            )
            lens = np.array([[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1]])
            errors.append(_mismatch(turned, still, lens @ turn[:3, :3] @ np.linalg.inv(lens)))
            scores.append(
                psnr(vignetted(still, subject.splats.vignette), load_photo(view, camera.width)[1] / 255)
            )
        levels = np.concatenate(errors)
        popped = 100 * float(np.mean(np.abs(levels) > POP_LEVELS))
        yield {
            "name": name,
            "rms_levels": _rms(levels),
            "popped_percent": popped,
            "psnr": statistics.mean(scores),
        }


def _mismatch(moved: np.ndarray, still: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """In grey levels, away from the edges, and blurred by a pixel so that interpolation adds little."""
    moved, still = (ndimage.gaussian_filter(255 * each.mean(axis=2), 1) for each in (moved, still))
    height, width = still.shape
    y, x = np.mgrid[height // 8 : 7 * height // 8, width // 5 : 4 * width // 5].reshape(2, -1)
    across, down, scale = warp @ [x, y, np.ones_like(x)]
    return ndimage.map_coordinates(moved, [down / scale, across / scale]) - still[y, x]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def blur(subject: Subject) -> Rows:
    """A few lens samples against 512 plain pinholes, on the first view."""
    camera = subject.cameras[0]
    depths = subject.points @ camera.world_to_camera[2, :3] + camera.world_to_camera[2, 3]
    focus = float(np.percentile(depths[depths > 0], 25))
    lens = Lens(BLUR_PIXELS / camera.fx * focus, focus)

    def picture(count: int, **changes: float) -> np.ndarray:
        pinholes = (replace(lens.pinhole(camera, index, count), **changes) for index in range(count))
        samples = (Sample(subject.instances, each) for each in pinholes)
        return to_srgb(expose(subject.renderer, samples, Quality(), BLACK)[..., :3]).clip(0, 1)

    wanted = picture(512, aperture_sigma=0)
    for count in (8, 16, SAMPLES, 64):
        yield {"name": f"{count} samples", "psnr": psnr(picture(count), wanted)}


def costs(subject: Subject, width: int, height: int) -> Rows:
    """A frame as Blender gets it."""
    renderer, plain_ms = subject.renderer, None
    cameras = [
        replace(each.resized(width, round(each.height * width / each.width)), height=height, cy=height / 2)
        for each in subject.cameras
    ]
    samples = [Sample(subject.instances, each) for each in cameras]
    panoramas = [
        replace(each, camera=Panorama(width, width // 2, each.camera.world_to_camera)) for each in samples
    ]
    for name, drawn, quality, with_depth in (
        ("plain", samples, Quality(), False),
        ("with depth", samples, Quality(), True),
        ("per-pixel order", samples, Quality(per_pixel_order=True), False),
        ("supersampling 2", samples, Quality(2), False),
        ("vignette", samples, Quality(vignette=Vignette(0.5, -0.87, 0.87, 0.49, -0.49)), False),
        ("panorama", panoramas, Quality(), False),
    ):
        ms = milliseconds([partial(draw, renderer, each, quality, BLACK, with_depth) for each in drawn])
        plain_ms = plain_ms or ms
        yield {"name": name, "ms": ms, "of_plain": ms / plain_ms}
    lens = Lens(0.01, 3)
    pinholes = [
        Sample(subject.instances, lens.pinhole(cameras[0], index, SAMPLES)) for index in range(SAMPLES)
    ]
    ms = 1000 * timeit.timeit(lambda: expose(renderer, pinholes, Quality(), BLACK), number=1)
    first_ms = milliseconds([partial(draw, renderer, samples[0], Quality(), BLACK)])
    yield {"name": f"{SAMPLES} samples", "ms": ms, "of_plain": ms / first_ms}


def main(arguments: list[str] | None = None) -> list[dict[str, Any]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("splats", type=Path)
    add("capture", type=Path)
    add("--only", nargs="+", choices=("small", "popping", "blur", "costs"))
    add("--width", type=int, help="what the model was trained at (default: the photos' width, up to 1600)")
    add("--views", type=int, default=4)
    add("--frame", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"), help="for the costs")
    add("--device", choices=DEVICES, default="auto")
    options = parser.parse_args(arguments)
    subject = Subject(options)
    print(f"{len(subject.splats):,} splats; {subject.renderer.backend.description}")
    sections = {"small": small_frames(subject), "popping": popping(subject), "blur": blur(subject)}
    sections["costs"] = costs(subject, *options.frame)
    rows = []
    for section in options.only or sections:
        for row in sections[section]:
            rows.append({"section": section, **row})
            print(format_table(rows[-1:]), flush=True)
    return rows


if __name__ == "__main__":
    main()

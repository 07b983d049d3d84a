"""What the suite measures of trained splats. docs/reference/training.md defines each measure."""

from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from blender_gs.capture.capture import Capture, View
from blender_gs.capture.photos import fitted_camera, load_layers
from blender_gs.capture.reader import read_capture
from blender_gs.core.camera import Camera
from blender_gs.core.pixels import to_8_bit
from blender_gs.core.splats import SH_DC, Splats
from blender_gs.raster.backends import Backend
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.scoring.evaluation import evaluate

from .truth import DEPTH_STRIDE, OFF_PATH, TRUE_DEPTH

OPAQUE = 0.95  # a pixel that the splats cover less is see-through
DEPTH_TOLERANCE = 0.05
NEEDLE = 6  # a splat's longest scale over its second longest
MAGENTA = (1.0, 0.0, 1.0)
# Where no true views exist: a move right, down and forward, and a tilt down in degrees.
DETOURS = (((0.1, -0.4, 0.1), 25), ((-0.1, 0.15, 0), -20), ((0, 0, 0.45), 0))


class Examination:
    """One model beside the capture that it was trained on."""

    def __init__(self, splats: Splats, capture: Capture, width: int | None, backend: Backend) -> None:
        self._splats, self._capture, self._width, self._backend = splats, capture, width, backend
        self._tests, self._renderer = capture.split()[1], Renderer(backend)
        self._whole = self._uploaded(splats)
        self._without_sky = self._uploaded(splats.without_sky())
        folder = capture.path / OFF_PATH
        self._off_path = list(read_capture(folder).views) if folder.is_dir() else []

    def measures(self) -> dict[str, float]:
        scores = evaluate(self._splats, self._tests, self._backend, self._width)
        found = {"psnr": scores.psnr, "psnr_matched": scores.psnr_matched, "ssim": scores.ssim}
        by_view = [self._solidity(view) for view in self._tests]
        found |= {name: fmean(each[name] for each in by_view) for name in by_view[0]}
        if self._off_path:
            found["off_path"] = evaluate(self._splats, self._off_path, self._backend).psnr_matched
        return found | {"needles": self._needles(), "splats": len(self._splats)}

    def pictures(self) -> list[Image.Image]:
        """A test view, the same without the sky, its depth, and three views from off the path."""
        camera = self._camera(self._tests[len(self._tests) // 3])
        bare = self._renderer.render_deep(self._without_sky, camera, MAGENTA)
        stripes = np.log2(np.minimum(bare.depth, 1e9))[..., None] * 4 + (0, 2, 4)
        frames = [self._renderer.render(self._whole, each, MAGENTA) for each in (camera, *self._detours())]
        frames[1:1] = [bare.pixels, (0.5 + 0.5 * np.sin(stripes)).astype(np.float32)]
        return [Image.fromarray(to_8_bit(frame[..., :3])) for frame in frames]

    def _solidity(self, view: View) -> dict[str, float]:
        camera, alpha = self._camera(view), load_layers(view, self._width).alpha
        is_opaque = np.ones((camera.height, camera.width), bool) if alpha is None else alpha == 255
        coverage = self._renderer.render(self._whole, camera)[..., 3]
        bare = self._renderer.render_deep(self._without_sky, camera)
        is_open = bare.pixels[..., 3] < OPAQUE
        found = {"see_through": (coverage < OPAQUE)[is_opaque].mean(), "open": is_open[is_opaque].mean()}
        file = (self._capture.path / TRUE_DEPTH / view.name).with_suffix(".npy")
        if file.exists():
            truth, grid = np.load(file), np.s_[::DEPTH_STRIDE, ::DEPTH_STRIDE]
            is_solid = np.isfinite(truth)
            found["open"] = is_open[grid][is_solid].mean()
            found["depths"] = (abs(bare.depth[grid][is_solid] / truth[is_solid] - 1) < DEPTH_TOLERANCE).mean()
            found["false_sky"] = (bare.pixels[grid][..., 3] > 0.5)[~is_solid].sum() / max(
                (~is_solid).sum(), 1
            )
        return {name: 100 * float(share) for name, share in found.items()}

    def _needles(self) -> float:
        """Needles are painted white and all else black, so that a frame's mean is their share of it."""
        _, middle, longest = np.sort(self._splats.log_scales, axis=1).T
        colors = np.where(longest - middle > np.log(NEEDLE), 0.5 / SH_DC, -0.5 / SH_DC).astype(np.float32)
        painted = self._uploaded(replace(self._splats, sh=colors[:, None, None].repeat(3, axis=2)))
        return 100 * fmean(self._renderer.render(painted, each)[..., 0].mean() for each in self._detours())

    def _detours(self) -> list[Camera]:
        if self._off_path:
            return [view.camera for view in self._off_path[1 :: len(self._off_path) // len(DETOURS)]]
        cameras = []
        for index, (move, tilt) in enumerate(DETOURS):
            camera = self._camera(self._tests[index * len(self._tests) // len(DETOURS)])
            detour = np.eye(4)
            detour[:3, :3] = Rotation.from_euler("x", -tilt, degrees=True).as_matrix()
            detour[:3, 3] = np.multiply(move, self._subject_depth(camera))
            cameras.append(replace(camera, world_to_camera=np.linalg.inv(detour) @ camera.world_to_camera))
        return cameras

    def _subject_depth(self, camera: Camera) -> float:
        """From the cameras alone, so that two models are seen from the same places."""
        positions: NDArray[np.float64] = np.array([view.camera.position for view in self._capture.views])
        return float(np.linalg.norm(positions - camera.position, axis=1).mean())

    def _camera(self, view: View) -> Camera:
        return fitted_camera(view, self._width)

    def _uploaded(self, splats: Splats) -> list[Instance]:
        return [Instance(self._renderer.upload(splats))]

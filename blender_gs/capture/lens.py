"""Removing lens distortion. pycolmap supplies the models, and is loaded only for photos that have one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.camera import CUBE_FACES, Camera
from ..core.errors import UserError
from .capture import Lens, View

MESH_CELLS = 48  # along each side; the warp is exact at their corners and bilinear between them
WIDEST_SLOPE = 1.5  # 56 degrees off the axis: past it, a pinhole spends its pixels on a fisheye's rim
WARP_POINTS = 17
PANORAMA = "EQUIRECTANGULAR"


def cube_views(view: View) -> Iterator[View]:
    """Yields a 360-degree photo as the six faces of a cube, and any other view as it is."""
    if not (view.lens and view.lens.model == PANORAMA):
        yield view
        return
    side = max(1, round(view.camera.width / np.pi))  # as sharp in the middle as the panorama is
    stem, dot, suffix = view.name.rpartition(".") if "." in view.name else (view.name, "", "")
    for face, axes in CUBE_FACES.items():
        pose = view.camera.world_to_camera.copy()
        pose[:3] = axes @ pose[:3]
        camera = Camera(side, side, side / 2, side / 2, side / 2, side / 2, pose)
        yield replace(
            view, name=f"{stem}_{face}{dot}{suffix}", camera=camera, lens=replace(view.lens, face=face)
        )


def undistorted_camera(view: View) -> Camera:
    """The widest pinhole camera, at the photo's own sharpness, that the photo fills."""
    camera = view.camera
    if view.lens is None or view.lens.face:
        return camera
    (left, top), (right, bottom) = _filled_slopes(view.lens)
    width, height = int((right - left) * camera.fx + 1e-3), int((bottom - top) * camera.fy + 1e-3)
    if min(width, height) < min(camera.width, camera.height) / 8:
        raise UserError(f"The lens of {view.name} bends the picture out of shape. Solve the cameras again.")
    return replace(camera, width=width, height=height, cx=-left * camera.fx, cy=-top * camera.fy)


def undistort(photo: Image.Image, lens: Lens, camera: Camera, resample: Image.Resampling) -> Image.Image:
    """What `camera` would have seen of a photo, of any scale, taken through `lens`."""
    if lens.face:
        return _cube_face(photo, lens, camera, resample)
    xs = np.unique(np.linspace(0, camera.width, MESH_CELLS + 1).round().astype(int)).tolist()
    ys = np.unique(np.linspace(0, camera.height, MESH_CELLS + 1).round().astype(int)).tolist()
    slopes = (np.stack(np.meshgrid(xs, ys), axis=-1) - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    at = (_places(_colmap_camera(lens), slopes).clip(0, 1) * photo.size).tolist()
    mesh = [
        ((xs[x], ys[y], xs[x + 1], ys[y + 1]), (*at[y][x], *at[y + 1][x], *at[y + 1][x + 1], *at[y][x + 1]))
        for y, x in product(range(len(ys) - 1), range(len(xs) - 1))
    ]
    return photo.transform((camera.width, camera.height), Image.Transform.MESH, mesh, resample)


def photo_warp(view: View) -> NDArray[np.float32] | None:
    """Where an even grid over the frame of `view.camera` lies in the decoded photo, as (u, v) from 0 to 1.

    None where the photo fills the frame as it is, or has no frame.
    """
    if view.photo is None or (view.lens.face if view.lens else view.turn == 1):
        return None
    camera, places = view.camera, np.indices((WARP_POINTS,) * 2).T / (WARP_POINTS - 1)
    if view.lens:
        slopes = (places * (camera.width, camera.height) - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
        places = _places(_colmap_camera(view.lens), slopes)
    if view.turn != 1:
        places = places[..., ::-1] if view.turn > 4 else places  # These swap the width and the height.
        places = np.abs((view.turn in {2, 3, 7, 8}, view.turn in {3, 4, 6, 7}) - places.clip(0, 1))
    return places.astype(np.float32)


@lru_cache(maxsize=16384)
def _filled_slopes(lens: Lens) -> list[list[float]]:
    """Returns the corners, as slopes x/z and y/z, of the largest rectangle that the photo fills.

    It uses only projection, since a strong lens's model has no inverse at its rim.
    """
    model = _colmap_camera(lens)
    size = np.array([lens.width, lens.height])
    centre = model.cam_from_img(size / 2)
    centre = np.zeros(2) if centre is None else centre
    limits = np.maximum(WIDEST_SLOPE, size / 2 / (model.focal_length_x, model.focal_length_y) * 1.01)
    reach = np.zeros((2, 2))
    for (side, sign), axis in product(enumerate((-1, 1)), range(2)):
        steps = np.linspace(0, min(limits[axis], 2 * size[axis] / model.mean_focal_length()), 1024)
        places = _places(model, centre + sign * steps[:, None] * np.eye(2)[axis])[:, axis]
        outward = sign * (places - 0.5)
        unfolded = np.logical_and.accumulate(np.diff(outward, prepend=-np.inf) > 0)
        reach[side, axis] = sign * np.interp(0.5, outward[unfolded], steps[unfolded]) if unfolded[0] else 0
    ticks = np.linspace(0, 1, 33)
    rim = np.array([point for t in ticks for point in ((t, 0), (t, 1), (0, t), (1, t))])
    least, most = reach
    rim = least + rim * (most - least)
    low, high = 0.0, 1.0
    for _ in range(14):
        middle = (low + high) / 2
        outer, inner = (_places(model, centre + share * middle * rim) - 0.5 for share in (1, 0.99))
        fits = (np.abs(outer) <= 0.5 + 1e-6).all() and (np.hypot(*outer.T) > np.hypot(*inner.T)).all()
        low, high = (middle, high) if fits else (low, middle)
    corners: list[list[float]] = (centre + low * reach).tolist()
    return corners


def _places(model: Any, slopes: NDArray[np.floating]) -> NDArray[np.float64]:
    """Where rays of these slopes meet the photo, from 0 to 1."""
    rays = np.insert(slopes.reshape(-1, 2), 2, 1.0, axis=1)
    places: NDArray[np.float64] = model.img_from_cam(rays) / (model.width, model.height)
    return places.reshape(slopes.shape)


def _cube_face(photo: Image.Image, lens: Lens, camera: Camera, resample: Image.Resampling) -> Image.Image:
    """Resamples one cube face pixel by pixel, since a warp mesh cannot cross the
    panorama's seam or a pole.
    """
    x, y = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    rays = np.stack([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, np.ones_like(x)], axis=-1)
    at = _colmap_camera(lens).img_from_cam(rays.reshape(-1, 3) @ CUBE_FACES[lens.face])
    at = at * np.divide(photo.size, (lens.width, lens.height)) - 0.5
    pixels = np.asarray(photo).reshape(photo.height, photo.width, -1)

    def sample(places: NDArray[np.floating]) -> NDArray[Any]:
        columns, rows = places.astype(int).T
        return np.asarray(pixels[rows.clip(0, photo.height - 1), columns % photo.width])

    if resample == Image.Resampling.NEAREST:
        face = sample(at.round())
    else:
        corners = (np.floor(at) + offset for offset in product((0, 1), repeat=2))
        face = np.sum(
            [sample(each) * (1 - np.abs(at - each)).prod(axis=1)[:, None] for each in corners], axis=0
        )
        face = (face if photo.mode == "F" else face + 0.5).astype(pixels.dtype)
    return Image.frombytes(photo.mode, (camera.width, camera.height), face.tobytes())


def _colmap_camera(lens: Lens) -> Any:
    import pycolmap

    return pycolmap.Camera(model=lens.model, width=lens.width, height=lens.height, params=lens.params)

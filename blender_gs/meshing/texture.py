"""Unwrapping a mesh, and painting its texture from renders of the splats."""

import os
import sys
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.camera import Camera
from ..core.pixels import to_8_bit
from ..core.progress import Observer
from ..kernels.elements.tsdf import BlendColors
from ..raster.renderer import Instance, Renderer
from .depth_maps import DepthMap, DepthStack, Points
from .mesh import vertex_normals
from .triangles import fragments

PIECE_FACES = 2000  # xatlas's time grows faster than a mesh does, so it is given pieces of this size
VIEWS_AT_ONCE = 8
# xatlas links Microsoft's C++ runtime, which Windows may lack. Blender has it, off its Python's path.
BLENDERS_RUNTIME = Path(sys.base_prefix).parent.parent / "blender.crt"


def unwrap(vertices: NDArray[np.floating], faces: NDArray[np.integer], size: int) -> NDArray[np.float32]:
    """The UVs of each face's corners, in charts that do not overlap in a texture of this size."""
    if sys.platform == "win32" and BLENDERS_RUNTIME.is_dir():
        os.add_dll_directory(str(BLENDERS_RUNTIME))
    import xatlas

    atlas, pieces = xatlas.Atlas(), _pieces(vertices[faces].mean(axis=1), np.arange(len(faces)))
    for piece in pieces:
        used, corners = np.unique(faces[piece], return_inverse=True)
        atlas.add_mesh(vertices[used].astype(np.float32), corners.reshape(-1, 3).astype(np.uint32))
    charts, packing = xatlas.ChartOptions(), xatlas.PackOptions()
    # Scanned surfaces are bumpy. The usual limits would cut them into tiny charts, which waste the texture.
    charts.max_cost, charts.normal_deviation_weight, charts.normal_seam_weight = 8, 1, 0
    packing.resolution, packing.blockAlign = size, False
    atlas.generate(charts, packing)
    uvs = np.empty((len(faces), 3, 2), np.float32)
    for index, piece in enumerate(pieces):
        _, corners, places = atlas[index]
        uvs[piece] = places[corners]
    return uvs


def _pieces(centres: NDArray[np.floating], faces: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The faces, halved across their longest extent until each piece is small."""
    if len(faces) <= PIECE_FACES:
        return [faces]
    own = centres[faces]
    halves = np.array_split(faces[own[:, own.std(axis=0).argmax()].argsort()], 2)
    return [piece for half in halves for piece in _pieces(centres, half)]


def paint(
    renderer: Renderer,
    splats: Instance,
    cameras: Sequence[Camera],
    vertices: Points,
    tolerances: NDArray[np.float64],
    faces: NDArray[np.integer],
    uvs: NDArray[np.float32],
    size: int,
    observer: Observer,
) -> NDArray[np.uint8]:
    """`tolerances` say how far each vertex may lie from the splats' depth in a view that sees it."""
    values = np.column_stack([vertices, vertex_normals(vertices, faces), tolerances]).astype(np.float32)
    texels, points = [], []
    for found in fragments(uvs * (size, -size) + (0, size), size, size):
        observer.raise_if_stopping()
        texels.append(found.pixels)
        corners = faces[found.faces]
        at_corners = values[corners]
        blended = np.einsum("nc,ncv->vn", found.weights, at_corners)
        points.append(blended)
    backend, count = renderer.backend, sum(map(len, texels))
    on_device, sums = backend.array(np.hstack(points), np.float32), backend.zeros((4, count))
    del points

    unit = float(np.median(tolerances))
    for batch in batched(observer.counted(cameras, "Painting the texture"), VIEWS_AT_ONCE):
        maps, colors = [], []
        for camera in batch:
            pixels, depth = renderer.render_deep([splats], camera, None)
            maps.append(DepthMap(camera, depth))
            straight = to_8_bit(pixels / np.maximum(pixels[..., 3:], 0.01))
            colors.append(straight.view(np.uint32).ravel())
        colors.append(np.zeros(camera.width + 2, np.uint32))  # as `DepthStack` pads its depths
        stack, packed = DepthStack.upload(backend, maps), backend.array(np.concatenate(colors), np.uint32)
        backend.launch(BlendColors(*stack, packed, on_device, sums, len(maps), unit), count)

    totals = sums.read()
    is_seen = totals[3] > 0
    picture = np.zeros((size * size, 4), np.uint8)
    painted = np.concatenate(texels)[is_seen]
    picture[painted, :3] = np.rint(totals[:3, is_seen] / totals[3, is_seen]).clip(0, 255).T
    picture[painted, 3] = 255
    return np.asarray(_filled(Image.fromarray(picture.reshape(size, size, 4))).convert("RGB"))


def _filled(picture: Image.Image) -> Image.Image:
    """Empty texels take the colours around them, since filtering reads past a chart's edge (pull-push)."""
    if max(picture.size) == 1:
        return picture
    smaller = picture.reduce(2)
    smaller.putalpha(smaller.getchannel("A").point(lambda alpha: 255 * (alpha > 0)))
    return Image.alpha_composite(_filled(smaller).resize(picture.size, Image.Resampling.NEAREST), picture)

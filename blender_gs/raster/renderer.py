"""Frames from splats."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.splats import Splats
from ..kernels.array import Array
from ..kernels.backend import Backend
from ..kernels.job import Deep, Order, Output, Status, Style
from .layout import BLOCK_BYTES, block_count, pack
from .pipeline import BLACK, Colour, Instance, Model, Pipeline, check_frame_size, plane_bytes

__all__ = ["DeviceFrame", "Frame", "Instance", "Model", "Renderer", "StyleName"]

type StyleName = Literal["splats", "ellipsoids", "centres"]

UPLOAD_SPLATS = 2**18  # packed at a time, so that the host never holds a whole packed model


class Frame(NamedTuple):
    pixels: NDArray[np.float32]  # (height, width, 4)
    # The median depth along the camera's axis, where the transmittance falls to a half. In a pixel that is
    # less than half covered it is the splats' mean depth, and in an empty one it is infinite.
    depth: NDArray[np.float32]


class DeviceFrame(NamedTuple):
    pixels: Array
    depth: Array


class Renderer:
    def __init__(self, backend: Backend, pair_capacity: int | None = None) -> None:
        self.backend = backend
        self.pipeline = Pipeline(backend, pair_capacity)
        self.status = Status()  # of the last frame: its visible splats and pairs

    def upload(self, splats: Splats) -> Model:
        """Copies splats to the device, without applying their `origin`.

        Keep the result while they are unchanged.
        """
        return self.upload_from(splats.take, len(splats))

    def upload_from(self, take: Callable[[slice], Splats], count: int) -> Model:
        """The same for splats that `take` makes a slice at a time, on any thread."""
        buffer = self.backend.allocate(block_count(count) * BLOCK_BYTES)
        for start in range(0, max(count, 1), UPLOAD_SPLATS):
            piece = take(slice(start, min(start + UPLOAD_SPLATS, count)))
            buffer.write(pack(piece), block_count(start) * BLOCK_BYTES)
        return Model(buffer, count, piece.sh_degree, piece.antialiased)

    def render(
        self,
        instances: Sequence[Instance],
        camera: Camera,
        background: Colour | None = BLACK,
        *,
        for_blender: bool = False,
    ) -> NDArray[np.float32]:
        """A frame of shape (height, width, 4), with all instances sorted together.

        It holds unclamped sRGB values over the background (sRGB too), top row first, and the splats'
        coverage. With `for_blender` it is scene-linear, bottom row first, and opaque, or premultiplied if
        the background is None. That frame is not copied: it is valid until this renderer's next.
        """
        if camera.aperture_sigma:
            return self.render_deep(instances, camera, background, for_blender=for_blender).pixels
        with self.backend.lock:
            return _floats(self._draw(instances, camera, background, for_blender), copy=not for_blender)

    def render_deep(
        self,
        instances: Sequence[Instance],
        camera: Camera,
        background: Colour | None = BLACK,
        *,
        for_blender: bool = False,
        depth_limit: NDArray[np.floating] | None = None,
        style: StyleName = "splats",
        per_pixel_order: bool = False,
        by_distance: bool = False,
    ) -> Frame:
        """As `render`, and with depth. A splat's depth at a pixel is where it is densest along that ray.

        Only what is nearer than `depth_limit`, which is laid out as the frame's depth, is drawn. Opaque
        clouds of splats near it count as surfaces (kernels/depth_cut.h).
        `per_pixel_order` blends by those depths, and `by_distance` by the centres' distances.
        """
        with self.backend.lock:
            frame = self.draw_deep(
                instances,
                camera,
                background,
                for_blender=for_blender,
                depth_limit=depth_limit,
                style=style,
                order=Order.PIXEL if per_pixel_order else Order.DISTANCE if by_distance else Order.DEPTH,
            )
            return Frame(*(_floats(each, copy=not for_blender) for each in frame))

    def draw_deep(
        self,
        instances: Sequence[Instance],
        camera: Camera,
        background: Colour | None = BLACK,
        *,
        for_blender: bool = False,
        depth_limit: NDArray[np.floating] | None = None,
        style: StyleName = "splats",
        order: Order = Order.DEPTH,
    ) -> DeviceFrame:
        """As `render_deep`, but the frame stays on the device.

        It is valid until this renderer's next frame.
        """
        shape = camera.height, camera.width
        if depth_limit is not None and depth_limit.shape != shape:
            raise ValueError(f"The depth limit's shape is {depth_limit.shape}, not the frame's {shape}")
        check_frame_size(camera)
        with self.backend.lock:
            depth = self.pipeline.buffer("depth", plane_bytes(camera))
            deep = Deep(depth=depth.data_ptr(), style=Style[style.upper()], order=order)
            deep.aperture_sigma, deep.inverse_focus = camera.aperture_sigma, 1 / camera.focus_distance
            if depth_limit is not None:
                limit = self.pipeline.buffer("depth_limit", plane_bytes(camera))
                limit.write(np.ascontiguousarray(depth_limit, np.float32))
                deep.limit = limit.data_ptr()
            pixels = self._draw(instances, camera, background, for_blender, deep)
            return DeviceFrame(pixels, Array(depth, shape, pixels.dtype))

    def _draw(
        self,
        instances: Sequence[Instance],
        camera: Camera,
        background: Colour | None,
        for_blender: bool,
        deep: Deep | None = None,
    ) -> Array:
        output = Output.PIXELS
        if for_blender:
            output = Output.BLENDER_TRANSPARENT if background is None else Output.BLENDER_OPAQUE
        instances = self._drawn(instances, camera)
        image, self.status = self.pipeline.draw(instances, camera, background or BLACK, output, deep)
        return Array(image, (camera.height, camera.width, 4), np.dtype(np.float32))

    def _drawn(self, instances: Sequence[Instance], camera: Camera) -> Sequence[Instance]:
        """Returns the instances to draw.

        A subclass may substitute others, such as coarser levels of detail.
        """
        return instances


def _floats(array: Array, copy: bool) -> NDArray[np.float32]:
    values = array.buffer.read(array.nbytes).view(np.float32).reshape(array.shape)
    return values.copy() if copy else values

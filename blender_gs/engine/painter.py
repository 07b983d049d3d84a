"""Reads a viewport's settings and what Blender has drawn in it, and puts a frame of splats among that."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.pixels import to_linear
from ..kernels.elements.packing import NORMAL_OFFSET
from ..scene.appearance.colors import film_background, to_working_space
from ..scene.settings import ENGINE_ID
from ..scene.splats.splat_objects import has_splats
from ..viewing.packed_frame import PackedFrame
from ..viewing.surfaces import Depths, without_overlays
from .splat_shader import Paint, splat_shader

type Triple = tuple[float, float, float]

CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))
EMPTY = PackedFrame(
    np.full((1, 1), NORMAL_OFFSET, np.uint32).view(np.float32), np.ones((1, 1), np.float32), 0.0
)


CURSOR_RADIUS = 11  # pixels: its ring, at interface scale 1


class Drawn(NamedTuple):
    """The active frame buffer's content, bottom row first."""

    depth: Depths
    overlays: NDArray[np.uint8]  # sRGB and alpha

    @classmethod
    def read(cls, *, has_overlays: bool) -> Self:
        source = gpu.state.active_framebuffer_get()
        _, _, width, height = box = source.viewport_get()
        depth = np.empty((height, width), np.float32)
        source.read_depth(*box, data=_buffer("FLOAT", depth))
        if not has_overlays:
            return cls(depth, np.zeros((1, 1, 4), np.uint8))
        overlays = np.empty((height, width, 4), np.uint8)
        source.read_color(*box, 4, 0, "UBYTE", data=_buffer("UBYTE", overlays))
        return cls(depth, overlays)

    def surfaces(self) -> Depths:
        return without_overlays(self.depth, self.overlays[..., 3])


@dataclass(frozen=True)
class Look:
    """The viewport's settings that bear on the painting. Colours are linear."""

    x_ray: float | None = None  # how opaque it leaves meshes
    is_editing: bool = False  # whether a splat object is in Edit Mode
    is_side_view: bool = False
    backdrop: tuple[float, ...] = (0, 0, 0, 0)
    cursor: Triple = (0, 0, 0)  # x, y and radius in pixels
    selection: tuple[Triple, Triple] = ((0, 0, 0), (0, 0, 0))


class Painter:
    def __init__(self) -> None:
        self._textures: dict[str, gpu.types.GPUTexture] = {}
        self._depth_origin = 0.0

    def take(self, frame: PackedFrame) -> None:
        self._textures = {"colors": texture(frame.colours), "pairs": texture(frame.pairs)}
        self._depth_origin = frame.depth_origin

    def paint(self, paint: Paint, drawn: Drawn, camera: Camera, look: Look, *, is_cut: bool) -> None:
        """Paints the frame.

        One that `is_cut` already ends at the meshes; any other is depth-tested pixel by pixel.
        """
        if not self._textures:
            self.take(EMPTY)
        primaries = np.eye(3, 4, dtype=np.float32)[None]
        if paint is Paint.INTO_SCENE:
            to_working_space(primaries)
        settings = [
            (camera.near, camera.far if camera.orthographic else 1 / camera.far, camera.orthographic, paint),
            (
                0 if look.x_ray is None else 1 - look.x_ray,
                look.x_ray is not None,
                look.is_editing,
                look.is_side_view,
            ),
            look.backdrop,
            (*look.cursor, is_cut and look.x_ray is None),
            *((*tone, 0) for tone in look.selection),
            *primaries[0],
            (self._depth_origin, 0, 0, 0),
        ]
        block = gpu.types.GPUUniformBuf(np.array(settings, np.float32).tobytes())
        textures = self._textures | {
            "depths": texture(drawn.depth),
            "overlays": texture(as_floats(drawn.overlays)),
        }
        shader = splat_shader()
        shader.bind()
        shader.uniform_block("settings", block)
        for name, each in textures.items():
            shader.uniform_sampler(name, each)
        gpu.state.depth_test_set("NONE")
        gpu.state.blend_set("MULTIPLY" if paint is Paint.HIDE_OVERLAYS else "ALPHA_PREMULT")
        batch_for_shader(shader, "TRI_STRIP", {"corner": CORNERS}).draw(shader)
        gpu.state.blend_set("NONE")


def texture(values: NDArray[np.float32]) -> gpu.types.GPUTexture:
    """Uploads a texture of one channel, which is not filtered, or of four, which are."""
    has_colour = values.ndim == 3
    size, data = values.shape[1::-1], _buffer("FLOAT", values)
    made = gpu.types.GPUTexture(size, format="RGBA32F" if has_colour else "R32F", data=data)
    made.filter_mode(has_colour)
    return made


def as_floats(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Packs each RGBA pixel into a float, since Blender uploads only floats.

    Dropping red's two lowest bits keeps the floats from being NaN or subnormal.
    """
    words = pixels.view(np.uint32)[..., 0] >> 2
    words += NORMAL_OFFSET
    return words.view(np.float32)


def _buffer(kind: str, values: NDArray[Any]) -> gpu.types.Buffer:
    """Returns a GPU buffer that shares the array's memory."""
    return gpu.types.Buffer(kind, values.size, values.reshape(-1))


def is_splat_engine(context: bpy.types.Context) -> bool:
    return bool(context.space_data.shading.type == "RENDERED" and context.engine == ENGINE_ID)


def lacks_mesh_depth(context: bpy.types.Context) -> bool:
    """Tells whether the depth buffer lacks the meshes.

    EEVEE and Cycles fill it only while overlays are on.
    """
    space = context.space_data
    is_rendered = space.shading.type == "RENDERED" and context.engine != "BLENDER_WORKBENCH"
    return bool((is_rendered or space.shading.type == "MATERIAL") and not space.overlay.show_overlays)


def read_look(context: bpy.types.Context) -> Look:
    space, view, theme = context.space_data, context.region_data, context.preferences.themes[0].view_3d
    background = film_background(context.scene) if space.shading.type == "RENDERED" else None
    cursor = location_3d_to_region_2d(context.region, view, context.scene.cursor.location)
    radius = CURSOR_RADIUS * context.preferences.system.ui_scale
    return Look(
        x_ray=_x_ray(space.shading),
        is_editing=context.mode == "EDIT_POINTCLOUD" and has_splats(context.edit_object),
        is_side_view=view.is_orthographic_side_view and not view.is_perspective,
        backdrop=(*_linear(background), 1) if background else (0, 0, 0, 0),
        cursor=(cursor.x, cursor.y, radius) if cursor and space.overlay.show_cursor else (0, 0, 0),
        selection=(_linear(theme.object_active), _linear(theme.object_selected)),
    )


def _x_ray(shading: bpy.types.View3DShading) -> float | None:
    if shading.type == "WIREFRAME":
        return shading.xray_alpha_wireframe if shading.show_xray_wireframe else None
    is_on = shading.type == "SOLID" and shading.show_xray and shading.xray_alpha < 1
    return shading.xray_alpha if is_on else None


def _linear(srgb: Triple) -> Triple:
    red, green, blue = to_linear(np.array(srgb, np.float32)).tolist()
    return red, green, blue

"""A capture camera's photo, or the splats as that camera would have photographed them, over its frame."""

from functools import cache

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.pixels import to_linear
from ..core.vignette import vignetted
from ..film.quality import USUAL_PHOTO_SIZE
from ..jobs import live
from ..raster.renderer import Renderer
from ..scene import cameras
from ..scene.captures.capture_files import WARP_KEY
from ..scene.splats import splat_objects
from ..scene.splats.attributes import Provenance
from ..viewing.picture import Subject
from .painter import texture
from .splat_shader import COLOR_FUNCTIONS
from .viewport_scene import Shown

PLAIN_WARP = (0, 0, 1, 0, 0, 1, 1, 1)

VERTEX = "void main() { uv = source; gl_Position = vec4(place, 0.0, 1.0); }"
FRAGMENT = """
void main()
{
  vec2 margin = 0.5 / vec2(textureSize(picture, 0)); /* or the opposite edge would blend in */
  vec4 tone = texture(picture, clamp(uv, margin, 1.0 - margin));
  bool is_inside = min(uv.x, uv.y) >= 0.0 && max(uv.x, uv.y) <= 1.0;
  result = vec4(is_inside ? gs_light(gs_srgb(tone.rgb) * tone.a, false) : vec3(0.0), 1.0);
}
"""


class Comparison:
    def __init__(self) -> None:
        self._key: object = None
        self._render: gpu.types.GPUTexture | None = None

    def draw_render(
        self, context: bpy.types.Context, obj: bpy.types.Object, renderer: Renderer, shown: list[Shown]
    ) -> None:
        """Draws the splats as training drew them: at that size, over black, and with the lens's vignette."""
        provenance, camera = (
            provenance_for(obj, shown),
            cameras.photo_camera(obj, context.evaluated_depsgraph_get()),
        )
        scale = min((provenance.photo_size or USUAL_PHOTO_SIZE) / max(camera.width, camera.height), 1)
        camera = camera.resized(max(round(camera.width * scale), 1), max(round(camera.height * scale), 1))
        subject = Subject([each.instance for each in shown], camera, context.scene.gs_view.style)
        key = subject.view_key(), subject.content_key(), provenance.vignette
        if key != self._key:
            pixels = renderer.render_deep(subject.instances, camera, style=subject.style).pixels
            pixels[..., :3], pixels[..., 3] = to_linear(vignetted(pixels, provenance.vignette)), 1
            self._render, self._key = texture(pixels[::-1].copy()), key
        _draw_over_frame(context, camera, self._render, PLAIN_WARP)


def draw_photo(context: bpy.types.Context, obj: bpy.types.Object) -> None:
    """Draws the camera's photo without its lens distortion, so that it lines up with the render."""
    image = next((each.image for each in obj.data.background_images if each.image), None)
    if not image or not image.size[0]:
        raise UserError(f'The photo of "{obj.name}" was not found. Relink the capture in the Splats tab.')
    camera = cameras.photo_camera(obj, context.evaluated_depsgraph_get())
    _draw_over_frame(context, camera, gpu.texture.from_image(image), obj.data.get(WARP_KEY, PLAIN_WARP))


def provenance_for(camera: bpy.types.Object, shown: list[Shown]) -> Provenance:
    """Returns the metadata of the largest model that is shown, preferring those of the
    camera's own capture.
    """
    root = camera.original.parent
    shown = [each for each in shown if root and root in (each.owner, each.owner.parent)] or shown
    if not shown:
        return Provenance()
    owner, training = max(shown, key=lambda each: each.instance.model.count).owner, live.current
    if training and training.splats and owner.session_uid == training.root_uid:
        return Provenance(vignette=training.splats.vignette, photo_size=training.splats.photo_size)
    return splat_objects.read_provenance(owner)


def _draw_over_frame(
    context: bpy.types.Context, camera: Camera, picture: gpu.types.GPUTexture, warp: tuple[float, ...]
) -> None:
    """Draws a picture over the camera's frame.

    `warp` is a square grid over the frame, which holds positions in the picture. Both count from the top.
    """
    sources = np.array(warp, np.float32).reshape(-1, 2) * (1, -1) + (0, 1)
    side = round(len(sources) ** 0.5)
    view = cameras.viewport_camera(context.region_data, 2, 2)
    across = (np.linspace(0, camera.width, side) - camera.cx) / camera.fx * view.fx + view.cx - 1
    down = (np.linspace(0, camera.height, side) - camera.cy) / camera.fy * view.fy + view.cy - 1
    places = np.stack(np.meshgrid(across, -down), axis=-1).reshape(-1, 2)
    content = {"place": places.astype(np.float32), "source": sources.astype(np.float32)}
    shader = _shader()
    shader.bind()
    shader.uniform_sampler("picture", picture)
    gpu.state.depth_test_set("NONE")
    gpu.state.blend_set("NONE")
    batch_for_shader(shader, "TRIS", content, indices=_grid_triangles(side)).draw(shader)


def _grid_triangles(side: int) -> NDArray[np.int32]:
    firsts = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return np.add(firsts, (0, 1, side, 1, side + 1, side), dtype=np.int32).reshape(-1, 3)


@cache
def _shader() -> gpu.types.GPUShader:
    between = gpu.types.GPUStageInterfaceInfo("gs_comparison")
    between.smooth("VEC2", "uv")
    info = gpu.types.GPUShaderCreateInfo()
    info.sampler(0, "FLOAT_2D", "picture")
    info.vertex_in(0, "VEC2", "place")
    info.vertex_in(1, "VEC2", "source")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(VERTEX)
    info.fragment_source(COLOR_FUNCTIONS + FRAGMENT)
    return gpu.shader.create_from_info(info)

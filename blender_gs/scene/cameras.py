"""Cameras to and from Blender, whose cameras look along -Z with Y up."""

import math

import bpy
import numpy as np
from mathutils import Matrix

from ..core.camera import Camera
from ..core.errors import UserError
from ..film.lens import Lens
from ..film.views import Panorama, View
from .splats.attributes import SKY
from .temporary_settings import assign

DEFAULT_CLIP_END = 100  # that of the start-up camera. A shorter one is the user's choice.
# From Blender's camera axes to COLMAP's, and back.
FLIP = np.diag([1.0, -1.0, -1.0, 1.0])
STARTUP_CAMERA_LOCATION = (7.3589, -6.9258, 4.9583)
TINY = 1e-5  # for an f-stop or a focus distance of zero

_fitted_for: object = None  # what `fit_photos` last saw, so that it does not visit each camera at each update


def new_camera_object(name: str, camera: Camera) -> bpy.types.Object:
    """Makes a camera object.

    Its intrinsics are exact once `use_photo_format` has given the scene the photo's size and pixel aspect.
    """
    data = bpy.data.cameras.new(name)
    photo = data.gs_photo
    photo.width, photo.height, photo.focal_ratio = camera.width, camera.height, camera.fx / camera.fy
    data.sensor_fit = "HORIZONTAL"
    data.lens = camera.fx * data.sensor_width / camera.width
    data.shift_x = (camera.width / 2 - camera.cx) / camera.width
    data.shift_y = (camera.cy - camera.height / 2) * photo.focal_ratio / camera.width
    data.clip_start = camera.near
    obj = bpy.data.objects.new(name, data)
    obj.rotation_mode = "QUATERNION"  # Euler angles lose precision near their poles
    obj.location, obj.rotation_quaternion, _ = Matrix(camera.camera_to_world @ FLIP).decompose()
    return obj


def is_photo_camera(obj: bpy.types.Object | None) -> bool:
    return obj is not None and obj.type == "CAMERA" and obj.data.gs_photo.width > 0


def has_own_camera(scene: bpy.types.Scene) -> bool:
    """Whether the scene's camera is one that its user set up: not a photo's, nor the start-up file's."""
    camera = scene.camera
    if camera is None or is_photo_camera(camera):
        return False
    moved = not np.allclose(camera.location, STARTUP_CAMERA_LOCATION, atol=1e-3)
    return bool(moved or camera.animation_data or camera.constraints or camera.parent)


def use_photo_format(scene: bpy.types.Scene, camera: bpy.types.Object) -> None:
    photo, render = camera.data.gs_photo, scene.render
    render.resolution_x, render.resolution_y = photo.width, photo.height
    # Blender allows no aspect below 1.
    render.pixel_aspect_x = max(1, 1 / photo.focal_ratio)
    render.pixel_aspect_y = max(1, photo.focal_ratio)


def fit_photos(scene: bpy.types.Scene, *_: object) -> None:
    """Keeps each background photo as wide as its camera's frame and in its own shape, in any format.

    Blender has no such Frame Method. It is Crop in a frame that is wider than the photo, and else Fit.
    """
    global _fitted_for
    render = scene.render
    frame = render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
    if _fitted_for == (state := (scene.session_uid, frame, len(bpy.data.cameras), len(bpy.data.images))):
        return
    _fitted_for = state
    for data in bpy.data.cameras:
        if data.gs_photo.width and data.is_editable and data.background_images:
            _fit_photo(data.background_images[0], data.gs_photo, frame)


def _fit_photo(
    background: bpy.types.CameraBackgroundImage, photo: bpy.types.PropertyGroup, frame: float
) -> None:
    shape = photo.width / (photo.height * photo.focal_ratio)
    is_turned = (
        abs(math.sin(background.rotation)) > 0.5
    )  # Blender fits the photo as stored, and then turns it
    stored, pixel = (1 / shape, 1 / photo.focal_ratio) if is_turned else (shape, photo.focal_ratio)
    method = "STRETCH" if math.isclose(stored, frame, rel_tol=1e-4) else "CROP" if frame > stored else "FIT"
    assign(background, "frame_method", method)
    if is_turned and not math.isclose(background.scale, stored, rel_tol=1e-6):
        background.scale = stored
    image = background.image
    if image and image.is_editable and not math.isclose(image.display_aspect[1], pixel, rel_tol=1e-6):
        image.display_aspect = 1, pixel


def use_video_format(scene: bpy.types.Scene) -> None:
    """Turns a photo's format into one that video codecs take: square pixels and even sides."""
    render = scene.render
    photos = {(data.gs_photo.width, data.gs_photo.height) for data in bpy.data.cameras}
    if (render.resolution_x, render.resolution_y) in photos:
        render.resolution_x -= render.resolution_x % 2
        render.resolution_y -= render.resolution_y % 2
    aspect = render.pixel_aspect_y / render.pixel_aspect_x
    if any(abs(data.gs_photo.focal_ratio - aspect) < 1e-6 for data in bpy.data.cameras):
        render.pixel_aspect_x = render.pixel_aspect_y = 1


def render_camera(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, width: int, height: int) -> View:
    """The view through an evaluated camera object."""
    data = obj.data
    kind = obj.type == "CAMERA" and (data.panorama_type if data.type == "PANO" else data.type)
    if kind not in {"PERSP", "ORTHO", "EQUIRECTANGULAR"}:
        raise UserError(
            f'Splats need a perspective, orthographic or equirectangular camera, which "{obj.name}" is not. '
            "Choose its type in its Lens panel."
        )
    if not obj.matrix_world.determinant():
        raise UserError(f'The camera "{obj.name}" is scaled to zero, so it faces nowhere.')
    # As in Blender's own engines, a camera's scale does not change its view.
    view = np.linalg.inv(np.array(obj.matrix_world.normalized()))
    if kind == "EQUIRECTANGULAR":
        longitudes = _shifted(data.longitude_min, data.longitude_max, data.shift_x)
        latitudes = _shifted(data.latitude_min, data.latitude_max, data.shift_y)
        if data.longitude_min == data.longitude_max or data.latitude_min == data.latitude_max:
            raise UserError(f'The panorama of "{obj.name}" spans no angle. Set its Min and Max apart.')
        return Panorama(
            width, height, FLIP @ view, data.clip_start, far_clip(data.clip_end), longitudes, latitudes
        )
    render = depsgraph.scene.render
    projection = obj.calc_matrix_camera(
        depsgraph, x=width, y=height, scale_x=render.pixel_aspect_x, scale_y=render.pixel_aspect_y
    )
    far = data.clip_end if kind == "ORTHO" else far_clip(data.clip_end)
    return _camera(view, np.array(projection), (width, height), (data.clip_start, far))


def far_clip(clip_end: float) -> float:
    """Where splats are cut off. A trained sky lies beyond Blender's default Clip End, and must not vanish."""
    has_sky = any(cloud.users and SKY in cloud.attributes for cloud in bpy.data.pointclouds)
    return np.inf if has_sky and clip_end > 0.9 * DEFAULT_CLIP_END else clip_end


def camera_lens(obj: bpy.types.Object) -> Lens | None:
    """The depth of field of an evaluated camera object, with the aperture that Cycles gives it."""
    data, dof = obj.data, obj.data.dof
    if not dof.use_dof:
        return None
    distance = dof.focus_distance
    if target := dof.focus_object:
        bone = target.pose and target.pose.bones.get(dof.focus_subtarget)
        place = (target.matrix_world @ bone.matrix if bone else target.matrix_world).translation
        axis = obj.matrix_world.col[2].xyz.normalized()
        distance = abs(axis.dot(place - obj.matrix_world.translation))
    diameter = (1 if data.type == "ORTHO" else data.lens / 1000) / max(dof.aperture_fstop, TINY)
    return Lens(
        diameter / 2, max(distance, TINY), dof.aperture_blades, dof.aperture_rotation, dof.aperture_ratio
    )


def _shifted(low: float, high: float, shift: float) -> tuple[float, float]:
    return low + shift * (high - low), high + shift * (high - low)


def photo_camera(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Camera:
    """The view through an evaluated camera of a capture, in its photo's format whatever the scene's is."""
    data, photo = obj.data, obj.data.gs_photo
    projection = obj.calc_matrix_camera(depsgraph, x=photo.width, y=photo.height, scale_y=photo.focal_ratio)
    view, size = np.linalg.inv(np.array(obj.matrix_world.normalized())), (photo.width, photo.height)
    return _camera(view, np.array(projection), size, (data.clip_start, data.clip_end))


def viewport_camera(view: bpy.types.RegionView3D, width: int, height: int) -> Camera:
    projection = np.array(view.window_matrix)
    # The clipping planes are where the projected depth is -1 and 1.
    z, w = (np.linalg.inv(projection) @ [[0, 0], [0, 0], [-1, 1], [1, 1]])[2:]
    # In float32, a far plane ten million times the near one lands at or past infinity.
    far = -z[1] / w[1] if w[1] > 0 else np.inf
    return _camera(np.array(view.view_matrix), projection, (width, height), (-z[0] / w[0], far))


def _camera(
    view: np.ndarray, projection: np.ndarray, size: tuple[int, int], clip: tuple[float, float]
) -> Camera:
    (width, height), (near, far) = size, clip
    orthographic = bool(projection[3, 3] == 1)
    centre_x, centre_y = projection[:2, 3] if orthographic else -projection[:2, 2]
    world_to_camera = FLIP @ view
    # An orthographic viewport also sees behind its eye. Stepping back changes nothing else.
    step_back = 1 - near if near <= 0 else 0
    world_to_camera[2, 3] += step_back
    return Camera(
        width,
        height,
        fx=projection[0, 0] * width / 2,
        fy=projection[1, 1] * height / 2,
        cx=(1 + centre_x) * width / 2,
        cy=(1 - centre_y) * height / 2,
        world_to_camera=world_to_camera,
        near=near + step_back,
        far=far + step_back,
        orthographic=orthographic,
    )

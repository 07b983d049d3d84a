"""A shot: one input picture, which is a photo or a video frame, and what its EXIF says about it."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pycolmap
from PIL import ExifTags, Image

from ..photo_file import Size, exif_of, opened, orientations

type Fix = tuple[float, float, float]  # latitude and longitude in degrees, and altitude in metres or NaN

# Features are found in a working copy with this many pixels, so that limits in pixels suit all footage.
LEAST_AREA, MOST_AREA, MOST_ENLARGEMENT = 0.7e6, 1.45e6, 2
FULL_FRAME_DIAGONAL = 43.27  # millimetres


@dataclass(frozen=True)
class Shot:
    name: str  # below the capture's images
    photo: Path
    mask: Path | None  # the user's
    size: Size
    orientation: int  # the EXIF orientation that shows it upright
    is_frame: bool  # of a video
    body: str  # the camera's model
    lens: str  # all that EXIF says of the lens and its zoom
    focal_35: float  # the equivalent focal length, or 0
    time: str  # sorts by when it was taken, or is empty
    fix: Fix | None
    is_shuffled: bool = False  # its neighbours in the order of names or times show other views

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def sequence(self) -> tuple[str, str]:
        """A key that the pictures of one run, taken one after another, share."""
        return self.name if self.is_shuffled else self.folder, self.body

    @property
    def camera(self) -> tuple[Size, str, str]:
        """A key that pictures with the same intrinsics share. Without EXIF, a folder stands for a camera."""
        return self.size, self.body or self.folder, self.lens

    @property
    def may_be_panorama(self) -> bool:
        return abs(self.size[0] - 2 * self.size[1]) <= 2

    @property
    def scale(self) -> float:
        """The factor from the photo to its working copy.

        A panorama holds several views, and gets more pixels.
        """
        area = math.prod(self.size) / (2 if self.may_be_panorama else 1)
        return min(math.sqrt(min(max(area, LEAST_AREA), MOST_AREA) / area), MOST_ENLARGEMENT)

    @property
    def working_size(self) -> Size:
        width, height = (max(1, int(side * self.scale + 1e-6)) for side in self.size)
        return width, height

    def stated_focal(self) -> float | None:
        """Returns the focal length from EXIF in the working copy's pixels, or None."""
        if self.focal_35:
            return self.focal_35 / FULL_FRAME_DIAGONAL * math.hypot(*self.size) * self.scale
        with suppress(ValueError, RuntimeError):  # a format that only Pillow reads
            # pycolmap knows the sensors of many cameras.
            if self.body and (camera := pycolmap.infer_camera_from_image(self.photo)).has_prior_focal_length:
                return float(camera.focal_length * self.scale)
        return None


def read_shot(name: str, photo: Path, mask: Path | None, *, is_frame: bool) -> Shot:
    tags = ExifTags.Base
    with opened(photo) as image:
        exif, size, orientation = exif_of(image), image.size, orientations(image)[1]
        details, fix = exif.get_ifd(ExifTags.IFD.Exif), _fix(exif)
    lens = [details.get(tag) for tag in (tags.LensModel, tags.FocalLength, tags.FocalLengthIn35mmFilm)]
    focal_35 = lens[2] if isinstance(lens[2], int) else 0
    time = str(details.get(tags.DateTimeOriginal, "")).strip(" :0\0")[:1] and (
        f"{details[tags.DateTimeOriginal]}.{details.get(tags.SubsecTimeOriginal, '')}"
    )
    body = str(exif.get(tags.Model, ""))
    return Shot(name, photo, mask, size, orientation, is_frame, body, repr(lens), focal_35, time, fix)


def in_order(shots: list[Shot]) -> list[Shot]:
    """Sorts by sequence, and within each by time if all have one, since a camera's
    numbers wrap after 9999.
    """
    sequences: dict[tuple[str, str], list[Shot]] = {}
    for shot in shots:
        sequences.setdefault(shot.sequence, []).append(shot)
    for sequence in sequences.values():
        if all(shot.time for shot in sequence):
            sequence.sort(key=lambda shot: shot.time)
    return [shot for sequence in sequences.values() for shot in sequence]


def _fix(exif: Image.Exif) -> Fix | None:
    gps, tags = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
    try:
        latitude, longitude = (
            sum(float(part) / 60**place for place, part in enumerate(gps[tag]))
            for tag in (tags.GPSLatitude, tags.GPSLongitude)
        )
        altitude = float(gps.get(tags.GPSAltitude, math.nan))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    if not (latitude + longitude > 0 and latitude <= 90 and longitude <= 180):  # zeros stand for no fix
        return None
    return (
        -latitude if gps.get(tags.GPSLatitudeRef) == "S" else latitude,
        -longitude if gps.get(tags.GPSLongitudeRef) == "W" else longitude,
        -altitude if gps.get(tags.GPSAltitudeRef) in {1, b"\1"} else altitude,
    )

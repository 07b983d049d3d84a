"""A video's chosen frames as photos: upright, with square pixels, and in sRGB."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from ...core.errors import UserError
from ...core.progress import Observer
from ...core.threads import map_ahead
from ...formats.refusals import check_not_lfs_pointer
from . import hdr
from .spacing import GREY_SIDE, Grey, well_spaced

LEAST_FRAMES = 40  # a short clip takes smaller steps, to give about this many; a long one gives one a second
# FFmpeg goes by a file's content, and would open whatever a playlist that is named .mp4 lists.
ONLY_THE_FILE = {"format_whitelist": "mov,matroska,avi,mpegts,mxf", "protocol_whitelist": "file"}
COMBED = 0.95  # in one moment's picture, neighbouring rows differ by 0.5 to 0.85 of what rows two apart do
BT709, UNSPECIFIED = 1, 2  # in ITU-T H.273


def frame_count(path: Path) -> int:
    """About how many frames it has. A file that is no video is refused here, before any long work."""
    with _open(path) as container:
        stream = container.streams.video[0]
        seconds = (container.duration or 0) / av.time_base
        return max(int(stream.frames or seconds * (stream.average_rate or 30)), 1)


def write_frames(path: Path, folder: Path, observer: Observer) -> list[Path]:
    """Each is named by its place in the clip."""
    folder.mkdir(parents=True, exist_ok=True)
    count = frame_count(path)
    with _open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        patience = min(count / LEAST_FRAMES, float(stream.average_rate or 30))
        aspect = float(stream.sample_aspect_ratio or 1)

        def write(numbered: tuple[int, Any]) -> Path:
            photo = folder / f"{numbered[0]:06}.jpg"
            _picture(numbered[1], aspect).save(photo, quality=95, subsampling=0)
            return photo

        photos = list(map_ahead(write, well_spaced(_decode(path, container, count, observer), patience)))
    if not photos:
        raise UserError(f"The video {path} has no frame that can be read. Copy it from the camera again.")
    return photos


def _open(path: Path) -> Any:
    try:
        container = av.open(path.absolute(), container_options=ONLY_THE_FILE)
    except av.FFmpegError as error:
        if not isinstance(error, OSError):
            check_not_lfs_pointer(path)
        cause = "it is damaged or cut short" if path.stat().st_size else "it is empty"
        cause = str(error.strerror) if isinstance(error, PermissionError) else cause
        raise UserError(f"Cannot read the video {path}: {cause}. Copy it from the camera again.") from error
    if not container.streams.video:
        container.close()
        raise UserError(f"{path} holds no pictures. Choose a video.")
    return container


def _decode(
    path: Path, container: Any, count: int, observer: Observer
) -> Iterator[tuple[tuple[int, Any], Grey]]:
    reformatter, index, is_damaged = VideoReformatter(), 0, False
    what = f"Choosing frames of {path.name}"
    try:
        for index, frame in enumerate(container.decode(video=0)):
            if index % (count // 200 + 1) == 0 or observer.should_stop():
                observer.advance(what, min(index, count), count)
            scale = min(1, GREY_SIDE / max(frame.width, frame.height))
            size = max(8, round(frame.width * scale)), max(8, round(frame.height * scale))
            if not frame.is_corrupt:
                grey = reformatter.reformat(frame, *size, "gray", interpolation="AREA")
                yield (index, frame), np.asarray(grey.to_ndarray(), np.uint8)
    except av.FFmpegError:
        is_damaged = True
    observer.count(what, count, count)
    if is_damaged or index + 1 < 0.8 * count:
        observer.note(
            f"{path} ends after {index + 1} of about {count} frames. If it was cut short, copy it again."
        )


def _picture(frame: Any, aspect: float) -> Image.Image:
    is_untagged_hd = frame.colorspace == UNSPECIFIED and min(frame.width, frame.height) > 576
    picture: Image.Image = frame.to_image(
        width=round(frame.width * aspect),
        src_colorspace=BT709 if is_untagged_hd else None,  # as players assume
        interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT,
    )
    if frame.color_trc in {hdr.PQ, hdr.HLG}:
        picture = picture.filter(hdr.to_srgb(frame.color_trc))
    return _as_displayed(_deinterlaced(picture), frame)


def _deinterlaced(picture: Image.Image) -> Image.Image:
    """An interlaced frame holds two moments in alternate rows. Of those, the upper rows' is kept.

    The pixels decide: converters drop the flag, and cameras set it on frames that hold one moment.
    """
    width, height = picture.size
    grey = np.asarray(
        picture.resize((width // 4 + 1, height), Image.Resampling.NEAREST).convert("L"), np.int16
    )
    if height < 8 or np.abs(grey[1:] - grey[:-1]).mean() <= COMBED * np.abs(grey[2:] - grey[:-2]).mean():
        return picture
    rows = np.array(picture)
    field = np.pad(rows[::2], ((1, 2), (0, 0), (0, 0)), "edge").astype(np.int16)
    between = (9 * (field[1:-2] + field[2:-1]) - field[:-3] - field[3:] + 8) >> 4  # a cubic's midpoint
    rows[1::2] = between[: height // 2].clip(0, 255)
    return Image.fromarray(rows)


def _as_displayed(picture: Image.Image, frame: Any) -> Image.Image:
    """Phones store frames as the sensor lies, with a matrix that turns them, or mirrors a selfie."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    (x_to_x, x_to_y), (y_to_x, y_to_y) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]
    across, down = x_to_x, y_to_y
    if abs(x_to_y) > abs(x_to_x):
        picture, across, down = picture.transpose(Image.Transpose.TRANSPOSE), y_to_x, x_to_y
    picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if across < 0 else picture
    return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if down < 0 else picture

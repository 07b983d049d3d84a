"""A video's chosen frames as photos: upright, with square pixels, and in sRGB."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from ...core.errors import UserError
from ...core.threads import map_ahead
from ...formats.refusals import check_not_lfs_pointer
from . import hdr
from .spacing import GREY_SIDE, Grey, well_spaced
from .watcher import Watcher

LEAST_FRAMES = 40  # a short clip takes smaller steps, to give about this many; a long one gives one a second
# FFmpeg goes by a file's content, and would open whatever a playlist that is named .mp4 lists.
ONLY_THE_FILE = {"format_whitelist": "mov,matroska,avi,mpegts,mxf", "protocol_whitelist": "file"}
BT709, UNSPECIFIED = 1, 2  # in ITU-T H.273


def frame_count(path: Path) -> int:
    """About how many frames it has. A file that is no video is refused here, before any long work."""
    with _open(path) as container:
        stream = container.streams.video[0]
        seconds = (container.duration or 0) / av.time_base
        return max(int(stream.frames or seconds * (stream.average_rate or 30)), 1)


def write_frames(path: Path, folder: Path, watcher: Watcher) -> list[Path]:
    """Each is named by its place in the clip."""
    folder.mkdir(parents=True)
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

        frames = watcher.through(
            f"Choosing frames of {path.name}", _decode(path, container, count, watcher), count
        )
        photos = list(map_ahead(write, well_spaced(frames, patience)))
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
    path: Path, container: Any, count: int, watcher: Watcher
) -> Iterator[tuple[tuple[int, Any], Grey]]:
    reformatter, index, is_damaged = VideoReformatter(), 0, False
    try:
        for index, frame in enumerate(container.decode(video=0)):
            scale = min(1, GREY_SIDE / max(frame.width, frame.height))
            size = max(8, round(frame.width * scale)), max(8, round(frame.height * scale))
            if not frame.is_corrupt:
                grey = reformatter.reformat(frame, *size, "gray", interpolation="AREA")
                yield (index, frame), np.asarray(grey.to_ndarray(), np.uint8)
    except av.FFmpegError:
        is_damaged = True
    if is_damaged or index + 1 < 0.8 * count:
        watcher.note(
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
    return picture.rotate(90 * round(frame.rotation / 90), expand=True)

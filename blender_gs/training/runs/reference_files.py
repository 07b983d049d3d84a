"""The files from which the reference trainer's viewer and scripts learn what a run was trained on."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ...capture.capture import Capture, View
from ...capture.photos import refined_camera
from ...core.files import write_text
from ...formats.cameras_json import write_cameras
from ...formats.ply import write_point_cloud
from ..settings.run_settings import RunSettings
from .run_folder import CAMERAS


def save_reference_files(
    folder: Path, home: Path, capture: Capture, views: Sequence[View], settings: RunSettings, degree: int
) -> None:
    """Writes the files into `folder`, for a run that will end up in `home`."""
    cameras = {view.name: refined_camera(view, settings.photo_width) for view in views}
    write_cameras(folder / CAMERAS, cameras)
    write_point_cloud(folder / "input.ply", capture.points, capture.colors)
    arguments = Namespace(
        sh_degree=degree,
        source_path=str(capture.path),
        model_path=str(home),
        images=_photo_folder(capture),
        depths=str(settings.depths or ""),
        resolution=cameras[views[-1].name].width,
        white_background=settings.background == (1, 1, 1),
        train_test_exp=False,
        data_device="cuda",
        eval=settings.hold_out,
    )
    write_text(folder / "cfg_args", str(arguments))


def _photo_folder(capture: Capture) -> str:
    """Returns the folder that the views' names are relative to, as a path within the capture if it lies
    there.
    """
    folders = {view.photo.parents[: view.name.count("/") + 1][-1] for view in capture.views if view.photo}
    folder = Path(os.path.commonpath(folders))
    return str(folder.relative_to(capture.path) if folder.is_relative_to(capture.path) else folder)

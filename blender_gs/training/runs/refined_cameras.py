"""Refined cameras as a run keeps them: as changes to the capture's own, which hold at any size."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...capture.capture import Capture, View
from ...capture.photos import fitted_camera, refined_camera
from ...core.errors import UserError
from ...core.progress import Observer
from .results import CameraChange
from .run_folder import fingerprint, read_metrics, read_record


def changes_of(views: Iterable[View], capture: Capture) -> dict[str, CameraChange]:
    orders, changes = {view.name: order for order, view in enumerate(capture.views)}, {}
    for view in views:
        if view.refined:
            given, refined = fitted_camera(view), refined_camera(view)
            matrix = refined.world_to_camera @ given.camera_to_world
            changes[view.name] = CameraChange(
                order=orders[view.name], matrix=matrix.round(9).tolist(), zoom=refined.fx / given.fx
            )
    return changes


def as_refined(
    views: Sequence[View], capture: Capture, folder: Path | None, named: Path | None, observer: Observer
) -> list[View]:
    """Returns the views with the cameras that a run refined, if it began with this capture's cameras.

    That is the run that the user has `named`, or else any in `folder`.
    """
    changes: dict[str, CameraChange] | None = None
    with suppress(UserError):
        if (run := named or folder) and read_record(run).cameras == fingerprint(capture):
            changes = read_metrics(run).get("refined_cameras", {})
    if named and changes is None:
        observer.note(f"{named} holds no run of this capture, so the capture's own cameras are used.")
    if not changes:
        return list(views)
    return [_changed(view, changes[view.name]) if view.name in changes else view for view in views]


def _changed(view: View, change: CameraChange) -> View:
    camera, zoom = fitted_camera(view), change["zoom"]
    pose = np.array(change["matrix"]) @ camera.world_to_camera
    return replace(
        view, refined=replace(camera, world_to_camera=pose, fx=zoom * camera.fx, fy=zoom * camera.fy)
    )

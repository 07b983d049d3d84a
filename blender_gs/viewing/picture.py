"""Decides, at each redraw of a viewport, whether its splats are drawn again and how well."""

import math
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ..core.camera import Camera
from ..raster.renderer import Frame, Instance, Renderer, StyleName
from .detail import Detail, details, next_level
from .surfaces import Depths, depth_limit
from .thinning import thinned

REST_SECONDS = 0.15  # changes that follow each other sooner are a movement


class Finish(Enum):
    COARSE = auto()  # as much as there is time for, and not cut by the meshes
    UNCUT = auto()  # in full but for that, so that one frame serves while meshes move
    EXACT = auto()


@dataclass(frozen=True)
class Subject:
    instances: Sequence[Instance]
    camera: Camera
    style: StyleName = "splats"

    def view_key(self) -> object:
        return vars(self.camera) | {"world_to_camera": self.camera.world_to_camera.tobytes()}

    def content_key(self) -> object:
        """It keeps no model alive."""
        places = [(weakref.ref(each.model), each.object_to_world.tobytes()) for each in self.instances]
        return self.style, places


class Picture:
    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self.finish = Finish.EXACT  # of the last frame; any other wants a redraw after REST_SECONDS
        self._clock = clock
        self._level = 0
        self._view: object = None
        self._content: object = None
        self._surfaces: Depths | None = None
        self._changed_at = self._moved_at = self._surfaces_changed_at = self._surfaces_moved_at = -math.inf

    def update(self, renderer: Renderer, subject: Subject, surfaces: Callable[[], Depths]) -> Frame | None:
        """A frame as `for_blender` lays it out, or None if the last still serves.

        `surfaces` gives the depth buffer of whatever can hide splats.
        """
        now = self._clock()
        view, content = subject.view_key(), subject.content_key()
        has_changed = (view, content) != (self._view, self._content)
        # A lone edit is drawn well at once. A camera that starts to move will go on.
        is_moving = view != self._view or (has_changed and now - self._changed_at < REST_SECONDS)
        self._view, self._content = view, content

        if self._level and (is_moving or now - self._moved_at < REST_SECONDS):
            finish, is_due, self._surfaces = Finish.COARSE, has_changed, None
        else:
            finish, needs_cutting = self._finish_for(surfaces(), now)
            is_due = has_changed or needs_cutting or finish is not self.finish
        if not is_due:
            return None
        frame, self.finish = self._draw(renderer, subject, finish), finish
        if has_changed:
            self._changed_at = self._clock()
        if is_moving and finish is Finish.COARSE:
            self._moved_at = self._changed_at
        if self._surfaces_changed_at == now:
            self._surfaces_changed_at = self._clock()
        return frame

    def seconds_to_rest(self) -> float:
        return max(self._moved_at, self._surfaces_moved_at) + REST_SECONDS - self._clock()

    def surface_at(self, x: int, y: int, camera: Camera) -> float:
        """How far away the mesh is that a resting view has at this pixel."""
        is_known = self._surfaces is not None and self._surfaces.shape == (camera.height, camera.width)
        limit = (
            depth_limit(self._surfaces[y : y + 1, x : x + 1], camera)
            if is_known and self._surfaces is not None
            else None
        )
        return math.inf if limit is None else float(limit[0, 0])

    def _finish_for(self, surfaces: Depths, now: float) -> tuple[Finish, bool]:
        """Also whether the last frame was cut by other surfaces than it should be."""
        before, self._surfaces = self._surfaces, surfaces
        have_changed = before is None or not np.array_equal(before, surfaces)
        if have_changed and before is not None:
            if now - self._surfaces_changed_at < REST_SECONDS:
                self._surfaces_moved_at = now
            self._surfaces_changed_at = now
        if self._level and now - self._surfaces_moved_at < REST_SECONDS:
            return Finish.UNCUT, False
        return Finish.EXACT, have_changed

    def _draw(self, renderer: Renderer, subject: Subject, finish: Finish) -> Frame:
        started, camera, limit = self._clock(), subject.camera, None
        ladder = details(camera.width, camera.height)
        level = min(self._level, len(ladder) - 1) if finish is Finish.COARSE else 0
        if finish is Finish.EXACT and self._surfaces is not None:
            limit = depth_limit(self._surfaces, camera)
        frame = draw_detail(renderer, subject, ladder[level], limit)
        wanted = next_level(ladder, level, self._clock() - started)
        # Coarse frames know best how coarse they must be, unless they need not be at all.
        if level or not wanted or not self._level:
            self._level = wanted
        return frame


def draw_detail(renderer: Renderer, subject: Subject, detail: Detail, limit: Depths | None = None) -> Frame:
    models = {each.model for each in subject.instances}
    stand_ins = {model: thinned(model, detail.share, renderer.backend) for model in models}
    instances = [replace(each, model=stand_ins[each.model]) for each in subject.instances]
    camera = subject.camera.resized(detail.width, detail.height)
    return renderer.render_deep(
        instances, camera, None, for_blender=True, depth_limit=limit, style=subject.style
    )

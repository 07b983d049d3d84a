"""Decides, at each redraw of a viewport, whether its splats are drawn again and how well."""

import math
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ..core.camera import Camera
from ..film.light import Vignette
from ..lod.renderer import LodRenderer
from ..raster.renderer import Instance, StyleName
from .detail import details, next_level
from .packed_frame import PackedFrame, packed
from .surfaces import Depths, depth_limit

REST_SECONDS = 0.15  # changes that follow each other sooner are a movement


class Finish(Enum):
    COARSE = auto()  # as much as there is time for, and not cut by the meshes
    UNCUT = auto()  # in full detail but not cut, so that one frame serves while meshes move
    EXACT = auto()


@dataclass(frozen=True)
class Subject:
    instances: Sequence[Instance]
    camera: Camera
    style: StyleName = "splats"
    vignette: Vignette | None = None
    far: float | None = None  # where the splats are cut off, if not at the camera's far plane

    def depth_origin(self) -> float:
        """An orthographic eye is so far away that depths are better measured from the first object."""
        if not (self.camera.orthographic and self.instances):
            return 0.0
        return float(self.camera.world_to_camera[2] @ self.instances[0].object_to_world[:, 3])

    def view_key(self) -> object:
        return vars(self.camera) | {"world_to_camera": self.camera.world_to_camera.tobytes()}

    def content_key(self) -> object:
        """Returns a value that changes whenever the splats do. Its weak references keep no model alive."""
        places = [(weakref.ref(each.model), each.object_to_world.tobytes()) for each in self.instances]
        return self.style, self.vignette, places


class Changes:
    """Tells a lone change from a movement."""

    def __init__(self) -> None:
        self._changed_at = self.moved_at = -math.inf

    def is_moving(self, now: float) -> bool:
        return now - self.moved_at < REST_SECONDS

    def would_move(self, now: float) -> bool:
        return now - self._changed_at < REST_SECONDS

    def note(self, now: float, *, is_movement: bool) -> None:
        self._changed_at = now
        if is_movement:
            self.moved_at = now


class Picture:
    def __init__(
        self, show: Callable[[PackedFrame], object], clock: Callable[[], float] = time.perf_counter
    ) -> None:
        """`show` gets each new frame. Its time counts as the frame's."""
        self.finish = Finish.EXACT  # of the last frame; any other wants a redraw once the view rests
        self._show, self._clock = show, clock
        self._is_slow = False  # whether the last exact frame was late
        self._level = 0  # in `details`, of coarse frames
        self._view: object = None
        self._content: object = None
        # The meshes' depth; None while the view moves, when it is not read.
        self._surfaces: Depths | None = None
        self._subject_changes, self._surface_changes = Changes(), Changes()

    def update(self, renderer: LodRenderer, subject: Subject, surfaces: Callable[[], Depths]) -> None:
        """`surfaces` gives the depth buffer of whatever can hide splats."""
        now, view, content = self._clock(), subject.view_key(), subject.content_key()
        has_changed = (view, content) != (self._view, self._content)
        # A single edit is drawn in full at once. A camera that starts to move is assumed to go on moving.
        moves = view != self._view or (has_changed and self._subject_changes.would_move(now))
        before, meshes_changed, meshes_move = self._surfaces, False, False
        if self._is_slow and (moves or self._subject_changes.is_moving(now)):
            finish, self._surfaces = Finish.COARSE, None
        else:
            self._surfaces = surfaces()
            meshes_changed = before is not None and not np.array_equal(before, self._surfaces)
            meshes_move = meshes_changed and self._surface_changes.would_move(now)
            is_waiting = self._is_slow and (meshes_move or self._surface_changes.is_moving(now))
            finish = Finish.UNCUT if is_waiting else Finish.EXACT

        if has_changed or finish is not self.finish or (meshes_changed and finish is Finish.EXACT):
            self._content = None  # so that a failed drawing is tried again
            self._draw(renderer, subject, finish)
            self._view, self._content, self.finish = view, content, finish
        # The rest time counts from after the drawing, or a slow frame would be mistaken for a pause.
        if has_changed:
            self._subject_changes.note(self._clock(), is_movement=finish is Finish.COARSE)
        if meshes_changed:
            self._surface_changes.note(self._clock(), is_movement=meshes_move)

    def seconds_to_rest(self) -> float:
        return (
            max(self._subject_changes.moved_at, self._surface_changes.moved_at) + REST_SECONDS - self._clock()
        )

    def surface_at(self, x: int, y: int, camera: Camera) -> float:
        """How far away the mesh is that a resting view has at this pixel."""
        if self._surfaces is None:
            return math.inf
        limit = depth_limit(self._surfaces[y : y + 1, x : x + 1], camera)
        return math.inf if limit is None else float(limit[0, 0])

    def _draw(self, renderer: LodRenderer, subject: Subject, finish: Finish) -> None:
        started, camera, limit = self._clock(), subject.camera, None
        if finish is Finish.EXACT and self._surfaces is not None:
            limit = depth_limit(self._surfaces[::-1], camera)
        ladder = details(camera.width, camera.height)
        level = min(self._level, len(ladder) - 1) if finish is Finish.COARSE else 0
        width, height, cell_pixels = ladder[level]
        camera, style = replace(camera.resized(width, height), far=subject.far or camera.far), subject.style
        with renderer.hurried(cell_pixels):
            frame = renderer.draw_deep(subject.instances, camera, depth_limit=limit, style=style)
        self._show(packed(renderer.pipeline, frame, subject.vignette, subject.depth_origin()))

        wanted = next_level(ladder, level, self._clock() - started)
        # Coarse frames know best how coarse they must be. An exact one gives the first guess.
        if finish is Finish.COARSE or not self._is_slow:
            self._level = wanted
        if finish is Finish.EXACT:
            self._is_slow = wanted > 0

"""The part of a RenderEngine that keeps splats on the device and reports what goes wrong."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..core.errors import UserError
from ..scene import preferences
from ..scene.splats import concealment
from .stage import Stage


class FrameEngine:
    """Mix it in before bpy.types.RenderEngine, and define `render_frame(depsgraph, stage, sync)`."""

    render_frame: Callable[[bpy.types.Depsgraph, Stage, Callable[[], None]], None]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stage: Stage | None = None

    def update(self, _data: bpy.types.BlendData, depsgraph: bpy.types.Depsgraph) -> None:
        with _failing_the_render(self):
            self._sync(depsgraph)

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        if self._stage:
            with _failing_the_render(self):
                self.render_frame(depsgraph, self._stage, lambda: self._sync(depsgraph))

    def _sync(self, depsgraph: bpy.types.Depsgraph) -> None:
        # A failure leaves no stage, so nothing half-updated is ever drawn.
        stage, self._stage = self._stage, None
        if not stage or not stage.is_on(preferences.device()):
            stage = Stage(preferences.device())
        # A shot's compositor adds the splats to whatever its scene's engine renders.
        is_shot = depsgraph.scene.gs_shot.is_intact
        stage.sync(depsgraph, lambda obj: not is_shot and concealment.is_seen(obj))
        self._stage = stage


@contextmanager
def _failing_the_render(engine: bpy.types.RenderEngine) -> Iterator[None]:
    """Without a reported error, Blender would write a blank frame and go on to the next."""
    try:
        yield
    except Exception as error:
        message = str(error) or repr(error)
        engine.error_set(message)
        engine.report({"ERROR"}, message)
        if not isinstance(error, UserError):
            raise

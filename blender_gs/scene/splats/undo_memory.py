"""A limit on the splats that the undo history holds.

Each step that rewrites splats keeps a whole copy of them, and Blender's own memory limit does not count Edit
Mode's. So the add-on counts, and has Blender drop the oldest steps. That takes a step of its own.
"""

import bpy

from .point_data import bytes_per_point, point_count

LIMIT_BYTES = 4 << 30


class UndoMemory:
    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._rewritten: set[int] = set()
        self._held = 0
        self._is_time_travel = False

    def clear(self) -> None:
        self._counts, self._held = {}, 0

    def note_undo(self) -> None:
        """The changes that follow add no step, and a step of ours would end the redo history."""
        self._is_time_travel = True

    def note_rewrite(self, cloud: bpy.types.PointCloud) -> None:
        """For a change that leaves the count as it is."""
        self._rewritten.add(cloud.session_uid)

    def watch(self, clouds: set[bpy.types.PointCloud]) -> None:
        """Must see each update, with all splat data."""
        size = 0
        for cloud in clouds:
            uid, count = cloud.session_uid, point_count(cloud)
            if uid in self._rewritten or self._counts.get(uid, count) != count:
                size += self._counts.get(uid, count) * bytes_per_point(cloud)
            self._counts[uid] = count
        was_time_travel, self._is_time_travel, self._rewritten = self._is_time_travel, False, set()
        if size and not was_time_travel:
            self._spend(size)

    def _spend(self, size: int) -> None:
        self._held += size
        if self._held <= LIMIT_BYTES:
            return
        # Leaving room means that not every edit is followed by a step of ours.
        steps = max(int(0.7 * LIMIT_BYTES / size), 2)
        self._held = steps * size
        if bpy.app.background:
            _keep_only(steps)
        else:
            bpy.app.timers.register(lambda: _keep_only(steps))


def _keep_only(steps: int) -> None:
    settings, windows = bpy.context.preferences.edit, bpy.context.window_manager.windows
    usual, was_dirty = settings.undo_steps, bpy.context.preferences.is_dirty
    with bpy.context.temp_override(**({"window": windows[0]} if windows else {})):
        if steps + 2 >= usual or not bpy.ops.ed.undo.poll():
            return
        settings.undo_steps = steps + 2  # with the present state, and this step
        try:
            bpy.ops.ed.undo_push(message="Free Undo Memory")
        finally:
            settings.undo_steps, bpy.context.preferences.is_dirty = usual, was_dirty


history = UndoMemory()

"""Counts the splats that the undo history holds, and asks before dropping any of it.

Each step that rewrites splats keeps a whole copy of them, and Blender's own memory limit does not count Edit
Mode's steps. The history is the user's other work too, so only the user may shorten it.
"""

import bpy

from .point_data import bytes_per_point, point_count

LIMIT_BYTES = 4 << 30
KEPT_SHARE = 0.5  # of the limit, so that the next edit does not ask again
FEWEST_STEPS = 2


class UndoMemory:
    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._rewritten: set[int] = set()
        self._sizes: list[int] = []  # in bytes, of each step that rewrote splats, the newest last
        self._asked_at = 0
        self._was_undo = False

    @property
    def held_bytes(self) -> int:
        """An upper bound, since undo steps of other work push old ones out of the history too."""
        return sum(self._sizes)

    def clear(self) -> None:
        self._counts, self._sizes, self._asked_at = {}, [], 0

    def note_undo(self) -> None:
        """Notes an undo or a redo, whose changes add no step to the history."""
        self._was_undo = True

    def note_rewrite(self, cloud: bpy.types.PointCloud) -> None:
        """Notes a change that keeps the number of splats, which `watch` could not detect."""
        self._rewritten.add(cloud.session_uid)

    def watch(self, clouds: set[bpy.types.PointCloud]) -> None:
        """Adds up the copies that an update has put in the history.

        Call it after each update, with all splat data.
        """
        size = 0
        for cloud in clouds:
            uid, count = cloud.session_uid, point_count(cloud)
            if uid in self._rewritten or self._counts.get(uid, count) != count:
                size += self._counts.get(uid, count) * bytes_per_point(cloud)
            self._counts[uid] = count
        was_undo, self._was_undo, self._rewritten = self._was_undo, False, set()
        steps = bpy.context.preferences.edit.undo_steps
        if size and steps and not was_undo:
            self._sizes = [*self._sizes, size][-steps:]
            # A user who declines is asked again only when the copies have doubled.
            if self.held_bytes > max(LIMIT_BYTES, 2 * self._asked_at) and not bpy.app.background:
                self._asked_at = self.held_bytes
                bpy.app.timers.register(_ask)

    def steps_to_keep(self) -> int:
        newest = range(1, len(self._sizes) + 1)
        fitting = sum(sum(self._sizes[-count:]) <= KEPT_SHARE * LIMIT_BYTES for count in newest)
        return max(fitting, FEWEST_STEPS)

    def drop_old_steps(self, message: str) -> None:
        """Drops old undo steps.

        Blender shortens the history only when it adds a step, so one named `message` is added.
        """
        preferences, steps = bpy.context.preferences, self.steps_to_keep()
        usual, was_dirty = preferences.edit.undo_steps, preferences.is_dirty
        preferences.edit.undo_steps = min(steps + 2, usual)  # with the present state, and the new step
        try:
            bpy.ops.ed.undo_push(message=message)
        finally:
            preferences.edit.undo_steps, preferences.is_dirty = usual, was_dirty
        self._sizes, self._asked_at = self._sizes[-steps:], 0


def _ask() -> None:
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        if bpy.ops.gs.free_undo_memory.poll():
            bpy.ops.gs.free_undo_memory("INVOKE_DEFAULT")


history = UndoMemory()

"""Everything that the add-on registers with Blender, feature by feature."""

from contextlib import ExitStack

from . import animation, capture, editing, files, film, shot, training, viewport

# The side panel shows their panels in this order.
PARTS = tuple(
    feature.PART for feature in (capture, training, viewport, editing, animation, shot, film, files)
)

_undo = ExitStack()


def register() -> None:
    with ExitStack() as undo:  # if one part fails, those before it are unregistered
        for part in PARTS:
            part.register(undo)
        _undo.push(undo.pop_all())


def unregister() -> None:
    _undo.close()

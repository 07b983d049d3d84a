"""Everything that the add-on registers with Blender, feature by feature."""

from . import capture, editing, files, film, shot, training, viewport

# The side panel shows their panels in this order.
PARTS = tuple(feature.PART for feature in (capture, training, viewport, editing, shot, film, files))


def register() -> None:
    for part in PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(PARTS):
        part.unregister()

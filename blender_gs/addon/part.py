"""What one feature registers with Blender."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import bpy

type Handler = Callable[..., None]


class Part(NamedTuple):
    classes: Sequence[type] = ()
    properties: Sequence[tuple[type, str, type]] = ()  # an owner, a name and a property group
    handlers: Sequence[tuple[list[Any], Handler]] = ()
    viewport_drawers: Sequence[tuple[Handler, str]] = ()
    menu_entries: Sequence[tuple[Any, Handler]] = ()
    start: Callable[[], None] = lambda: None  # runs after all of the above are registered
    stop: Callable[[], None] = lambda: None
    releases: Sequence[Callable[[], None]] = ()  # free caches and timers, after `stop`

    def register(self, undo: ExitStack) -> None:
        for cls in self.classes:
            bpy.utils.register_class(cls)
            undo.callback(bpy.utils.unregister_class, cls)
        for owner, name, group in self.properties:
            setattr(owner, name, bpy.props.PointerProperty(type=group))
            undo.callback(delattr, owner, name)
        for handlers, handler in self.handlers:
            handlers.append(bpy.app.handlers.persistent(handler))
            undo.callback(handlers.remove, handler)
        for draw, kind in self.viewport_drawers:
            handle = bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", kind)
            undo.callback(bpy.types.SpaceView3D.draw_handler_remove, handle, "WINDOW")
        for menu, draw in self.menu_entries:
            menu.append(draw)
            undo.callback(menu.remove, draw)
        self.start()
        for release in self.releases:
            undo.callback(release)
        undo.callback(self.stop)

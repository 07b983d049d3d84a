"""What one feature registers with Blender."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import bpy


@dataclass(frozen=True)
class Part:
    classes: Sequence[type] = ()
    properties: Sequence[tuple[type, str, type]] = ()  # an owner, a name and a property group
    handlers: Sequence[tuple[list[Any], Callable[..., None]]] = ()
    menu_entries: Sequence[tuple[Any, Callable[..., None]]] = ()
    start: Callable[[], None] = lambda: None  # after all of the above
    stop: Callable[[], None] = lambda: None

    def register(self) -> None:
        for cls in self.classes:
            bpy.utils.register_class(cls)
        for owner, name, group in self.properties:
            setattr(owner, name, bpy.props.PointerProperty(type=group))
        for handlers, handler in self.handlers:
            handlers.append(bpy.app.handlers.persistent(handler))
        for menu, draw in self.menu_entries:
            menu.append(draw)
        self.start()

    def unregister(self) -> None:
        self.stop()
        for menu, draw in self.menu_entries:
            menu.remove(draw)
        for handlers, handler in self.handlers:
            handlers.remove(handler)
        for owner, name, _ in self.properties:
            delattr(owner, name)
        for cls in reversed(self.classes):
            bpy.utils.unregister_class(cls)

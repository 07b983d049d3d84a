"""Imports that wait until they are used, so that enabling the add-on loads only what Blender registers.

Python 3.15's `lazy import` will do the same. Unlike importlib's LazyLoader, this puts nothing into
`sys.modules`, which other add-ons share.
"""

import builtins
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import resolve_name
from types import SimpleNamespace
from typing import Any

_one_block_at_a_time = threading.Lock()


class Deferred:
    """Stands for a module, a function or a class, which is imported at the first call or attribute."""

    def __init__(self, load: Callable[[], Any], module: str) -> None:
        vars(self).update(_load=cache(load), _module=module)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._load()(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # typing and inspect probe for these
            raise AttributeError(name)
        return getattr(self._load(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._load(), name, value)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._load())

    def __or__(self, _other: object) -> Any:
        """For annotations such as `Camera | None`."""
        return Any

    __ror__ = __or__


def call_if_imported(function: Callable[[], None]) -> None:
    """For cleaning up: a module that was never imported has left nothing, and its file may be gone by now."""
    if not isinstance(function, Deferred) or function._module in sys.modules:
        function()


@contextmanager
def deferred_imports() -> Iterator[None]:
    """The block's imports give `Deferred`s. These cannot be constants, base classes or caught exceptions."""
    thread = threading.get_ident()

    def defer(
        name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> Any:
        load = partial(plain, name, globals, locals, fromlist, level)
        if threading.get_ident() != thread:
            return load()
        module = resolve_name("." * level + name, globals["__package__"])
        if not fromlist:
            return Deferred(load, module)

        def member(wanted: str) -> Any:
            return getattr(plain(name, globals, locals, [wanted], level), wanted)

        return SimpleNamespace(**{each: Deferred(partial(member, each), module) for each in fromlist})

    with _one_block_at_a_time:  # or two threads could each put back the other's hook
        plain, builtins.__import__ = builtins.__import__, defer  # type: ignore[assignment]
        try:
            yield
        finally:
            builtins.__import__ = plain

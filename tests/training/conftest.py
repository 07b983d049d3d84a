from .devices import device  # noqa: F401

"""Any error as one message."""

from ..core.errors import UserError

INSTALL = 'In the source folder, run: pip install ".[train]"'


def explain(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not installed. {INSTALL}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or try fewer splats or pixels."
    return f"{type(error).__name__}: {error}"

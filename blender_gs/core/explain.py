"""Any error as one message for the user. A bug's traceback goes into a log, which the message names."""

import tempfile
import traceback

from .errors import UserError

INSTALL = "Install blender-gs into this Python, with any extra that you asked for."
LOG_PREFIX = "blender-gs-"


def explain(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not installed. {INSTALL}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or try fewer splats or pixels."
    summary = f"An unexpected {type(error).__name__}: {str(error).rstrip('.')}."
    try:
        return f"{summary} The details are in {_write_log(error)}"
    except OSError:  # A full disk must not hide the error itself.
        return summary


def _write_log(error: BaseException) -> str:
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", errors="backslashreplace", prefix=LOG_PREFIX, suffix=".log", delete=False
    ) as log:
        traceback.print_exception(error, file=log)
    return log.name

"""Reading a JSON file, with whatever is wrong in it reported by the file's name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import UserError

REDO = "Copy or export it again."


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[Any]:
    """The file's content. A missing key or a wrong value met inside the block becomes a UserError."""
    try:
        if not (data := path.read_bytes()).strip():
            raise ValueError("it is empty")
        yield json.loads(data)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not a valid {kind}: it is not UTF-8 text. Save it as UTF-8.") from error
    except KeyError as error:
        raise UserError(f"{path} is not a valid {kind}: {error} is missing. {REDO}") from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError) as error:
        raise UserError(f"{path} is not a valid {kind}: {error}. {REDO}") from error

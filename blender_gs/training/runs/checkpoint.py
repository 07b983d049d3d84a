"""A training's whole state in one file: an npz archive of arrays, with the rest as JSON."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...core.errors import UserError
from ...core.files import replacing

FORMAT_VERSION = 1
TREE, ARRAY = "tree", "$array"


def write_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    """`state` holds tensors, arrays and whatever JSON does, nested in any way."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(arrays))
        arrays[name] = value if isinstance(value, np.ndarray) else value.numpy(force=True)
        return {ARRAY: name}

    tree = json.dumps({"format_version": FORMAT_VERSION, "state": state}, default=set_aside)
    arrays[TREE] = np.frombuffer(tree.encode(), np.uint8)
    with replacing(path) as stream:
        np.savez(stream, **arrays)
        stream.flush()
        os.fsync(stream.fileno())  # or a power cut could take the last checkpoint with this one


def read_checkpoint(path: Path, device: str) -> dict[str, Any]:
    """Arrays come back as tensors on `device`."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    with stream, distrusted(path, OSError, NotImplementedError), zipfile.ZipFile(stream) as archive:
        unread = path.stat().st_size

        def read(name: str) -> Any:
            nonlocal unread
            member = archive.getinfo(f"{name}.npy")
            unread -= member.file_size
            if unread < 0 or member.flag_bits & 1:
                raise ValueError("Its arrays are compressed, encrypted or used twice")
            with archive.open(member) as content:
                return np.lib.format.read_array(content, allow_pickle=False)

        def fetch(value: dict[str, Any]) -> Any:
            # A copy, because the kernels need torch's alignment.
            return torch.from_numpy(read(value[ARRAY])).to(device, copy=True) if ARRAY in value else value

        tree = read(TREE).tobytes()
        if json.loads(tree)["format_version"] != FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer blender-gs. Resume with that one.")
        return dict(json.loads(tree, object_hook=fetch)["state"])


@contextmanager
def distrusted(path: Path, *others: type[Exception]) -> Iterator[None]:
    """For code that takes a checkpoint's values as they come."""
    wrong_values = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
    signs: tuple[type[Exception], ...] = (
        *wrong_values,
        EOFError,
        RecursionError,
        zipfile.BadZipFile,
        *others,
    )
    try:
        yield
    except signs as error:
        raise UserError(
            f"The checkpoint {path} is damaged. Delete it, and the run resumes from its beginning."
        ) from error

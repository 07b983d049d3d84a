"""A training's whole state in one file: an npz archive of arrays, with the rest as JSON."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_origin

import cattrs
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UserError
from ...core.files import replacing
from ..loop.trainer import SavedTrainer

FORMAT_VERSION = 2
TREE, ARRAY = "tree", "$array"


@dataclass(frozen=True)
class Checkpoint:
    """The file holds these classes' fields by name. A new field needs a default, for older files."""

    trainer: SavedTrainer
    photos: list[str]  # the names of those that it trains on
    seconds: float  # that the run has taken


def _as_array(value: object, _: object) -> NDArray[Any]:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "if":
        raise TypeError("This is no array of numbers")
    return value


_ARRAYS: set[object] = {np.ndarray, NDArray}
_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook_func(lambda kind: get_origin(kind) in _ARRAYS, _as_array)
_converter.register_unstructure_hook_func(lambda kind: get_origin(kind) in _ARRAYS, np.asarray)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    write_value(path, checkpoint)


def read_checkpoint(path: Path) -> Checkpoint:
    version, tree = read_tree(path)
    with distrusted(path):
        return _converter.structure(_from_version_1(tree) if version == 1 else tree, Checkpoint)


def write_value(path: Path, value: object) -> None:
    """Writes any dataclass of arrays, plain values and such dataclasses, in a checkpoint's format."""
    write_tree(path, _converter.unstructure(value))


def read_value[Value](path: Path, kind: type[Value]) -> Value:
    tree = read_tree(path)[1]
    with distrusted(path):
        return _converter.structure(tree, kind)


def write_tree(path: Path, tree: object) -> None:
    """`tree` holds arrays and whatever JSON does, nested in any way."""
    arrays: dict[str, Any] = {}

    def set_aside(value: NDArray[Any] | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value
        return {ARRAY: name}

    text = json.dumps({"format_version": FORMAT_VERSION, "state": tree}, default=set_aside)
    arrays[TREE] = np.frombuffer(text.encode(), np.uint8)
    with replacing(path) as stream:
        np.savez(stream, **arrays)
        stream.flush()
        os.fsync(stream.fileno())  # or a power cut could take the last checkpoint with this one


def read_tree(path: Path) -> tuple[int, Any]:
    """The format's version, and the tree."""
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
                return np.lib.format.read_array(content, allow_pickle=False)  # type: ignore[no-untyped-call]

        text = read(TREE).tobytes()
        if (version := json.loads(text)["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise UserError(f"{path} was written by a newer blender-gs. Resume with that one.")
        content = json.loads(text, object_hook=lambda value: read(value[ARRAY]) if ARRAY in value else value)
        return version, content["state"]


def _from_version_1(tree: Any) -> object:
    """Converts a tree that release 0.1.0 wrote to version 2."""
    old = tree["trainer"]
    state, recipe, prepared, random = old["state"], old["recipe"], old["prepared"], old["feed"]["random"]

    def model(parameters: object, count: object, sh_degree: object) -> object:
        return {
            "parameters": parameters,
            "count": count,
            "sh_degree": sh_degree,
            "antialiased": old["antialiased"],
        }

    trainer = {
        "totals": old["totals"],
        "calibration": prepared
        | {"exposures": {"factors": prepared["exposures"], "rolls_off": prepared["rolls_off"]}}
        | {"meanings": [*prepared["meanings"], False]},
        "splats": state | {"model": model(state["parameters"], state["count"], old["least_degree"])},
        "growth_start": [old["first_step"], old["first_count"]],
        "sampler": {
            "left_in_epoch": old["feed"]["round"],
            "random": [
                random["state"]["state"],
                random["state"]["inc"],
                random["has_uint32"],
                random["uinteger"],
            ],
        },
        "average": None,
        "before_reset": None,
        "edited": old["clean_up"] and old["clean_up"] | {"parameters": old["clean_up"]["blocks"]},
    }
    if old["before_reset"]:
        step, parameters, count = old["before_reset"]
        degree = max(recipe["sh_degree"], old["least_degree"])
        trainer["before_reset"] = {"step": step, "model": model(parameters, count, degree)}
    if old["average"]:
        # The sums of the two 16-bit values in a word lay side by side, and those of the first apart.
        floats, first_half, pairs = old["average"]["sums"]
        halves = pairs.reshape(*pairs.shape[:2], -1, 2).mT.reshape(len(pairs), -1, floats.shape[2])
        trainer["average"] = {
            "sums": np.concatenate([floats, first_half[:, None], halves], axis=1),
            "samples": old["average"]["samples"],
            "window": [recipe["steps"], recipe["average_steps"], recipe["grow_until"]],
        }
    return tree | {"trainer": trainer}


@contextmanager
def distrusted(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Reports the errors that a damaged file's values can cause as a damaged checkpoint."""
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

"""The list of commands, and what the terminal and the worker share.

A command is a module with `add_arguments`, `run` and `describe`. It imports what is heavy or optional
inside `run`, so that each command needs only its own packages.
"""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from ..core.errors import UserError
from . import convert, doctor, evaluate, info, reconstruct, render, snapshot, train

COMMANDS = {
    "train": train,
    "render": render,
    "eval": evaluate,
    "convert": convert,
    "reconstruct": reconstruct,
    "info": info,
    "doctor": doctor,
    "snapshot": snapshot,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="blender-gs", description="Train, render and score 3D Gaussian splats.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
        subparser.set_defaults(command=command)
    return parser.parse_args(arguments)


def explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        return f'{error.name} is not installed. In the source folder, run: pip install ".[train]"'
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":  # the second is torch's
        return "Out of memory. Try a smaller --width or --max-splats."
    return f"{type(error).__name__}: {error}"

"""The list of commands, and running one.

A command is a module with `add_arguments`, `run` and `describe`. It imports what is heavy or optional
inside `run`, so that each command needs only its own packages.
"""

import argparse
import os
from collections.abc import Mapping, Sequence
from typing import NoReturn

from ..core.errors import DeviceFailure, UserError
from . import convert, doctor, evaluate, info, mesh, reconstruct, render, snapshot, train
from .process import RESTART_VARIABLE, ProcessObserver

COMMANDS = {
    "train": train,
    "render": render,
    "eval": evaluate,
    "convert": convert,
    "mesh": mesh,
    "reconstruct": reconstruct,
    "info": info,
    "doctor": doctor,
    "snapshot": snapshot,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="blender-gs", allow_abbrev=False, description="Train, render and score 3D Gaussian splats."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
        subparser.set_defaults(command=command)
    return parser.parse_args(arguments)


def execute(
    arguments: Sequence[str] | None, process: ProcessObserver
) -> tuple[argparse.Namespace, Mapping[str, object]]:
    """Runs a command, and returns its options and its result.

    With no `arguments` it reads the process's own, and may then restart the process if the GPU fails during
    training.
    """
    options = parse(arguments)
    if options.command is not train:
        return options, options.command.run(options, process)
    process.is_patient = True
    process.hear_signals()
    if RESTART_VARIABLE in os.environ:
        options.resume, options.overwrite = True, False
    try:
        return options, train.run(options, process)
    except DeviceFailure as failure:
        if arguments is not None:
            raise
        from ..training.runs.run_folder import last_saved, newest_run

        process.restart(failure, last_saved(newest_run(options.output)))

"""The `stillflow` command."""

from __future__ import annotations

import argparse
import importlib
import sys

import stillflow

# Each has a module of its name here, with `add_arguments(parser)` and `execute(options)`. Only the one used loads.
_COMMANDS = {
    "run": "run a TensorFlow 1 script or module",
    "check": "list what a project needs that Stillflow lacks, without running it",
    "inspect": "show a model's inputs, outputs, signatures, variables and ops",
    "predict": "run a model on arrays, tables, images or literals",
    "freeze": "write a model and its weights as one GraphDef file",
    "view": "draw a model's graph as a page that works offline",
    "saved_model": "show, scan or run a SavedModel, as saved_model_cli does",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="stillflow", description="Runs and explains TensorFlow 1 programs and models."
    )
    parser.add_argument("--version", action="version", version=f"stillflow {stillflow.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if sys.argv[1:2] == [name]:
            module = importlib.import_module(f"stillflow.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    options = parser.parse_args()
    sys.exit(options.execute(options))

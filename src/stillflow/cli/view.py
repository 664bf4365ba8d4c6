"""`stillflow view`: a model's graph as a page."""

from __future__ import annotations

import argparse
from pathlib import Path

from stillflow.cli import model_commands
from stillflow.explore import viewing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_commands.add_model(parser)
    parser.add_argument("--output", "-o", default="graph.html", metavar="OUT.html", help="default: graph.html")


@model_commands.command("view")
def execute(options: argparse.Namespace) -> None:
    model_commands.check_output(options.output, options.model)
    viewing.view(Path(options.model), tags=options.tags).save(options.output)
    model_commands.note(f"Wrote {options.output}; open it in a browser.")

"""`stillflow view`: a model's graph as a page."""

from __future__ import annotations

import argparse
from pathlib import Path

from stillflow.cli import model_commands
from stillflow.explore import timings, viewing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a model's file or folder, or a checkpoint's prefix")
    parser.add_argument("--tags", metavar="TAG,...", help="which graph of a SavedModel (default: serve)")
    model_commands.add_custom_objects(parser)
    parser.add_argument("--signature", metavar="KEY", help="which signature (default: serving_default)")
    parser.add_argument(
        "--profile",
        nargs="?",
        const=timings.DEFAULT_FILE,
        metavar="FILE",
        help=f"colour ops by their time in a run of `stillflow run --profile` (default: {timings.DEFAULT_FILE}); "
        "without MODEL, draw the graph that ran",
    )
    parser.add_argument("--output", "-o", default="graph.html", metavar="OUT.html", help="default: graph.html")


@model_commands.command("view")
def execute(options: argparse.Namespace) -> None:
    if options.model is None and options.profile is None:
        raise ValueError("Name a model, or add --profile to draw the graph of a profiled run.")
    model_commands.check_output(options.output, *filter(None, (options.model, options.profile)))
    model = None if options.model is None else Path(options.model)
    viewing.view(model, tags=options.tags, signature=options.signature, profile=options.profile).save(options.output)
    model_commands.note(f"Wrote {options.output}; open it in a browser.")

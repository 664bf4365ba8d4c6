"""`stillflow freeze`: a model and its weights as one GraphDef file."""

from __future__ import annotations

import argparse
import os

from stillflow.cli import model_commands
from stillflow.cli.model_commands import note, size_text
from stillflow.explore.listing import counted
from stillflow.formats import message_files
from stillflow.models import freezing
from stillflow.models.loading import described


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_commands.add_loading(parser)
    parser.add_argument("--input", action="append", metavar="NAME", help="a tensor to make a placeholder; repeatable")
    parser.add_argument("--output", "-o", required=True, metavar="OUT.pb", help="a name in .pbtxt gives text")


@model_commands.command("freeze")
def execute(options: argparse.Namespace) -> None:
    with model_commands.load(options, model_commands.listed(options.input)) as model:
        model_commands.check_output(options.output, model.file.path)
        frozen = freezing.freeze(model)
    message_files.write_message(options.output, frozen.graph_def, options.output.lower().endswith(".pbtxt"))
    note(
        f"Wrote {options.output}: {counted(len(frozen.graph_def.node), 'op')}, "
        f"{counted(frozen.variables, 'variable')} frozen, {size_text(os.path.getsize(options.output))}."
    )
    for side, tensors in (("input ", model.inputs), ("output", model.outputs)):
        for tensor in tensors:
            note(f"  {side}  {described(tensor)}")
    if frozen.dropped_updates:
        note(f"Dropped {counted(frozen.dropped_updates, 'update')} of variables, such as moving averages.")
    if frozen.tables:
        note(f"It holds {counted(frozen.tables, 'table')}. Elsewhere, run '{freezing.TABLE_INITIALIZER}' first.")

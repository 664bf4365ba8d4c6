"""`stillflow inspect`: what is in a model file."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from stillflow.cli import model_commands
from stillflow.cli.model_commands import size_text
from stillflow.core.origin import printable
from stillflow.core.shapes import format_shape
from stillflow.explore.facts import input_remark, signature_remark
from stillflow.explore.listing import aligned, counted
from stillflow.models import opening, reports

_MOST_ROWS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_commands.add_model(parser)
    parser.add_argument("--tensor", metavar="NAME", help="show one tensor's producer, consumers and variables")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")


def _cells(value: dict[str, Any]) -> list[str]:
    return [value["name"], value["dtype"], format_shape(value["shape"])]


def _section(title: str, rows: Sequence[Sequence[str]]) -> str:
    rest = f"\n  ... and {len(rows) - _MOST_ROWS:,} more; --json lists all" * (len(rows) > _MOST_ROWS)
    return f"{printable(title)}\n{aligned(rows[:_MOST_ROWS], '  ') or '  none'}{rest}"


def _variables(variables: list[dict[str, Any]]) -> str:
    count, size = (sum(each[key] or 0 for each in variables) for key in ("elements", "bytes"))
    rows = [[*_cells(each), "" if each["bytes"] is None else size_text(each["bytes"])] for each in variables]
    return _section(
        f"Variables ({len(rows):,}: {counted(count, 'value')}, {size_text(size)})" if rows else "Variables", rows
    )


def _model_sections(report: dict[str, Any]) -> Iterator[str]:
    facts = [("Format", report["format"]), ("File", report["path"])]
    facts += [("Weights", report["checkpoint"])] * (report["checkpoint"] not in (None, report["path"]))
    facts += [("Tags", ",".join(tags)) for tags in report["tags"]]
    yield aligned(facts)
    if "no_graph" in report:
        yield report["no_graph"]
    counts = report["op_counts"]
    if counts:
        yield _section("Inputs", [[*_cells(each), input_remark(each)] for each in report["inputs"]])
        title = "Outputs" if report["signatures"] else "Likely outputs"
        yield _section(title, [[*_cells(each), each["op"]] for each in report["outputs"]])
    for name, signature in report["signatures"].items():
        rows = [
            [side[:-1], key, *_cells(each), signature_remark(each)]
            for side, values in signature.items()
            for key, each in values.items()
        ]
        yield _section(f"Signature {name}", rows)
    for name, features in report["example_features"].items():
        rows = [[*_cells(each), "required" if each["required"] else "optional"] for each in features]
        yield _section(f"Features of the serialized Examples in {name}", rows)
    if report["variables"] or not counts:
        yield _variables(report["variables"])
    if counts:
        constants = report["constants"]
        listing = ", ".join(f"{kind}={count}" for kind, count in counts.items())
        yield (
            f"Ops ({sum(counts.values()):,}; constants hold {counted(constants['elements'], 'value')}, "
            f"{size_text(constants['bytes'])})\n" + textwrap.indent(textwrap.fill(printable(listing), 100), "  ")
        )
        rows = [
            [
                kind,
                counted(len(nodes), "node"),
                nodes[0],
                "the outputs need it" * (kind in report["unsupported_in_outputs"]),
            ]
            for kind, nodes in report["unsupported_nodes"].items()
        ]
        yield _section("Ops that Stillflow cannot run", rows) if rows else "Stillflow can run every op."


def _tensor_sections(report: dict[str, Any]) -> Iterator[str]:
    producer = report["producer"]
    yield aligned([_cells(report)])
    rows = [("input", "  ".join(_cells(each))) for each in producer["inputs"]]
    rows += [("after", name) for name in producer["control_inputs"]]
    yield _section(f"Producer: {producer['name']} ({producer['op']})", [*rows, *producer["attrs"].items()])
    yield _section("Consumers", [(each["name"], each["op"]) for each in report["consumers"]])
    yield _section("Must be fed", list(map(_cells, report["required_feeds"])))
    yield _variables(report["variables"])


@model_commands.command("inspect")
def execute(options: argparse.Namespace) -> None:
    file = opening.open_model(options.model, options.tags)
    of_model = options.tensor is None
    report = reports.model_report(file) if of_model else reports.tensor_report(file, options.tensor)
    if options.json:
        import json

        print(json.dumps(report, indent=2))
    else:
        print("\n\n".join(_model_sections(report) if of_model else _tensor_sections(report)))

"""`stillflow check`: lists what a project needs that Stillflow or this machine lacks, without running it."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from stillflow.cli.checking import sources
from stillflow.cli.checking.findings import Finding, findings_in
from stillflow.cli.checking.modules import Module, Modules
from stillflow.cli.checking.reaching import needs_of
from stillflow.core.origin import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a script, a notebook or a folder of them")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _line(finding: Finding, named: dict[Module, Path]) -> str:
    path = named.get(finding.module) or Path(finding.module.file or "")
    if finding.module not in named and path.is_relative_to(os.getcwd()):
        path = path.relative_to(os.getcwd())
    cell = "" if finding.cell is None else f":cell {finding.cell}"
    return f"{path}{cell}:{finding.line}: {'' if finding.is_problem else 'note: '}{finding.message}"


def _summary(findings: list[Finding], read: set[Module]) -> str:
    problems = sum(each.is_problem for each in findings)
    looked_at = _counted(sum(each.library is None for each in read), "file")
    if libraries := sorted({each.library.name for each in read if each.library}):
        looked_at += f" and what {'it uses' if looked_at == '1 file' else 'they use'} of {', '.join(libraries)}"
    if problems:
        return f"{_counted(problems, 'problem')} in {looked_at}."
    if findings:
        return f"No sure problem in {looked_at}, but see the {_counted(len(findings), 'note').removeprefix('1 ')}."
    return f"Nothing is missing in {looked_at}."


def execute(options: argparse.Namespace) -> int:
    modules, named = Modules(options.paths), {}
    for path in options.paths:
        found = list(sources.files_under(path)) if path.exists() else None
        if not found:
            cause = "does not exist" if found is None else "holds no script or notebook"
            print(printable(f"stillflow check: {path} {cause}."), file=sys.stderr)
            return 2
        named.update({modules.script(file): file for file in found})
    needs = needs_of(list(named), modules)
    order = {module: place for place, module in enumerate(dict.fromkeys([*named, *(each.module for each in needs)]))}
    findings = sorted(
        set(findings_in(needs, modules.project)),
        key=lambda each: (each.is_problem, order[each.module], each.cell or 0, each.line, each.message),
    )
    for finding in findings:
        print(printable(_line(finding, named)))
    print(printable(_summary(findings, set(order))))
    return int(any(each.is_problem for each in findings))

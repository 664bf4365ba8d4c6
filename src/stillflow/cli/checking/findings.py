"""Judges what a project needs: a *problem* stops it, and a *note* is something that reading cannot settle."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stillflow.cli.checking import advice, probing
from stillflow.cli.checking.modules import Module
from stillflow.cli.checking.reaching import Certainty, Need, certainty_of
from stillflow.cli.checking.resolving import Absent, Definition, InTensorFlow, Probed, Target
from stillflow.compat import catalogue, namespaces, unsupported

_first_missing = cache(namespaces.first_missing)


class Finding(NamedTuple):
    """A problem or a note, at a place in the project's own code."""

    module: Module
    cell: int | None
    line: int
    is_problem: bool
    message: str


class _Lack(NamedTuple):
    name: str
    message: str
    kind: str  # that of an `Absent`; or "left out", "lacked" by Stillflow alone, or "removed" from another library
    library: str = ""


def _question(need: Need, target: Target) -> probing.Question | None:
    keywords = () if need.module.library else need.usage.keywords
    if isinstance(target, Probed):
        return probing.Question(target.module, target.attributes, keywords)
    if isinstance(target, InTensorFlow) and not need.module.library and _first_missing(target.name) is None:
        # The tables know neither the attributes of a class nor the parameters of a function.
        parent = catalogue.plain(target.name.rpartition(".")[0])
        if keywords or catalogue.module_path(parent) is None:
            return probing.Question("tensorflow", target.name, keywords)
    return None


@cache
def _tensorflow_lack(name: str) -> _Lack | None:
    missing = _first_missing(name)
    if missing is None:
        return None
    is_left_out = unsupported.area_of(missing) is not None
    kind = "left out" if is_left_out else "lacked" if catalogue.tensorflow_has(missing) else "absent"
    return _Lack(f"tf.{missing}", namespaces.missing_message(missing), kind)


def _lack(need: Need, target: Target, failures: dict[probing.Question, probing.Failure]) -> _Lack | None:
    if isinstance(target, Absent):
        return _Lack(target.message, target.message, target.kind, target.library)
    if failures and (question := _question(need, target)) in failures:
        return _Lack(*failures[question], "removed")
    return _tensorflow_lack(target.name) if isinstance(target, InTensorFlow) else None


def _stops_the_program(need: Need, lack: _Lack) -> bool | None:
    """True if it does, False if it may, and None if TensorFlow 1.15's programs would not have minded either."""
    usage, certainty = need.usage, certainty_of(need.usage, need.module, need.certainty)
    in_library = need.module.library is not None
    if lack.kind == "elsewhere":
        return False if usage.kind == "import" and not usage.guarded and not in_library else None
    if lack.kind in ("left out", "lacked"):
        # A stand-in takes the name's place, and fails when it is called.
        is_harmless = usage.kind != "call" and (lack.kind == "left out" or not usage.in_function)
        if is_harmless and (in_library or lack.kind == "left out"):
            return None
        if usage.kind == "import" and is_harmless:
            return False
    elif usage.guarded or (lack.kind == "not installed" and usage.kind != "import"):
        return None
    # Options usually keep a program from what is left out, and from libraries that it can do without.
    is_optional = lack.kind in ("left out", "not installed")
    if not in_library and lack.kind == "lacked":
        return need.certainty >= Certainty.IN_BRANCH
    if certainty >= (Certainty.SURE if is_optional else Certainty.IN_BRANCH):
        return True
    if certainty is Certainty.IN_BRANCH or (not in_library and certainty is Certainty.UNREACHED):
        return False
    if need.module.library is None:
        return None if lack.kind == "not installed" else False
    # The branches of other libraries are mostly for other platforms.
    return False if lack.kind in ("lacked", "removed") and need.module.library.uses_tensorflow else None


def _unread(need: Need) -> str | None:
    """What a usage in the project's own code keeps from being looked at."""
    if need.module.library or not need.certainty:
        return None
    if need.usage.kind == "computed import":
        return "This loads code that is chosen at run time, which was not followed."
    if need.usage.kind == "computed name" and any(isinstance(each, InTensorFlow | Probed) for each in need.targets):
        return "This takes a library's name that is computed, which was not looked up."
    is_compiled = (each.module for each in need.targets if isinstance(each, Definition) and not each.module.library)
    if need.usage.kind == "import" and any(
        each.name and each.file and each.file.suffix != ".py" for each in is_compiled
    ):
        return "This imports a compiled module, which was not read."
    return None


def _in_library(need: Need) -> str:
    library, file = need.module.library, need.module.file
    if library is None or file is None:
        return ""
    shown = file.relative_to(library.path.parent) if file.is_relative_to(library.path.parent) else file
    return f"{shown.as_posix()}:{need.usage.line}: "


def _advice(need: Need, lack: _Lack, stops: bool) -> str:
    if lack.kind == "not installed":
        return advice.for_absent(lack.library)
    return advice.for_installed(need.module.library.name if need.module.library else lack.library) if stops else ""


def findings_in(needs: list[Need], project: list[Path]) -> Iterator[Finding]:
    """The problems and notes. What a library lacks is told once, where the project first leads to it."""
    questions = {question: None for need in needs for each in need.targets if (question := _question(need, each))}
    failures = probing.ask(list(questions), project)
    if failures is None:
        note = "Importing Python's own modules, NumPy or the like failed, so their names were not looked up."
        yield Finding(needs[0].origin[0], None, 1, False, note)
        failures = {}
    lacking = [(need, [_lack(need, each, failures) for each in need.targets]) for need in needs]
    # The program supplies these itself.
    supplied = {lack.name for need, lacks in lacking if need.usage.kind == "store" for lack in lacks if lack}
    told: dict[object, Finding] = {}
    for need, lacks in lacking:
        module, usage = need.origin
        if unread := _unread(need):
            yield Finding(module, usage.cell, usage.line, False, unread)
        lack = lacks[0] if lacks and all(lacks) else None
        if lack is None or (lack.name in supplied and lack.kind != "not installed"):
            continue
        if (stops := _stops_the_program(need, lack)) is None:
            continue
        key = need.module.library.name if need.module.library else (module, usage.cell, usage.line), lack.name
        if key not in told or stops > told[key].is_problem:
            message = _in_library(need) + lack.message + _advice(need, lack, stops)
            told[key] = Finding(module, usage.cell, usage.line, stops, message)
    yield from told.values()

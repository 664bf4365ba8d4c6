"""Asks Python and a few well-known libraries what they have, in a child that is set up as `stillflow run` would be.

These make their names in ways that reading cannot follow. Only they are ever imported, and never from the project.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import os
import subprocess
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from stillflow.compat.removed import table
from stillflow.core.origin import PACKAGE_FOLDER

_LIBRARIES = {
    *("absl", "cv2", "google.protobuf", "imageio", "mpl_toolkits", "pylab", "skimage"),
    *("distutils", "pkg_resources", "setuptools", "six"),
}
# Importing these does something.
_PROGRAMS = {"antigravity", "idlelib", "this", "turtledemo"}
_SECONDS = 300


class Question(NamedTuple):
    """Whether a module imports, has these attributes, and the last of them takes these keywords."""

    module: str
    attributes: str
    keywords: tuple[str, ...] = ()


class Failure(NamedTuple):
    """The answer if not."""

    name: str  # as far as it was followed
    message: str


@cache
def _is_probed_root(root: str) -> bool:
    if root in sys.stdlib_module_names or root in ("horovod", "imp"):
        return root not in _PROGRAMS
    is_listed = root in _LIBRARIES or any(name.partition(".")[0] == root for name in table.by_module())
    return is_listed and importlib.util.find_spec(root.partition(".")[0]) is not None


def is_probed(module: str) -> bool:
    """Whether a module belongs to one of the libraries that are asked, and that library is installed."""
    parts = module.split(".")
    return _is_probed_root(parts[0]) or _is_probed_root(".".join(parts[:2]))


def _keyword_failure(name: str, function: object, keywords: tuple[str, ...]) -> Failure | None:
    from stillflow.compat.removed.runtime import changed

    function = changed(function)
    if isinstance(function, type) and type(function).__call__ is type.__call__:
        function = function.__init__  # type: ignore[misc]
    # A signature that a wrapper shows may hide the old names that it takes.
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or function.__code__.co_flags & inspect.CO_VARKEYWORDS:
        return None
    code = function.__code__
    unknown = [each for each in keywords if each not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    return Failure(f"{name}({unknown[0]})", f"{name} takes no argument `{unknown[0]}`.") if unknown else None


def _lacking(name: str) -> Failure:
    root = name.partition(".")[0]
    if root == "tf":
        return Failure(name, f"Stillflow does not have {name}.")
    if root in sys.stdlib_module_names:
        return Failure(name, f"Python {sys.version_info[0]}.{sys.version_info[1]} has no {name}.")
    version = getattr(sys.modules.get(root), "__version__", "as installed")
    return Failure(name, f"{root} {version} has no {name}, and `stillflow run` does not restore it.")


def _answer(question: Question) -> Failure | None:
    root, *modules = question.module.split(".")
    name = "tf" if root == "tensorflow" else root
    value: Any = None
    parts = [root, *modules, *filter(None, question.attributes.split("."))]
    for count, part in enumerate(parts):
        if part.startswith("__") or (count and not isinstance(value, ModuleType | type)):
            return None
        name += f".{part}" * bool(count)
        try:
            if count > len(modules) and hasattr(value, part):
                value = getattr(value, part)
            elif isinstance(value, type):
                return _lacking(name)
            else:
                package = value.__name__.split(".") if count > len(modules) else parts[:count]
                value = importlib.import_module(".".join([*package, part]))
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and str(error.name).rpartition(".")[2] == part:
                return Failure(name, str(error)) if root == "horovod" else _lacking(name)
            return Failure(name, f"{name} does not import: {error}")
    return _keyword_failure(name, value, question.keywords)


def answer_in_file(path: str) -> None:
    """The child's work: replaces the questions in a file with their answers."""
    from stillflow.compat.installation import install
    from stillflow.compat.removed.importing import restore_old_names

    warnings.simplefilter("ignore")
    install()
    restore_old_names()
    questions = [Question(*each) for each in json.loads(Path(path).read_bytes())]
    Path(path).write_text(json.dumps([_answer(each) for each in questions]))


def ask(questions: list[Question], project: list[Path]) -> dict[Question, Failure] | None:
    """The questions that fail, or None if the child did."""
    if not questions:
        return {}
    places = [Path(os.path.abspath(each)) for each in sys.path]
    # An environment may lie inside the project's folder.
    search = [
        str(place)
        for place in places
        if not any(map(place.is_relative_to, project))
        or place.is_relative_to(sys.base_prefix)
        or any(place.glob("*.dist-info"))
    ]
    search.append(os.path.dirname(os.path.normpath(PACKAGE_FOLDER)))
    start = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as child; child.answer_in_file(sys.argv[1])"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "questions.json")
        path.write_text(json.dumps(questions))
        try:
            subprocess.run(
                [sys.executable, "-I", "-c", start, str(path), *search],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                timeout=_SECONDS,
            )
        except subprocess.SubprocessError:
            return None
        answers = json.loads(path.read_bytes())
    return {question: Failure(*answer) for question, answer in zip(questions, answers, strict=True) if answer}

"""Writes src/stillflow-stubs, from which editors learn the names that load lazily. With --check, says what is stale.

It is a partial stub package (PEP 561): a folder such as stillflow/keras would hide the module that the finder supplies.
Most names only point to their source. A function that is made at run time gets its signature and docstring here.
"""

import argparse
import builtins
import inspect
import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import stillflow
from stillflow import explore
from stillflow.compat import catalogue, introspection
from stillflow.core import kinds

COMMAND = "python tools/write_stubs.py"
SOURCE = Path(stillflow.__file__).parent
TARGET = SOURCE.with_name("stillflow-stubs")
HEADER = f"# Written by `{COMMAND}`.\n"
# TensorFlow's internal paths, and version 2. A checker accepts any name in these.
UNLISTED = re.compile(r"(.*\.)?python|core|examples|tools|compat\.v2|raw_ops")
# Modules that have no table of their own, and that programs use. contrib has hundreds more, which it imports by chance.
UNTABLED = re.compile(
    r"(?!contrib|pywrap|.*tf_decorator).*|contrib\.(framework\.nest|signal|stateless|util|learn\.datasets)"
    r"|contrib\.slim\.(nets(\.\w+)?|learning|evaluation|losses|metrics|queues|summaries|model_analyzer)"
    r"|contrib\.slim\.(dataset|dataset_data_provider|parallel_reader|prefetch_queue|tfexample_decoder)"
)
PROTOS = "stillflow.formats.protos"
TYPE_HOMES = {
    **dict.fromkeys(kinds.__annotations__, "stillflow.core.kinds"),
    **dict.fromkeys(["Callable", "Iterable", "Mapping", "Sequence"], "collections.abc"),
    "Any": "typing",
    "Operation": "stillflow.core.operation",
    "Tensor": "stillflow.core.tensor",
}


def wrapped(text, first="", indent="    "):
    """Lines of at most 120 columns. A no-break space holds two words together."""
    lines = textwrap.wrap(
        text, 120, initial_indent=first, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines).replace("\xa0", " ")


class Stub:
    """The text of one module's stub."""

    def __init__(self, names=()):
        self.names = set(names)
        self.imports = defaultdict(set)
        self.lines = []

    def point_to(self, name, module, attribute):
        if name == attribute:
            self.imports[module].add(f"{name}\xa0as\xa0{name}")
            return
        # A stub exports only those imports that keep their names.
        parent, _, leaf = module.rpartition(".")
        alias = "_" + module.removeprefix("stillflow.").replace(".", "_")
        self.imports[parent].add(f"{leaf}\xa0as\xa0{alias}")
        self.lines.append(f"{name} = {alias}.{attribute}")

    def annotation(self, text):
        """`text` if this stub can name its types, and otherwise Any."""
        words = set(re.findall(r"\w+", text)) if isinstance(text, str) else set()
        plain = {word for word in words if hasattr(builtins, word) and word not in self.names}
        if not words or not words <= plain | TYPE_HOMES.keys():
            text, words = "Any", {"Any"}
        for word in words & TYPE_HOMES.keys() - self.names:
            self.imports[TYPE_HOMES[word]].add(word)
        return text

    def define(self, name, value):
        head = f"class {name}({self.annotation('Any')}):" if inspect.isclass(value) else self.def_line(name, value)
        self.lines += [head, wrapped(f'"""{" ".join((value.__doc__ or "").split())}"""', "    ")]

    def def_line(self, name, function):
        signature, parameters = inspect.signature(function), []
        for each in signature.parameters.values():
            if each.kind is each.KEYWORD_ONLY and not any(word[0] == "*" for word in parameters):
                parameters.append("*")
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            is_literal = isinstance(each.default, (int, float, str, type(None)))
            default = "" if each.default is each.empty else f" = {each.default!r}" if is_literal else " = ..."
            kind = self.annotation(each.annotation)
            # A wrapper may give None as the default of a parameter that it takes over.
            kind += " | None" if each.default is None and not kind.endswith(("None", "Any")) else ""
            parameters.append(f"{stars}{each.name}: {kind}{default}".replace(" ", "\xa0"))
        returned = self.annotation(signature.return_annotation)
        return wrapped(f"def {name}({', '.join(parameters)})\xa0->\xa0{returned}:", indent=" " * 8)

    def text(self):
        imports = []
        for module, words in sorted(self.imports.items()):
            listed = ", ".join(sorted(words))
            line = f"from {module} import {listed}" if module else f"import {listed}"
            imports.append(wrapped(line if len(line) <= 120 else f"from\xa0{module}\xa0import\xa0({listed})"))
        return HEADER + "".join(f"{line}\n" for line in imports + self.lines)


def is_made_at_run_time(value, attribute):
    """Whether an editor would find no `def` or `class` with this object's signature and docstring."""
    if inspect.isclass(value):
        return value.__module__ == PROTOS
    if not inspect.isfunction(value) or not value.__module__.startswith("stillflow."):
        return False
    return "<locals>" in value.__code__.co_qualname or value.__code__.co_name == "<lambda>" or attribute.endswith(")")


def module_name(path):
    return f"stillflow.{path}".rstrip(".")


def members_of(path, listed):
    """The names that work in a module, and those of its inner modules that have any."""
    inner = (name for name in catalogue.recorded().modules if name.rpartition(".")[0] == path)
    used = (name for name in inner if UNTABLED.fullmatch(name) and catalogue.members(catalogue.module_path(name)))
    return sorted({*catalogue.members(listed), *(name.rpartition(".")[2] for name in used)})


def stubs():
    """The Stub of each module, by its path under `tf`."""
    made, defined, paths = {}, {}, [""]
    for path in paths:
        listed = catalogue.module_path(path)
        members = [] if UNLISTED.fullmatch(path) else members_of(path, listed)
        stub = made[path] = Stub(members)
        if UNLISTED.fullmatch(path) or path.startswith("contrib"):
            stub.lines.append(f"def __getattr__(name: str) -> {stub.annotation('Any')}: ...")
        for leaf in members:
            name, inner = catalogue.plain(f"{listed}.{leaf}".lstrip(".")), f"{path}.{leaf}".lstrip(".")
            found = name and catalogue.entry(name)
            if found:
                value = catalogue.load(name, found)
                if found[0] == "=" or (found[0] == PROTOS and not inspect.isclass(value)):
                    stub.lines.append(f"{leaf}: {stub.annotation(type(value).__name__)}")
                elif not is_made_at_run_time(value, found[1]):
                    stub.point_to(leaf, *found)
                elif defined.setdefault(found, (module_name(path), leaf)) == (module_name(path), leaf):
                    stub.define(leaf, value)
                elif defined[found][0] == module_name(path):
                    stub.lines.append(f"{leaf} = {defined[found][1]}")
                else:
                    stub.point_to(leaf, *defined[found])
            elif UNLISTED.fullmatch(inner) and inner not in ("compat.v2", "raw_ops"):
                stub.lines += [] if (SOURCE / inner).exists() else [f"{leaf}: {stub.annotation('Any')}"]
            else:
                stub.point_to(leaf, module_name(path), leaf)
                paths += [inner] * bool(name)
    return made


def with_own_names(made):
    made["explore"], made["compat.v1"] = Stub(), Stub()
    for name in explore.__all__:
        made["explore"].point_to(name, getattr(explore, name).__module__, name)
    for name, module in stillflow._OWN_FUNCTIONS.items():
        made[""].point_to(name, module, name)
    made[""].point_to("explore", "stillflow", "explore")
    made[""].lines.append("__version__: str")
    made["compat.v1"].lines += ["from stillflow import *", "__version__: str"]
    return made


def files():
    made, texts = with_own_names(stubs()), {"py.typed": "partial\n"}
    for path, stub in made.items():
        place = path.replace(".", "/")
        is_package = (SOURCE / place).is_dir() or any(other.startswith(f"{path}.") for other in made)
        texts[f"{place}/__init__.pyi".lstrip("/") if is_package else f"{place}.pyi"] = stub.text()
    return texts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the stubs are out of date")
    arguments = parser.parse_args()
    # Loading a name drops its annotations, which the stubs need.
    introspection._clear = lambda function: None
    wanted = files()
    found = {each.relative_to(TARGET).as_posix(): each.read_text("utf-8") for each in TARGET.rglob("*.*")}
    stale = sorted(name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name))
    if arguments.check and stale:
        sys.exit(f"These stubs are out of date: {', '.join(stale)}. Run `{COMMAND}`.")
    for name in stale:
        if name in wanted:
            (TARGET / name).parent.mkdir(parents=True, exist_ok=True)
            (TARGET / name).write_text(wanted[name], "utf-8", newline="\n")
        else:
            (TARGET / name).unlink()


if __name__ == "__main__":
    main()

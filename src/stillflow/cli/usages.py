"""Finds the TensorFlow names that code uses, through imports and aliases such as `slim = tf.contrib.slim`."""

from __future__ import annotations

import ast
from collections import ChainMap, deque
from collections.abc import Iterator
from typing import NamedTuple

from stillflow.compat import catalogue

_ROOTS = ("tensorflow", "stillflow")
_OWN_NAMES = ("stillflow.install", "stillflow.load", "stillflow.explore")
_PYTHON_2_BUILTINS = ("xrange", "raw_input", "unicode", "basestring", "unichr", "execfile")
_PYTHON_2_MODULES = ("cPickle", "cStringIO", "StringIO", "urllib2", "urlparse", "ConfigParser", "Queue", "__builtin__")
_VERSION_TESTS = {"hasattr", "dir", "__version__", "VERSION", "version_info", "version", "PY2", "PY3"}
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda

# What each name stands for: a dotted name that starts with a root, or None for anything else.
Bindings = ChainMap[str, str | None]


class Usage(NamedTuple):
    line: int
    name: str  # without the root; for Python 2, the builtin or module
    kind: str  # "import", "use" or "python 2"
    guarded: bool  # the program has another way if the name is absent


def _is_guard(node: ast.AST) -> bool:
    if isinstance(node, ast.Try):
        return bool(node.handlers)
    if not isinstance(node, ast.If | ast.IfExp):
        return False
    return any(getattr(each, "id", getattr(each, "attr", None)) in _VERSION_TESTS for each in ast.walk(node.test))


def _chain(node: ast.AST) -> tuple[ast.AST, list[str]]:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return node, attributes[::-1]


class Reader:
    """Reads a script, or a notebook's cells in turn."""

    def __init__(self) -> None:
        # Programs often get `tf` from a star import of their own.
        self._globals: Bindings = ChainMap({"tf": "tensorflow"})
        self._imports_unknown_names = False

    def usages(self, tree: ast.Module) -> Iterator[Usage]:
        # A function's body runs later than the code around it, so it sees all of that code's names.
        bodies: deque[tuple[ast.AST, Bindings, bool]] = deque([(tree, self._globals, False)])
        while bodies:
            body, bindings, guarded = bodies.popleft()
            pending = [(child, guarded) for child in ast.iter_child_nodes(body)][::-1]
            while pending:
                node, guarded = pending.pop()
                if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                    bindings[getattr(node, "name", "")] = None
                    bodies.append((node, bindings.new_child(), guarded))
                    continue
                found, children = self._visit(node, bindings)
                for name, kind in found:
                    yield Usage(node.lineno, name, kind, guarded)  # type: ignore[attr-defined]
                pending += [(child, guarded or _is_guard(node)) for child in children[::-1]]

    def _visit(self, node: ast.AST, bindings: Bindings) -> tuple[list[tuple[str, str]], list[ast.AST]]:
        """The names that a node itself uses, each with its kind, and the nodes to visit next."""
        if isinstance(node, ast.Import | ast.ImportFrom):
            return [found for alias in node.names for found in self._import(node, alias, bindings)], []
        if isinstance(node, ast.Assign):
            dotted, names = self._dotted(node.value, bindings), [getattr(each, "id", "") for each in node.targets]
            if dotted and all(names):
                bindings.update(dict.fromkeys(names, dotted))
                return _inside_root(dotted, "import"), []
            return [], [node.value, *node.targets]
        if isinstance(node, ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp):
            return [], [*node.generators, *(each for each in ast.iter_child_nodes(node) if each not in node.generators)]
        if isinstance(node, ast.arg):
            bindings[node.arg] = None
        elif isinstance(node, ast.Name | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            if isinstance(node, ast.Name):
                bindings[node.id] = None
            elif dotted := self._dotted(node, bindings):
                # The program supplies this name itself.
                self._globals[dotted] = None
        elif dotted := self._dotted(node, bindings):
            supplied = any(dotted.rsplit(".", cut)[0] in bindings for cut in range(dotted.count(".")))
            return [] if supplied else _inside_root(dotted, "use"), []
        elif isinstance(node, ast.Attribute):
            return [], [_chain(node)[0]]
        elif isinstance(node, ast.Name) and node.id in _PYTHON_2_BUILTINS:
            return [] if node.id in bindings or self._imports_unknown_names else [(node.id, "python 2")], []
        return [], list(ast.iter_child_nodes(node))

    @staticmethod
    def _dotted(node: ast.AST, bindings: Bindings) -> str | None:
        base, attributes = _chain(node)
        start = bindings.get(base.id) if isinstance(base, ast.Name) else None
        return start and ".".join([start, *attributes])

    def _import(self, node: ast.Import | ast.ImportFrom, alias: ast.alias, bindings: Bindings) -> list[tuple[str, str]]:
        dotted = alias.name if isinstance(node, ast.Import) else f"{'.' * node.level}{node.module or ''}.{alias.name}"
        root = dotted.partition(".")[0]
        if alias.name == "*":
            dotted = dotted.removesuffix(".*")
            if root in _ROOTS:
                path = catalogue.plain(dotted.partition(".")[2])
                path = catalogue.module_path(path) or path
                bindings.update({name: f"{dotted}.{name}" for name in catalogue.tensorflow_members(path)})
            else:
                self._imports_unknown_names = True
        elif alias.asname or isinstance(node, ast.ImportFrom):
            bindings[alias.asname or alias.name] = dotted if root in _ROOTS else None
        else:
            bindings[root] = root if root in _ROOTS else None
        if root in _PYTHON_2_MODULES:
            return [(root, "python 2")]
        return _inside_root(dotted, "import") if root in _ROOTS else []


def _inside_root(dotted: str, kind: str) -> list[tuple[str, str]]:
    name = dotted.partition(".")[2]
    return [(name, kind)] if name and not dotted.startswith(_OWN_NAMES) else []

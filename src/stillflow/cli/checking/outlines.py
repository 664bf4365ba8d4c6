"""Reads a file into an outline: the names that it defines, and those that each of its functions uses.

A *reference* says where a name comes from, as `module:attribute.attribute`. The module may be relative, and is empty
for the file's own top level. After `from tensorflow import contrib`, `contrib.slim` is `tensorflow:contrib.slim`.
"""

from __future__ import annotations

import ast
import builtins
from collections import ChainMap, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from stillflow.cli.checking import conditions
from stillflow.cli.checking.conditions import last_word
from stillflow.cli.checking.sources import Piece

# The parts of a file that run together are its top level, its part for `__main__`, each function, class and method.
TOP_LEVEL, AS_SCRIPT = "", "__main__"

# With one of these a module can have names that its source does not show.
_NAME_MAKERS = {"globals", "locals", "vars", "exec", "modules", "__dict__", "_getframe"}
_RUN_OTHER_CODE = {"exec", "load_source", "run_module", "run_path", "spec_from_file_location"}
_MOST_ALTERNATIVES = 8

# A name has several references if branches bind it differently. An empty one is a value that cannot be followed.
References = tuple[str, ...]
Kind = Literal["import", "mention", "call", "store", "computed import", "computed name"]
_OPAQUE: References = ("",)


class Usage(NamedTuple):
    """One place where a name is needed."""

    cell: int | None
    line: int
    kind: Kind
    references: References
    guarded: bool  # the program has another way if the name is absent
    in_branch: bool
    in_function: bool
    keywords: tuple[str, ...] = ()


@dataclass
class Outline:
    """What a file defines and uses."""

    names: dict[str, References] = field(default_factory=dict)
    parts: set[str] = field(default_factory=set)  # its functions and classes
    stars: list[str] = field(default_factory=list)  # the modules of `from module import *`
    has_unseen_names: bool = False
    usages: dict[str, list[Usage]] = field(default_factory=lambda: defaultdict(list))  # by part
    # By part, the attributes that it uses of any object, each with whether it is sure to call it.
    attributes: dict[str, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    methods: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by class
    search_paths: list[list[str]] = field(default_factory=list)  # the literals in each change to `sys.path`
    unreadable: list[Piece] = field(default_factory=list)


class _Context(NamedTuple):
    bindings: ChainMap[str, References]
    part: str = TOP_LEVEL
    guarded: bool = False
    in_branch: bool = False
    in_function: bool = False
    in_class: str = ""  # the class at the top level whose body this is

    def branching(self, guarded: bool = False) -> _Context:
        return self._replace(in_branch=True, guarded=self.guarded or guarded)


_Pending = list[tuple[ast.AST, _Context]]


def extended(reference: str, attributes: list[str]) -> str:
    """The reference to an attribute of what another refers to."""
    if not reference or not attributes:
        return reference
    return reference + "." * (not reference.endswith(":")) + ".".join(attributes)


def _chain(node: ast.AST) -> tuple[ast.AST, list[str]]:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return node, attributes[::-1]


def _literal(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _all_in(nodes: Iterable[ast.AST], context: _Context) -> _Pending:
    return [(node, context) for node in nodes]


def _block(statements: list[ast.stmt], context: _Context) -> _Pending:
    pending: _Pending = []
    for each in statements:
        pending.append((each, context))
        if isinstance(each, ast.If) and conditions.may_return(each):
            context = context.branching(conditions.tests_environment(each.test))
        elif isinstance(each, ast.Try | ast.TryStar) and conditions.may_return(each):
            context = context.branching(conditions.recovers(each))
    return pending


class _Reader:
    """Each `_read_...` method notes what a kind of node does itself, and gives the nodes to read next."""

    def __init__(self) -> None:
        self.outline = Outline()
        self._cell: int | None = None
        # A function's body runs later than the code around it, so it sees all of that code's names.
        self._bodies: deque[_Pending] = deque()

    def read(self, tree: ast.Module, cell: int | None) -> None:
        self._cell = cell
        self._bodies.append(_block(tree.body, _Context(ChainMap(self.outline.names))))
        while self._bodies:
            pending = self._bodies.popleft()[::-1]
            while pending:
                node, context = pending.pop()
                if reader := _READERS.get(type(node)):
                    pending += reader(self, node, context)[::-1]
                elif not isinstance(node, ast.Constant):
                    pending += _all_in(list(ast.iter_child_nodes(node)), context)[::-1]

    def _use(self, node: ast.AST, kind: Kind, references: References, at: _Context, *keywords: str) -> None:
        line = getattr(node, "lineno", 1)
        if any(references) or kind == "computed import":
            usage = Usage(self._cell, line, kind, references, at.guarded, at.in_branch, at.in_function, keywords)
            self.outline.usages[at.part].append(usage)

    def _bind(self, name: str, references: References, context: _Context) -> None:
        scope = context.bindings.maps[0]
        if context.in_branch or context.guarded:
            references = tuple(dict.fromkeys((*references, *scope.get(name, ()))))[:_MOST_ALTERNATIVES]
        scope[name] = references

    def _references(self, node: ast.AST, context: _Context) -> References:
        base, attributes = _chain(node)
        if not isinstance(base, ast.Name):
            return _OPAQUE
        unbound = _OPAQUE if hasattr(builtins, base.id) else (f":{base.id}",)
        return tuple(extended(each, attributes) for each in context.bindings.get(base.id) or unbound)

    def _read_name(self, node: ast.Name | ast.Attribute, context: _Context) -> _Pending:
        base, attributes = _chain(node)
        if isinstance(node.ctx, ast.Load):
            self._use(node, "mention", self._references(node, context), context)
        elif attributes:
            self._use(node, "store", self._references(node, context), context)
        else:
            self._bind(last_word(node), _OPAQUE, context)
        for attribute in attributes:
            self.outline.attributes[context.part].setdefault(attribute, False)
        if last_word(node) in _NAME_MAKERS and (not context.in_function or last_word(node) in ("globals", "modules")):
            self.outline.has_unseen_names = True
        return [] if isinstance(base, ast.Name) else [(base, context)]

    def _read_call(self, node: ast.Call, context: _Context) -> _Pending:
        function, word = node.func, last_word(node.func)
        references = self._references(function, context)
        self._use(node, "call", references, context, *(each.arg for each in node.keywords if each.arg))
        if isinstance(function, ast.Attribute) and not context.in_branch and not context.guarded:
            self.outline.attributes[context.part][word] = True
        if word in ("import_module", "__import__") and node.args:
            name = _literal(node.args[0])
            self._use(node, "import" if name else "computed import", (f"{name}:" if name else "",), context)
        elif word in _RUN_OTHER_CODE and (word != "exec" or isinstance(function, ast.Name)):
            self._use(node, "computed import", _OPAQUE, context)
        elif word in ("getattr", "setattr") and len(node.args) == 2 + (word == "setattr"):
            owner = self._references(node.args[0], context)
            if name := _literal(node.args[1]):
                named = tuple(extended(each, [name]) for each in owner)
                self._use(node, "mention" if word == "getattr" else "store", named, context)
            elif word == "getattr":
                self._use(node, "computed name", owner, context)
        elif references[0].startswith(("sys:path.", "os:sys.path.")) or word == "addsitedir":
            self._note_search_path(node)
        return [(function, context), *_all_in([*node.args, *node.keywords], context)]

    def _note_search_path(self, node: ast.AST) -> None:
        literals = sorted((each.lineno, each.col_offset, text) for each in ast.walk(node) if (text := _literal(each)))  # type: ignore[attr-defined]
        self.outline.search_paths.append([text for _, _, text in literals])

    def _read_import(self, node: ast.Import | ast.ImportFrom, context: _Context) -> _Pending:
        for alias in node.names:
            if isinstance(node, ast.Import):
                reference, root = f"{alias.name}:", alias.name.partition(".")[0]
                self._bind(alias.asname or root, (reference if alias.asname else f"{root}:",), context)
            elif alias.name == "*":
                reference = f"{'.' * node.level}{node.module or ''}:"
                self.outline.stars.append(reference)
            else:
                reference = f"{'.' * node.level}{node.module or ''}:{alias.name}"
                self._bind(alias.asname or alias.name, (reference,), context)
            self._use(node, "import", (reference,), context)
        return []

    def _read_assignment(self, node: ast.Assign | ast.AugAssign, context: _Context) -> _Pending:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if self._references(targets[0], context) == ("sys:path",):
            self._note_search_path(node)
        elif isinstance(node, ast.Assign) and all(isinstance(each, ast.Name) for each in targets):
            # After `except ImportError: tf = None`, the name is used only if the import worked.
            is_none = isinstance(node.value, ast.Constant) and node.value.value is None and context.guarded
            references = () if is_none else self._references(node.value, context)
            if isinstance(node.value, ast.Name | ast.Attribute):
                pending = self._read_name(node.value, context)
            else:
                pending = [(node.value, context)]
            if any(references) or is_none:
                for name in map(last_word, targets):
                    self._bind(name, references, context)
                return pending
            return pending + _all_in(targets, context)
        return _all_in([node.value, *targets], context)

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, context: _Context) -> _Context:
        """Binds a definition's name, and gives the context of the code that runs when it is called."""
        is_top = len(context.bindings.maps) == 1
        if is_top:
            self.outline.parts.add(node.name)
            self.outline.has_unseen_names |= node.name == "__getattr__"
        if context.in_class:
            self.outline.methods[context.in_class].append(node.name)
        part = node.name if is_top else f"{context.in_class}.{node.name}" if context.in_class else context.part
        called = context._replace(part=part, in_class="", in_branch=context.in_branch and context.in_function)
        # A decorator or a base class that is a stand-in fails no sooner than this.
        for each in [*node.decorator_list, *getattr(node, "bases", ())]:
            self._use(each, "call", self._references(getattr(each, "func", each), context), called)
        self._bind(node.name, (f":{node.name}",) if is_top else _OPAQUE, context)
        return called

    @staticmethod
    def _decorators(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.AST]:
        parts = (ast.iter_child_nodes(each) if isinstance(each, ast.Call) else [each] for each in node.decorator_list)
        return [each for part in parts for each in part]

    def _read_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, context: _Context) -> _Pending:
        now: list[ast.AST] = [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]
        if isinstance(node, ast.Lambda):
            called = context.branching()
        else:
            # A function inside another is often a callback, which may never be called.
            called = self._define(node, context)
            called = called.branching() if context.in_function else called
            now += self._decorators(node)
        # The names of a class's body are not in scope in its methods.
        scopes = [each for each in context.bindings.maps if "" not in each]
        parameters = {each.arg: _OPAQUE for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        called = called._replace(bindings=ChainMap(parameters, *scopes), in_function=True, in_class="")
        self._bodies.append([(node.body, called)] if isinstance(node, ast.Lambda) else _block(node.body, called))
        return _all_in(now, context)

    def _read_class(self, node: ast.ClassDef, context: _Context) -> _Pending:
        # A class may have the name of its base.
        outer = context._replace(bindings=context.bindings.new_child({node.name: context.bindings.get(node.name, ())}))
        self._define(node, context)
        name = node.name if len(context.bindings.maps) == 1 else ""
        body = context._replace(bindings=context.bindings.new_child({"": _OPAQUE}), in_class=name)
        return _all_in([*self._decorators(node), *node.bases, *node.keywords], outer) + _all_in(node.body, body)

    def _read_if(self, node: ast.If | ast.IfExp | ast.While, context: _Context) -> _Pending:
        branch = context.branching(conditions.tests_environment(node.test))
        if isinstance(node, ast.IfExp):
            return [(node.test, context), *_all_in([node.body, node.orelse], branch)]
        if context.part == TOP_LEVEL and conditions.tests_for_script(node.test):
            return _block(node.body, context._replace(part=AS_SCRIPT)) + _block(node.orelse, branch)
        return [(node.test, context), *_block(node.body, branch), *_block(node.orelse, branch)]

    def _read_boolean(self, node: ast.BoolOp, context: _Context) -> _Pending:
        later = context.branching(conditions.tests_environment(node.values[0]))
        return [(node.values[0], context), *_all_in(node.values[1:], later)]

    def _read_try(self, node: ast.Try | ast.TryStar, context: _Context) -> _Pending:
        tried = context._replace(guarded=True) if conditions.recovers(node) else context
        pending = _block(node.body + node.orelse, tried)
        for handler in node.handlers:
            if handler.name:
                self._bind(handler.name, _OPAQUE, context)
            pending += _all_in([each for each in (handler.type, *handler.body) if each], context.branching(True))
        return pending + _block(node.finalbody, context)

    def _read_with(self, node: ast.With, context: _Context) -> _Pending:
        suppresses = any(last_word(getattr(each.context_expr, "func", each)) == "suppress" for each in node.items)
        return _all_in(node.items, context) + _block(node.body, context.branching(True) if suppresses else context)

    def _read_for(self, node: ast.For, context: _Context) -> _Pending:
        return _all_in([node.iter, node.target], context) + _block(node.body + node.orelse, context)

    def _read_comprehension(self, node: ast.ListComp, context: _Context) -> _Pending:
        results = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.comprehension)]
        loops = [part for each in node.generators for part in (each.iter, each.target, *each.ifs)]
        return _all_in([*loops, *results], context._replace(bindings=context.bindings.new_child()))

    def _read_global(self, node: ast.Global, context: _Context) -> _Pending:
        for name in node.names:
            self.outline.names.setdefault(name, _OPAQUE)
        return []


_READERS: dict[type[ast.AST], Callable[[_Reader, Any, _Context], _Pending]] = {
    **dict.fromkeys((ast.Name, ast.Attribute), _Reader._read_name),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _Reader._read_import),
    **dict.fromkeys((ast.Assign, ast.AugAssign), _Reader._read_assignment),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), _Reader._read_function),
    **dict.fromkeys((ast.If, ast.IfExp, ast.While), _Reader._read_if),
    **dict.fromkeys((ast.Try, ast.TryStar), _Reader._read_try),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), _Reader._read_comprehension),
    ast.BoolOp: _Reader._read_boolean,
    ast.Call: _Reader._read_call,
    ast.ClassDef: _Reader._read_class,
    ast.For: _Reader._read_for,
    ast.Global: _Reader._read_global,
    ast.With: _Reader._read_with,
}


def outline_of(pieces: list[Piece]) -> Outline:
    """The outline of a script, or of a notebook's cells in turn."""
    reader = _Reader()
    for piece in pieces:
        if piece.tree is None:
            reader.outline.unreadable.append(piece)
        else:
            reader.read(piece.tree, piece.cell)
    return reader.outline

"""Works out which code a project can run, from its scripts through its modules into the libraries that they use."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from stillflow.cli.checking.modules import Library, Module, Modules
from stillflow.cli.checking.outlines import AS_SCRIPT, TOP_LEVEL, Usage
from stillflow.cli.checking.resolving import Absent, Definition, Resolver, Target

# Python or TensorFlow calls these methods, so no code that is read need name them.
_CALLED_FROM_OUTSIDE = ("__init__", "__new__", "__call__", "__enter__", "build", "call")


class Certainty(IntEnum):
    """How sure it is that code runs."""

    UNREACHED = 0  # in a module of the project's, but nothing was seen to call it
    POSSIBLE = 1  # a library's branch leads to it, or the program has another way
    IN_BRANCH = 2  # a branch of the project's own leads to it, or the user named its file
    SURE = 3


class Need(NamedTuple):
    """A usage in code that can run."""

    module: Module
    usage: Usage
    targets: list[Target]
    certainty: Certainty  # of the part that the usage is in
    origin: tuple[Module, Usage]  # the project's own usage that led here


class _Visit(NamedTuple):
    module: Module
    part: str
    certainty: Certainty
    origin: tuple[Module, Usage] | None


def certainty_of(usage: Usage, module: Module, part: Certainty) -> Certainty:
    """How sure it is that a usage is needed, given that of its part."""
    if usage.guarded or (usage.in_branch and module.library):
        return min(part, Certainty.POSSIBLE)
    return min(part, Certainty.IN_BRANCH) if usage.in_branch else part


class _Search:
    """Visits the surest code first, so that each part is visited once. Methods are matched by their names alone."""

    def __init__(self, modules: Modules) -> None:
        self._modules, self._resolver = modules, Resolver(modules)
        self._queues: dict[Certainty, deque[_Visit]] = {each: deque() for each in reversed(Certainty)}
        self._visited: set[tuple[Module, str]] = set()
        self._entered: set[Library | None] = set()
        self._attributes = dict.fromkeys(_CALLED_FROM_OUTSIDE, Certainty.SURE)
        self._methods: dict[str, list[_Visit]] = defaultdict(list)

    def add(self, visit: _Visit) -> None:
        """Queues a visit, unless it is to a library that is made for this Python and has no part in TensorFlow."""
        library = visit.module.library
        is_wanted = (
            not library
            or library.is_old
            or (visit.certainty > Certainty.POSSIBLE and library.uses_tensorflow)
            or library in self._entered
        )
        if is_wanted and (visit.module, visit.part) not in self._visited:
            self._entered.add(library)
            self._queues[visit.certainty].append(visit)

    def needs(self) -> Iterator[Need]:
        while queue := next(filter(None, self._queues.values()), None):
            visit = queue.popleft()
            if (visit.module, visit.part) not in self._visited:
                self._visited.add((visit.module, visit.part))
                yield from self._visit(visit)

    def _visit(self, visit: _Visit) -> Iterator[Need]:
        module, outline = visit.module, visit.module.outline
        if visit.part == TOP_LEVEL and not module.library:
            self._modules.add_search_paths(module)
            for part in sorted(outline.parts):
                self.add(visit._replace(part=part, certainty=Certainty.UNREACHED))
        if visit.part == TOP_LEVEL:
            for piece in outline.unreadable:
                usage = Usage(piece.cell, piece.line, "import", (), False, False, False)
                origin = visit.origin if module.library and visit.origin else (module, usage)
                yield Need(module, usage, [Absent(piece.problem)], visit.certainty, origin)
        for usage in outline.usages[visit.part]:
            origin = visit.origin if module.library and visit.origin else (module, usage)
            yield Need(module, usage, self._follow(visit, usage, origin), visit.certainty, origin)
        self._match_methods(visit)

    def _follow(self, visit: _Visit, usage: Usage, origin: tuple[Module, Usage]) -> list[Target]:
        resolutions = [self._resolver.resolve(visit.module, each) for each in usage.references]
        targets = list(dict.fromkeys(each for resolution in resolutions for each in resolution.targets))
        certainty = certainty_of(usage, visit.module, visit.certainty)
        if certainty is Certainty.UNREACHED and usage.kind != "import":
            return targets
        if usage.kind == "import":
            for imported in resolutions[0].imported:
                if certainty or not imported.library:
                    self.add(_Visit(imported, TOP_LEVEL, certainty, origin))
            return targets
        for target in targets:
            if isinstance(target, Definition):
                is_sure = len(targets) == 1 and (usage.kind == "call" or not visit.module.library)
                reached = certainty if is_sure else min(certainty, Certainty.POSSIBLE)
                self.add(_Visit(target.module, TOP_LEVEL, reached, origin))
                self.add(_Visit(target.module, target.part, reached, origin))
        return targets

    def _match_methods(self, visit: _Visit) -> None:
        outline = visit.module.outline
        for name, is_called in outline.attributes[visit.part].items():
            unsure = Certainty.POSSIBLE if visit.module.library else Certainty.IN_BRANCH
            certainty = visit.certainty if is_called else min(visit.certainty, unsure)
            if certainty > self._attributes.get(name, Certainty.UNREACHED):
                self._attributes[name] = certainty
                for method in self._methods[name]:
                    self.add(method._replace(certainty=min(certainty, method.certainty)))
        for name in outline.methods[visit.part]:
            method = visit._replace(part=f"{visit.part}.{name}")
            self._methods[name].append(method)
            unnamed = Certainty.POSSIBLE if name.startswith("__") else Certainty.UNREACHED
            certainty = min(visit.certainty, self._attributes.get(name, unnamed))
            if certainty or not visit.module.library:
                self.add(method._replace(certainty=certainty))


def needs_of(scripts: list[Module], modules: Modules) -> list[Need]:
    """Every usage in the scripts, and in the code that they can reach."""
    search = _Search(modules)
    for script in scripts:
        modules.add_search_paths(script)
        for part in dict.fromkeys([TOP_LEVEL, *script.outline.usages, *script.outline.attributes]):
            # `tf.app.run()` finds `main` by itself. Other functions may be there for another program to call.
            is_sure = part in (TOP_LEVEL, AS_SCRIPT, "main")
            search.add(_Visit(script, part, Certainty.SURE if is_sure else Certainty.IN_BRANCH, None))
    return list(search.needs())

"""Lowers a graph, node by node, and gives each of its results a buffer of its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.arrays.cell import Cell
from stillflow.arrays.fallback import Untraceable
from stillflow.engines.native.lower import halves
from stillflow.engines.native.lower.primitives import Primitives
from stillflow.engines.native.lower.stages import SOURCES, Stage
from stillflow.engines.native.lower.views import View
from stillflow.ir.dims import Size, substituted
from stillflow.ir.nodes import Graph, Node
from stillflow.jit.target import Target


class Lowered:
    """`outputs` are stages of `results`, or values that were settled while tracing. Those of `replaced` come last."""

    def __init__(self, graph: Graph, target: Target, threads: int) -> None:
        self.xp = Primitives(target, threads)
        self._views: dict[Node, View] = {}
        for node in graph.nodes:
            self._lower(node)
        self.xp.current_op = None
        self.results: dict[Stage, tuple[Size, ...]] = {}
        self.result_types: list[np.dtype[Any]] = []
        # For each variable or input that is updated in place: its last value, and its first.
        self.updates: dict[Stage, Stage] = {}
        self.replaced: list[Cell] = []
        self._taken: set[Stage] = set()
        inputs, given = (
            {node.attrs[0]: node for node in graph.sources if node.primitive == "input"},
            list(graph.outputs),
        )
        for where, value in graph.writes.items():
            if isinstance(where, int):
                shape = inputs[where].shape if where in inputs else value.shape
                self._update(self.xp.source("input", where, halves.stored_type(value.dtype), shape), value)
            elif type(value) is Node and _has_form(where.value, value):
                self._update(self.xp.source("variable", where, halves.stored_type(value.dtype), value.shape), value)
            else:
                self.replaced.append(where)
                given.append(value)
        self.outputs = [self._result(each) if type(each) is Node else each for each in given]

    @property
    def roots(self) -> list[Stage]:
        return [*self.results, *self.updates, *self.updates.values(), *self.xp.effects]

    def _view(self, node: Any) -> View:
        if type(node) is not Node:
            return self.xp.lift(halves.stored(node))
        if node not in self._views:
            if node.primitive == "constant":
                self._views[node] = self.xp.lift(halves.stored(node.known))
            elif node.primitive == "sizes":
                self._views[node] = self.xp.sizes(node.known, node.dtype)
            else:
                self._views[node] = self.xp.source(
                    node.primitive, node.attrs[0], halves.stored_type(node.dtype), node.shape
                )
        return self._views[node]

    def _lower(self, node: Node) -> None:
        self.xp.current_op, operands = node.origin, [self._view(each) for each in node.args]
        attrs, has_halves = node.attrs, any(halves.is_half(each.dtype) for each in (node, *node.args))
        try:
            if has_halves:
                operands, attrs = halves.arguments(self.xp, node, operands)
            view = getattr(self.xp, node.primitive)(
                *([operands] if node.primitive == "concatenate" else operands), *attrs
            )
            view = halves.rounded(self.xp, node, view) if has_halves else view
        except Untraceable as refusal:
            refusal.op = node.origin
            raise
        is_respelled = view.shape != node.shape and node.primitive not in ("check", "put")
        self._views[node] = view.view(node.shape, view.strides) if is_respelled else view

    def _own_buffer(self, value: View) -> Stage:
        stage = value.stage
        is_borrowed = stage.op in SOURCES or stage.op == "point" or (stage.op == "assemble" and stage.detail)
        if not value.access.is_identity or is_borrowed or stage in self._taken:
            stage = self.xp.new_stage("copy", (value.access,), value.dtype, value.size)
        self._taken.add(stage)
        return stage

    def _update(self, first: View, last: Any) -> None:
        value = self._view(last)
        value = value.view(first.shape, value.strides)
        if value.access != first.access:
            self.updates[self._own_buffer(value)] = first.stage

    def _result(self, node: Node) -> Stage:
        if 0 in substituted(node.shape):
            stage = self.xp.new_stage("empty", (), node.dtype, 0)
        else:
            value = self._view(node)
            if value.access.is_identity and self.results.get(value.stage) == value.shape:
                return value.stage
            stage = self._own_buffer(value)
        self.results[stage] = node.shape
        self.result_types.append(node.dtype)
        return stage


def _has_form(old: np.ndarray | None, new: Node) -> bool:
    return old is not None and (old.shape, old.dtype) == (new.shape, new.dtype)

"""Tells a model from what trains, saves, summarises and initializes it, by how the ops are joined."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from stillflow.core import dtypes
from stillflow.core.attrs import FunctionRef
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.explore import walking

PIPELINE_TYPES = re.compile(r"QueueDequeue.*|IteratorGetNext(Sync)?|Unstage")
_STEP_TYPES = re.compile(r"(Resource)?(Sparse)?Apply.*")
_UPDATE_TYPES = re.compile(r"Assign.*|(Resource)?Scatter(Nd)?(Add|Sub|Update)|CountUpTo")
# Unlike the gradients of pooling or of a convolution's input, these are of no use in a forward pass.
_BACKWARD_TYPES = re.compile(r"BroadcastGradientArgs|BiasAddGrad|.*BackpropFilter(V2)?|(Relu|Tanh|Sigmoid)Grad")
_SAVING_TYPES = re.compile(r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|ShardedFile.*")
_SUMMARY_TYPES = re.compile(r".*Summary(V2)?")
_SCALAR_SUMMARY_TYPES = re.compile(r"(Write)?ScalarSummary")
_PICTURING_TYPES = re.compile(r"(Write)?(Image|Histogram|Audio)Summary(V2)?")
_AVERAGING_TYPES = re.compile(r"AssignSub(VariableOp)?")
_CHECKING_TYPES = re.compile(r"IsVariableInitialized|VarIsInitializedOp")
_SETUP_TYPES = re.compile(
    r"NoOp|Queue(Enqueue|Close|Size).*|MakeIterator|IteratorToStringHandle|InitializeTable.*|LookupTableImport.*"
)
_SHAPE_TYPES = {"Shape", "ShapeN", "Size", "Rank"}
_SEED_NAMES = re.compile(r"(^|/)(gradients(_\d+)?/Fill|grad_ys_\d+)$")
# What is left of these in a graph without variables is joined to nothing.
_LEFTOVER_NAMES = re.compile(r"(^|/)report_uninitialized_\w+(/|$)|^save(_\d+)?/")


def is_source(op: Operation) -> bool:
    """Whether data enters the graph here."""
    return op.type in walking.PLACEHOLDER_TYPES or bool(PIPELINE_TYPES.fullmatch(op.type))


def readers(op: Operation) -> list[Operation]:
    """The ops that take an output of `op`."""
    return [user for tensor in op.outputs for user in tensor.uses]


def value_readers(op: Operation) -> list[Operation]:
    """The readers that take more than a shape."""
    return [user for user in readers(op) if user.type not in _SHAPE_TYPES]


def calls_of(op: Operation) -> list[tuple[str, str]]:
    """The library functions that an op can call, each after the name of the attr that holds it, if one does."""
    found, pending = [("", op.type)], list(op.attrs.items())
    for key, value in pending:
        if isinstance(value, FunctionRef):
            found.append((key, value.name))
            pending += ((key, inner) for _, inner in value.attrs)
        elif type(value) is tuple:
            pending += ((key, each) for each in value if isinstance(each, tuple))
    return [(key, name) for key, name in found if name in op.graph.functions]


def _is_seed(op: Operation) -> bool:
    """Whether a backward pass starts here: at a loss's gradient with respect to itself, a scalar filled with 1."""
    if op.type == "Fill" and op.outputs[0].extents == () and op.outputs[0].dtype.is_floating:
        filling = op.inputs[1].op
        return filling.type == "Const" and filling.attrs["value"].tolist() == 1
    return bool(_SEED_NAMES.search(op.name))


def _scopes_of(op: Operation) -> Iterable[str]:
    return (op.name[: match.start()] for match in re.finditer("/", op.name))


def _gives_only_text(op: Operation) -> bool:
    return all(each.dtype == dtypes.string for each in op.outputs)


def _is_idle_read(op: Operation) -> bool:
    reads = op.type == "ReadVariableOp" or (op.type == "Identity" and op.name.endswith("/read"))
    return reads and not readers(op)


class Upkeep:
    """The ops of a graph that are no part of its model."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._ops = graph, graph.get_operations()
        self.followers = walking.followers_in(graph)
        self._seeds = list(filter(_is_seed, self._ops))

    def _of_type(self, pattern: re.Pattern[str]) -> list[Operation]:
        return [op for op in self._ops if pattern.fullmatch(op.type)]

    @cached_property
    def from_inputs(self) -> Collection[Operation]:
        """The ops whose values depend on what is fed, or read from a pipeline."""
        return walking.reach(filter(is_source, self._ops), value_readers)

    @cached_property
    def from_variables(self) -> Collection[Operation]:
        """The ops whose values depend on a variable's."""
        return walking.reach(filter(walking.is_variable_op, self._ops), value_readers)

    @cached_property
    def training(self) -> Collection[Operation]:
        """The backward passes that lead to a change of a variable, with all that follows them."""
        steps = self._of_type(_STEP_TYPES)
        updating = walking.reach(steps + self._of_type(_UPDATE_TYPES), walking.sources_of)
        starts = [op for op in self._seeds + self._of_type(_BACKWARD_TYPES) if op in updating]
        return walking.reach(starts + steps, self.followers)

    @cached_property
    def _gradients(self) -> list[Operation]:
        """What shares a seed's scope, unless the model is in that scope too."""
        of_model = (op for op in self._ops if walking.is_variable_op(op) or is_source(op))
        scopes = {op.name.rpartition("/")[0] for op in self._seeds}.difference(*map(_scopes_of, of_model))
        return [op for op in self._ops if not scopes.isdisjoint(_scopes_of(op))] if scopes else []

    @cached_property
    def _saving(self) -> Collection[Operation]:
        savers = {
            name
            for name, function in self._graph.functions.items()
            if function.proto and any(_SAVING_TYPES.fullmatch(node.op) for node in function.proto.node_def)
        }
        calls = [op for op in self._ops if savers and any(name in savers for _, name in calls_of(op))]
        starts = self._of_type(_SAVING_TYPES) + calls
        restoring = walking.reach((op for op in starts if op.type.startswith("Restore")), self.followers)
        # A saver hands on its file's name once it has written. Anything else that waits for it has other work.
        return {*restoring, *walking.reach(starts, lambda op: filter(_gives_only_text, self.followers(op)))}

    @cached_property
    def chores(self) -> set[Operation]:
        """The ops that train, save, summarise or initialize, without those that only supply them."""
        return {
            *self.training,
            *self._gradients,
            *self._saving,
            *self._of_type(_SUMMARY_TYPES),
            *self._of_type(_SETUP_TYPES),
            *walking.reach(self._of_type(_CHECKING_TYPES), self.followers),
            *(op for op in self._of_type(_UPDATE_TYPES) if not readers(op)),
            *(op for op in self._ops if _LEFTOVER_NAMES.search(op.name) and op not in self.from_inputs),
        }

    @cached_property
    def kinds(self) -> dict[Operation, str]:
        """The chores and the ops that serve nothing else, each as training, saving, summaries or initializing."""
        # A forward pass may lead to nothing but its gradients, yet it is built before them.
        end = max((op.id for op in self._seeds if op in self.training), default=float("inf"))
        forward = {op for op in self.from_inputs if op.id < end and not is_source(op)}
        results = (op for op in self._ops if op in forward or not (self.followers(op) or _is_idle_read(op)))
        model = walking.reach((op for op in results if op not in self.chores), walking.sources_of)
        groups = {
            "training": [*self.training, *self._gradients],
            "saving": self._saving,
            "summaries": self._of_type(_SUMMARY_TYPES),
        }
        found: dict[Operation, str] = {}
        for kind, members in groups.items():
            for op in walking.reach(members, walking.sources_of):
                found.setdefault(op, kind)
        return {op: found.get(op, "initializing") for op in self._ops if op not in model}

    def aside_from(self, outputs: Iterable[Operation]) -> dict[Operation, str]:
        """`kinds`, less what `outputs` need, and with what only prepares a picture, a histogram or a moving average."""
        preparing: dict[Operation, str] = {}
        for kind, pattern in {"summaries": _PICTURING_TYPES, "training": _AVERAGING_TYPES}.items():
            ends = (op for op in self._of_type(pattern) if op in self.kinds)
            preparing |= dict.fromkeys(walking.reach(ends, walking.sources_of), kind)
        used = walking.reach(outputs, walking.sources_of)
        others = (op for op in self._ops if op not in self.kinds and op not in preparing)
        # A gradient may wait for the moving averages, but it reads only the forward pass.
        read = (tensor.op for op in [*self.training, *self._of_type(_SCALAR_SUMMARY_TYPES)] for tensor in op.inputs)
        kept = walking.reach([*others, *(op for op in read if op not in self.kinds)], walking.sources_of)
        aside = {op: kind for op, kind in preparing.items() if op not in kept} | self.kinds
        return {op: kind for op, kind in aside.items() if op not in used}

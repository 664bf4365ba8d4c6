"""Tells a graph's inputs and likely outputs from its savers, summaries, initializers and training ops."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from stillflow.core import dtypes, roles
from stillflow.core.attrs import FunctionRef
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.explore import walking

PIPELINE_TYPES = re.compile(r"QueueDequeue.*|IteratorGetNext(Sync)?|Unstage")
_UPKEEP_TYPES = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|ShardedFile.*|.*Summary(V2)?|(Resource)?(Sparse)?Apply.*"
    r"|IsVariableInitialized|VarIsInitializedOp|Queue(Enqueue|Close|Size).*|MakeIterator|IteratorToStringHandle"
    r"|InitializeTable.*|LookupTableImport.*"
)
_UPDATE_TYPES = re.compile(r"Assign.*|(Resource)?Scatter(Nd)?(Add|Sub|Update)|CountUpTo")
_UPKEEP_NAMES = re.compile(r"(^|/)(gradients|report_uninitialized_\w+)(_\d+)?(/|$)|^save(_\d+)?/")
_LOSS_TYPES = re.compile(r".*CrossEntropyWithLogits|CTCLoss|InTopK(V2)?")
_COMPARING_TYPES = {"Sub", "SquaredDifference", "Equal", "NotEqual"}
# Outside training, these more likely apply a mask or a choice than take labels.
_PICKING_TYPES = {"Mul", "Gather", "GatherV2", "GatherNd"}
_WEIGHING_TYPES = re.compile(r".*MatMul.*|.*Conv[23][dD].*|(Resource)?Gather(V2)?|BlockLSTM|LSTMBlockCell")
_SHAPE_TYPES = {"Shape", "ShapeN", "Size", "Rank"}
# What a loss does to a model's result on the way in.
_LOSS_PREPARATION = {"Log", "Neg", "Cast", "ArgMax", "Minimum", "Maximum", "ClipByValue", "Reshape", "Identity"}
_LOSS_SCOPES = re.compile(r"(?i)(cross_?entropy|loss|accuracy|mean_squared_error)\w*/")
_RESULT_NAMES = re.compile(r"(?i)(^|[/_])(outputs?|logits|pred(ictions?)?|probs?|probabilities)$")
_PLUMBING_ROLES = {roles.PLACEHOLDER, roles.SWITCH, roles.ENTER, roles.NEXT_ITERATION, roles.LOOP_CONDITION}
_PLUMBING_TYPES = {"TensorArrayV3", "TensorArrayWriteV3"}


def functions_of(op: Operation) -> list[str]:
    """The names of the library functions that an op can call."""
    names, pending = [op.type], list(op.attrs.values())
    for value in pending:
        if isinstance(value, FunctionRef):
            names.append(value.name)
            pending += (inner for _, inner in value.attrs)
        elif type(value) is tuple:
            pending += (each for each in value if isinstance(each, tuple))
    return [name for name in names if name in op.graph.functions]


def must_be_fed(needed: Collection[Operation], fed: Collection[Tensor] = ()) -> list[Tensor]:
    """The placeholders among the ops of a run, and what they take from a queue or an iterator that nothing fills."""
    members = set(needed)
    found = []
    for op in needed:
        if op.type in walking.PLACEHOLDER_TYPES:
            found.append(op.outputs[0])
        elif PIPELINE_TYPES.fullmatch(op.type) and op.inputs:
            holder = op.inputs[0]
            fillers = (user for user in holder.uses if user.type.startswith(("QueueEnqueue", "MakeIterator")))
            if holder.op.type != "OneShotIterator" and members.isdisjoint(fillers):
                read = [each for each in op.outputs if each not in fed and not members.isdisjoint(each.uses)]
                found += read or op.outputs[:1]
    return found


def inputs_for(fetches: Iterable[walking.Element], fed: Collection[Tensor] = ()) -> list[Tensor]:
    """What must be fed besides `fed`. Whatever lies behind a queue or an iterator that must be fed is not needed."""
    fetches = list(fetches)
    cuts = [each for each in must_be_fed(walking.ops_to_run(fetches, fed), fed) if each.op.inputs]
    placeholders = must_be_fed(walking.ops_to_run(fetches, [*fed, *cuts]), fed)
    return sorted(dict.fromkeys(cuts + placeholders), key=lambda tensor: tensor.op.id)


def _is_source(op: Operation) -> bool:
    return op.type in walking.PLACEHOLDER_TYPES or bool(PIPELINE_TYPES.fullmatch(op.type))


def _readers(op: Operation) -> list[Operation]:
    return [user for tensor in op.outputs for user in tensor.uses]


def _operands(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.inputs]


def _value_readers(op: Operation) -> list[Operation]:
    return [user for user in _readers(op) if user.type not in _SHAPE_TYPES]


class Roles:
    def __init__(self, graph: Graph) -> None:
        self._ops, self._followers = graph.get_operations(), walking.followers_in(graph)

    @cached_property
    def _from_inputs(self) -> Collection[Operation]:
        return walking.reach(filter(_is_source, self._ops), _value_readers)

    @cached_property
    def _from_variables(self) -> Collection[Operation]:
        return walking.reach((op for op in self._ops if op.type in walking.VARIABLE_TYPES), _value_readers)

    @cached_property
    def _chores(self) -> set[Operation]:
        """Ops that save, summarise, initialise or train."""
        marked = {op for op in self._ops if _UPKEEP_TYPES.fullmatch(op.type) or _UPKEEP_NAMES.search(op.name)}
        # A model may use a gradient, but nothing that it gives follows an optimizer's step or a restore.
        steps = [
            op for op in marked if "Apply" in op.type or op.type.startswith(("Restore", "IsVariable", "VarIsInit"))
        ]
        marked.update(walking.reach(steps, self._followers))
        idle = (op for op in self._ops if _UPDATE_TYPES.fullmatch(op.type) and not _readers(op))
        return marked.union(idle, (op for op in self._ops if op.type == "NoOp"))

    @cached_property
    def _trains(self) -> bool:
        return any("Apply" in op.type or "/update_" in op.name for op in self._chores)

    def _only_for(self, chores: set[Operation], kept: Collection[Operation] = ()) -> set[Operation]:
        """`chores`, and the ops that serve nothing else."""
        served = walking.reach(
            (op for op in self._ops if op not in chores and (op in kept or not self._followers(op))), walking.sources_of
        )
        return {op for op in self._ops if op not in served}

    @cached_property
    def upkeep(self) -> set[Operation]:
        """The ops that a picture of the model does better without."""
        unread = {op for op in self._ops if op.type == "Identity" and op.name.endswith("/read") and not _readers(op)}
        unread.update(op for op in self._ops if op.name.endswith("/Read/ReadVariableOp") and not _readers(op))
        chores = unread.union(walking.reach(self._chores, _readers) if self._trains else self._chores)
        return self._only_for(chores, self._from_inputs)

    @cached_property
    def inputs(self) -> list[Tensor]:
        """Placeholders, those with a default included, and what is taken from queues and iterators."""
        ops = (op for op in self._ops if _is_source(op) or op.type == "PlaceholderWithDefault")
        of_model = (op for op in ops if op not in self.upkeep)
        return [each for op in of_model for each in op.outputs if each.uses or len(op.outputs) == 1]

    def _applies_weights(self, op: Operation) -> bool:
        weights = (each.op in self._from_variables and each.op not in self._from_inputs for each in op.inputs)
        return bool(_WEIGHING_TYPES.fullmatch(op.type)) and op not in self.upkeep and any(weights)

    def _losses(self) -> list[Operation]:
        """The ops where a model's result meets labels, which are inputs that no weight is applied to."""
        layers = list(filter(self._applies_weights, self._from_variables))
        taken = {tensor for op in walking.reach(layers, _operands) for tensor in op.inputs}
        labels = [each for each in self.inputs if each not in taken and each.extents != () and _is_source(each.op)]
        labelled = walking.reach((user for each in labels for user in each.uses), _value_readers) if layers else {}
        types = _COMPARING_TYPES | _PICKING_TYPES if self._trains else _COMPARING_TYPES
        compared = [op for op in labelled if op.type in types and op in self._from_variables]
        return compared + [op for op in self._from_variables if _LOSS_TYPES.fullmatch(op.type)]

    @cached_property
    def outputs(self) -> list[Tensor]:
        """The ends of the graph once losses and upkeep are taken away."""
        losses = self._losses()
        model = self._candidates(self.upkeep.union(walking.reach(losses, _readers))) or self._candidates(self._chores)
        ends = [op for op in model if not self._followers(op)]
        ends = [
            op for op in ends if op.role is not roles.EXIT and not op.name.endswith(("/switch_t", "/switch_f"))
        ] or ends
        if losses:
            ends = [op for op in ends if op.outputs[0].extents != ()]
            trained, covered = walking.reach(losses, _operands), walking.reach(ends, _operands)
            ends += _last_results([op for op in model if op in trained and op not in covered and _is_estimate(op)])
        found = walking.in_creation_order(ends or _last_results(model) or model[-1:])
        return [each for op in found for each in (op.outputs if op.type.startswith("TopK") else op.outputs[:1])]

    def _candidates(self, removed: set[Operation]) -> list[Operation]:
        model = [op for op in self._ops if op not in removed and _gives_result(op)]
        for preferred in (self._from_inputs, self._from_variables):
            model = [op for op in model if op in preferred] or model
        return model


def _last_results(ops: list[Operation]) -> list[Operation]:
    """The last of these ops, before any steps towards a loss. One that is named as a result counts in any case."""
    named = [op for op in ops if _RESULT_NAMES.search(op.name)]
    plain = [op for op in ops if op.type not in _LOSS_PREPARATION and not _LOSS_SCOPES.search(op.name)]
    found: dict[Operation, None] = {}
    for group in (named, plain + named):
        inner = walking.reach((source for op in group for source in _operands(op)), _operands)
        found.update((op, None) for op in group if op not in inner)
    return list(found)


def _is_estimate(op: Operation) -> bool:
    """Not an index or a statistic, which losses also use."""
    result = op.outputs[0]
    return (
        result.dtype.is_floating and result.extents != () and all(user.type != "ScalarSummary" for user in result.uses)
    )


def _gives_result(op: Operation) -> bool:
    if not op.outputs or op.role in _PLUMBING_ROLES or op.type in _PLUMBING_TYPES or _is_source(op):
        return False
    return op.outputs[0].dtype not in (dtypes.resource, dtypes.variant)

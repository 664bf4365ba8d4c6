"""A graph's inputs and likely outputs, and what must be fed to a model that was just loaded."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from stillflow.core import dtypes, roles
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.explore import walking
from stillflow.explore.upkeep import PIPELINE_TYPES, Upkeep, calls_of, is_source, readers, value_readers

_LOSS_TYPES = re.compile(r".*CrossEntropyWithLogits|CTCLoss|InTopK(V2)?")
_COMPARING_TYPES = {"Sub", "SquaredDifference", "Equal", "NotEqual"}
# Outside training, these more likely apply a mask or a choice than take labels.
_PICKING_TYPES = {"Mul", "Gather", "GatherV2", "GatherNd"}
_WEIGHING_TYPES = re.compile(r".*MatMul.*|.*Conv[23][dD].*|(Resource)?Gather(V2)?|BlockLSTM|LSTMBlockCell")
_PROBABILITY_TYPES = {"Softmax", "Sigmoid"}
# Each of their outputs is a result. The later outputs of most other ops only serve a gradient.
_SEVERAL_RESULTS = re.compile(r"TopK.*|SplitV?|Unpack|Unique.*|CTC.*Decoder|CombinedNonMaxSuppression|Svd|Qr")
# What a loss does to a model's result on the way in.
_LOSS_PREPARATION = {"Log", "Neg", "Cast", "ArgMax", "Minimum", "Maximum", "ClipByValue", "Reshape", "Identity"}
_LOSS_SCOPES = re.compile(r"(?i)(cross_?entropy|loss|accuracy|mean_squared_error)\w*/")
_RESULT_NAMES = re.compile(r"(?i)(^|[/_])(outputs?|logits|pred(ictions?)?|probs?|probabilities)$")
_PLUMBING_ROLES = {roles.PLACEHOLDER, roles.SWITCH, roles.ENTER, roles.NEXT_ITERATION, roles.LOOP_CONDITION}
_PLUMBING_TYPES = {"TensorArrayV3", "TensorArrayWriteV3"}


def functions_of(op: Operation) -> list[str]:
    """The names of the library functions that an op can call."""
    return [name for _, name in calls_of(op)]


def fillers_of(op: Operation) -> list[Operation] | None:
    """The ops that fill the queue or iterator that `op` reads from. None if it reads none, or one that fills itself."""
    if not (PIPELINE_TYPES.fullmatch(op.type) and op.inputs) or op.inputs[0].op.type == "OneShotIterator":
        return None
    return [user for user in op.inputs[0].uses if user.type.startswith(("QueueEnqueue", "MakeIterator"))]


def must_be_fed(needed: Collection[Operation], fed: Collection[Tensor] = ()) -> list[Tensor]:
    """The placeholders among the ops of a run, and what they take from a queue or an iterator that nothing fills."""
    members = set(needed)
    found = []
    for op in needed:
        if op.type in walking.PLACEHOLDER_TYPES:
            found.append(op.outputs[0])
        elif (fillers := fillers_of(op)) is not None and members.isdisjoint(fillers):
            read = [each for each in op.outputs if each not in fed and not members.isdisjoint(each.uses)]
            found += read or op.outputs[:1]
    return found


def inputs_for(fetches: Iterable[walking.Element], fed: Collection[Tensor] = ()) -> list[Tensor]:
    """What must be fed besides `fed`. Whatever lies behind a queue or an iterator that must be fed is not needed."""
    fetches = list(fetches)
    cuts = [each for each in must_be_fed(walking.ops_to_run(fetches, fed), fed) if each.op.inputs]
    placeholders = must_be_fed(walking.ops_to_run(fetches, [*fed, *cuts]), fed)
    return sorted(dict.fromkeys(cuts + placeholders), key=lambda tensor: tensor.op.id)


def _operands(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.inputs]


class Roles:
    """The likely ends of a graph's model."""

    def __init__(self, graph: Graph) -> None:
        self._ops, self.upkeep = graph.get_operations(), Upkeep(graph)
        self._from_inputs, self._from_variables = self.upkeep.from_inputs, self.upkeep.from_variables

    @cached_property
    def inputs(self) -> list[Tensor]:
        """Placeholders, those with a default included, and what is taken from queues and iterators."""
        ops = (op for op in self._ops if is_source(op) or op.type == "PlaceholderWithDefault")
        of_model = (op for op in ops if self.upkeep.kinds.get(op) in (None, "training"))
        return [each for op in of_model for each in op.outputs if each.uses or len(op.outputs) == 1]

    def _applies_weights(self, op: Operation) -> bool:
        weights = (each.op in self._from_variables and each.op not in self._from_inputs for each in op.inputs)
        return bool(_WEIGHING_TYPES.fullmatch(op.type)) and op not in self.upkeep.kinds and any(weights)

    @cached_property
    def _before_layers(self) -> Collection[Operation]:
        """The ops that apply weights, and all that they are computed from."""
        return walking.reach(filter(self._applies_weights, self._from_variables), _operands)

    def _losses(self) -> list[Operation]:
        """The ops where a model's result meets labels, which are inputs that no weight is applied to."""
        taken = {tensor for op in self._before_layers for tensor in op.inputs}
        labels = [each for each in self.inputs if each not in taken and each.extents != () and is_source(each.op)]
        labelled = walking.reach((user for each in labels for user in each.uses), value_readers) if taken else {}
        types = _COMPARING_TYPES | _PICKING_TYPES if self.upkeep.training else _COMPARING_TYPES
        compared = [op for op in labelled if op.type in types and op in self._from_variables]
        return compared + [op for op in self._from_variables if _LOSS_TYPES.fullmatch(op.type)]

    @cached_property
    def outputs(self) -> list[Tensor]:
        """The ends of the graph once losses and upkeep are taken away."""
        losses = self._losses()
        model = self._candidates({*self.upkeep.kinds, *walking.reach(losses, readers)})
        model = model or self._candidates(self.upkeep.chores)
        ends = [op for op in model if not self.upkeep.followers(op)]
        ends = [
            op for op in ends if op.role is not roles.EXIT and not op.name.endswith(("/switch_t", "/switch_f"))
        ] or ends
        probabilities = self._consumed_probabilities(model, ends)
        ends += probabilities
        if losses:
            ends = [op for op in ends if op.outputs[0].extents != ()]
            trained, covered = walking.reach(losses, _operands), walking.reach(ends, _operands)
            covered |= walking.reach(probabilities, readers)
            ends += _last_results([op for op in model if op in trained and op not in covered and _is_estimate(op)])
        found = walking.in_creation_order(ends or _last_results(model) or model[-1:])
        return [each for op in found for each in op.outputs[: None if _SEVERAL_RESULTS.fullmatch(op.type) else 1]]

    def _consumed_probabilities(self, model: list[Operation], ends: list[Operation]) -> list[Operation]:
        """The last softmaxes and sigmoids that only losses, statistics and summaries make use of."""
        members = set(model)
        covered = walking.reach((op for op in ends if op.outputs[0].extents != ()), _operands)

        def is_gate(op: Operation) -> bool:
            products = (user for user in readers(op) if user in members and user.type == "Mul")
            return any(factor.op is not op and factor.extents != () for each in products for factor in each.inputs)

        found = [
            op
            for op in model
            if op.type in _PROBABILITY_TYPES and op in self._from_variables and _is_estimate(op)
            if not (op in covered or op in self._before_layers or is_gate(op) or _LOSS_SCOPES.search(op.name))
        ]
        # One that is reshaped or copied under a result's name goes by that name.
        followed = walking.reach(found, lambda op: [user for user in readers(op) if user in members])
        return _last_results([*found, *(op for op in followed if _RESULT_NAMES.search(op.name) and _is_estimate(op))])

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
    if not op.outputs or op.role in _PLUMBING_ROLES or op.type in _PLUMBING_TYPES or is_source(op):
        return False
    return op.outputs[0].dtype not in (dtypes.resource, dtypes.variant)

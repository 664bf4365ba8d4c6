"""Puts a fake quantization wherever an eight-bit runtime will round."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from stillflow.api.profiling.operation_counts import is_plus_operator
from stillflow.api.public import tf
from stillflow.contrib.graph_editor.rewiring import reroute_ts
from stillflow.contrib.quantize import quantizers
from stillflow.contrib.quantize.layer_search import RECTIFIERS, SUMS, Layer, layers_in
from stillflow.contrib.quantize.norm_folding import FoldBatchNorms
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

_ARITHMETIC = (*SUMS, "Mul")
# What comes out of these is on the levels of what goes in.
_REARRANGING = ("Reshape", "Identity", "BatchToSpaceND", "SpaceToBatchND", "MaxPool", "Max")
# Ops with such names keep reading the exact values.
_BYSTANDERS = ("gradients/", "RMSProp/", "Adagrad/", "Const_", "HistogramSummary", "ScalarSummary")


def _scope_of(name: str) -> str:
    return name.rpartition("/")[0]


def _is_rounded_later(tensor: Tensor) -> bool:
    users = list(tensor.uses)
    for op in users:
        users += op.outputs[0].uses if op.type in ("Reshape", "Identity") else ()
    return any(op.type.startswith("FakeQuantWithMinMax") for op in users)


class _Inserter:
    def __init__(self, graph: Graph, delay: int | None, scope: str) -> None:
        self._graph, self._delay, self._scope = graph, delay, scope
        self._readers: dict[Operation, list[Operation]] = {}
        self._settled: set[Operation] = set()

    def note_readers(self) -> None:
        """The ops that later insertions add are no readers."""
        self._readers = {
            op: [user for user in op.outputs[0].uses if not user.name.startswith(_BYSTANDERS)]
            for op in self._graph.get_operations()
            if op.outputs
        }

    def _insert(
        self, op: Operation, quantize: Callable[..., Tensor], scope: str, leaf: str, *inside: Operation
    ) -> None:
        """Does nothing unless the ops `inside` are all in the scope that is to be quantized."""
        exact = op.outputs[0]
        if _is_rounded_later(exact) or not all(each.name.startswith(self._scope) for each in inside):
            return
        name = f"{scope}/{leaf}".removeprefix("/").removeprefix(self._graph.get_name_scope() + "/")
        rounded = result = quantize(exact, name_prefix=name)
        if self._delay and self._delay > 0:
            has_begun = tf.greater_equal(quantizers.step_counter(), self._delay, f"{name}/activate_quant")
            result = tf.cond(has_begun, lambda: rounded, lambda: exact, name=f"{name}/delayed_quant")
        reroute_ts(result, exact, self._readers[op])

    def _leads_to(self, op: Operation, *types: str) -> bool:
        return any(each.type in types for each in self._readers[op])

    def around_layer(self, layer: Layer, weights: Callable[..., Tensor], values: Callable[..., Tensor]) -> None:
        own, readers = _scope_of(layer.product.name), self._readers
        joint = _scope_of(own) if layer.shortcut else own
        if layer.weights:
            self._insert(layer.weights, weights, own, "weights_quant", *readers[layer.weights])
        if layer.output:
            self._insert(layer.output, partial(values, init_min=0.0), joint, "act_quant", layer.output)
            self._settled.add(layer.output)
        if layer.shortcut and layer.biased:
            self._insert(layer.biased, values, own, "conv_quant", layer.biased, *readers[layer.biased])
            self._settled.add(layer.biased)
            if not self._leads_to(layer.shortcut, *RECTIFIERS, "Identity"):
                self._insert(layer.shortcut, values, joint, "add_quant", layer.shortcut, *readers[layer.shortcut])
                self._settled.add(layer.shortcut)
        if (late := layer.late_shortcut) and not self._leads_to(late, *RECTIFIERS):
            self._insert(late, values, _scope_of(late.name), "post_activation_bypass_quant", late)
            self._settled.add(late)

    def _is_open(self, op: Operation) -> bool:
        is_arithmetic = op.type in _ARITHMETIC and op not in self._settled
        return is_arithmetic and [each.type in RECTIFIERS for each in op.outputs[0].uses] != [True]

    def _mixes_rounded_values(self, op: Operation) -> bool:
        waiting, seen = [op], {op}
        for each in filter(self._is_open, waiting):
            for source in (tensor.op for tensor in each.inputs):
                while source.type in _REARRANGING:
                    source = source.inputs[0].op
                if source.type == "FakeQuantWithMinMaxVars" or "delayed_quant/Merge" in source.name:
                    return True
                if source.type in _ARITHMETIC:
                    fresh = {tensor.op for tensor in source.inputs} - seen
                    seen |= fresh
                    waiting += fresh
        return False

    def after_arithmetic(self, values: Callable[..., Tensor]) -> None:
        for op in self._graph.get_operations():
            if self._mixes_rounded_values(op):
                kind = "AddV2" if is_plus_operator(op) else op.type
                self._insert(op, values, op.name, f"activation_{kind}_quant", op)


def Quantize(
    graph: Graph,
    is_training: bool,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int | None = None,
    vars_collection: str = "variables",
    scope: str | None = None,
) -> None:
    """Rounds each layer's weights and output, and the sums and products of rounded values."""
    shared: dict[str, Any] = {"is_training": is_training, "vars_collection": vars_collection}
    weights = partial(
        quantizers.LastValueQuantize, num_bits=weight_bits, narrow_range=True, symmetric=symmetric, **shared
    )
    values = partial(quantizers.MovingAvgQuantize, num_bits=activation_bits, ema_decay=ema_decay, **shared)
    inserter = _Inserter(graph, quant_delay, scope.removesuffix("/") + "/" if scope else "")
    with graph.as_default():
        inserter.note_readers()
        for layer in list(layers_in(graph.get_operations())):
            inserter.around_layer(layer, weights, partial(values, symmetric=symmetric))
        inserter.note_readers()
        inserter.after_arithmetic(values)


def _foldable(graph: Graph | None) -> Graph:
    graph = graph or tf.get_default_graph()
    for op in graph.get_operations():
        if "Apply" in op.type and op.definition and op.definition.writes:
            raise ValueError(
                f"The graph already trains, in {op.name}. Rewrite it before building the optimizer's step."
            )
    return graph


def experimental_create_training_graph(
    input_graph: Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int = 0,
    freeze_bn_delay: int | None = None,
    scope: str | None = None,
) -> None:
    """`create_training_graph`, with a choice of bits and scope. Batch norms freeze at step `freeze_bn_delay`."""
    graph = _foldable(input_graph)
    FoldBatchNorms(graph, True, freeze_bn_delay)
    Quantize(graph, True, weight_bits, activation_bits, symmetric, quant_delay=quant_delay, scope=scope)


def experimental_create_eval_graph(
    input_graph: Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = None,
    scope: str | None = None,
) -> None:
    """`create_eval_graph`, with a choice of bits and of a scope."""
    graph = _foldable(input_graph)
    FoldBatchNorms(graph, False)
    Quantize(graph, False, weight_bits, activation_bits, symmetric, quant_delay=quant_delay, scope=scope)


def create_training_graph(input_graph: Graph | None = None, quant_delay: int = 0) -> None:
    """Rewrites a graph, before its gradients are built, to round and to learn ranges from step `quant_delay` on."""
    experimental_create_training_graph(input_graph, quant_delay=quant_delay)


def create_eval_graph(input_graph: Graph | None = None) -> None:
    """Rewrites a graph to round to the ranges that a checkpoint holds."""
    experimental_create_eval_graph(input_graph)

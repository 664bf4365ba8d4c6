"""Recognizes layers in a graph, by looking back from where one may end.

The order in which they are found decides the names of the ranges' variables, so it is the one that checkpoints have.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stillflow.core.operation import Operation

PRODUCTS = ("Conv2D", "DepthwiseConv2dNative", "MatMul")
SUMS = ("Add", "AddV2")
RECTIFIERS = ("Relu", "Relu6")
FUSED_NORMS = ("FusedBatchNorm", "FusedBatchNormV3")
_VARIABLES = ("Variable", "VariableV2")


class Layer(NamedTuple):
    """The ops of one layer, as far as it has them."""

    product: Operation
    weights: Operation | None
    biased: Operation | None = None
    shortcut: Operation | None = None  # adds another tensor before the activation
    output: Operation | None = None
    late_shortcut: Operation | None = None  # adds one after it


Reader = Callable[[Operation], Layer | None]


def _behind(op: Operation, types: Iterable[str], *readers: Reader, order: tuple[int, ...] = (0,)) -> Layer | None:
    """If the op has one of the types, what the first reader finds at one of these inputs."""
    sources = (op.inputs[index].op for index in order) if op.type in types else ()
    return next(filter(None, (read(source) for source in sources for read in readers)), None)


def _is_weight(op: Operation) -> bool:
    """A variable's value, the joined parts of one, or weights that a batch norm was folded into."""
    if op.type != "Identity":
        return op.type in ("ReadVariableOp", "Mul")
    source = op.inputs[0].op
    source = source.inputs[0].op if source.type == "ConcatV2" and len(source.inputs) == 3 else source
    return (source.inputs[0].op if source.type == "Identity" else source).type in _VARIABLES


def _product(op: Operation) -> Layer | None:
    weights = filter(_is_weight, (each.op for each in op.inputs[::-1])) if op.type in PRODUCTS else ()
    return next((Layer(op, each) for each in weights), None)


def _perhaps_dilated(op: Operation) -> Layer | None:
    return _behind(op, ["BatchToSpaceND"], _product) or _product(op)


def _plainly_biased(op: Operation) -> Layer | None:
    layer = _behind(op, (*SUMS, "BiasAdd"), _perhaps_dilated, order=(0, 1))
    return layer and layer._replace(biased=op)


def _folded(op: Operation) -> Layer | None:
    """A training graph's folded batch norm: a factor, a correction and the bias."""

    def scaled(op: Operation) -> Layer | None:
        return _behind(op, ["Mul"], _perhaps_dilated, order=(1, 0))

    layer = _behind(op, SUMS, lambda op: _behind(op, SUMS, scaled, order=(0, 1)), order=(0, 1))
    return layer and layer._replace(biased=op)


def _biased(op: Operation) -> Layer | None:
    return _plainly_biased(op) or _folded(op) or _behind(op, ["Identity"], _folded)


def _with_shortcut(op: Operation) -> Layer | None:
    layer = _behind(op, SUMS, _biased, order=(0, 1))
    return layer and layer._replace(shortcut=op)


def _activated(op: Operation) -> Layer | None:
    layer = _behind(op, (*RECTIFIERS, "Identity"), _biased, _with_shortcut, _product)
    return layer and layer._replace(output=op)


def _ending_in_a_shortcut(op: Operation) -> Layer | None:
    layer = _behind(op, SUMS, _activated, order=(1, 0))
    return layer and layer._replace(late_shortcut=op)


def _ending_in_an_activation(op: Operation) -> Layer | None:
    feeds_a_norm = op.type == "Identity" and [each.type in FUSED_NORMS for each in op.outputs[0].uses] == [True]
    return None if feeds_a_norm else _activated(op)


def _ending_in_a_bias(op: Operation) -> Layer | None:
    layer = _plainly_biased(op) or _folded(op)
    return layer and layer._replace(output=op)


def _feeding_a_product(op: Operation) -> Layer | None:
    """The first half of a separable convolution."""
    if (layer := _behind(op, PRODUCTS, _perhaps_dilated, order=(0, 1))) is None:
        return None
    return Layer(
        layer.product, layer.weights if layer.weights and layer.weights.type != "Mul" else None, output=layer.product
    )


def layers_in(ops: list[Operation]) -> Iterator[Layer]:
    """Each layer once, in its longest form."""
    seen = set()
    for read in (_ending_in_a_shortcut, _ending_in_an_activation, _ending_in_a_bias, _feeding_a_product):
        for layer in filter(None, map(read, ops)):
            if layer.product not in seen:
                seen.add(layer.product)
                yield layer

"""Transforms that store weights, or compute, in eight bits."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.api.io import gfile
from stillflow.api.saving.graph_util import node_name
from stillflow.api.saving.inference_graphs import values_from_const
from stillflow.api.transforms.draft import (
    Draft,
    Node,
    attrs_of,
    control_inputs,
    data_inputs,
    is_dense_and_channels_last,
    text_attr,
)
from stillflow.api.transforms.tidying import sort_by_execution_order
from stillflow.core import dtypes, errors, registry
from stillflow.core.dtypes import float32, qint32, quint8
from stillflow.ops.quantized_ranges import Range, single

_BYTES: dict[str, Any] = {"T": quint8, "mode": "MIN_FIRST"}
# These give 32 bits, which are then narrowed.
_WIDENING = ("Add", "BiasAdd", "Conv2D", "MatMul", "Mul")
_KEEPING = ("AvgPool", "MaxPool", "Concat", "Relu", "Relu6", "Reshape", "ResizeBilinear")
# The input that is an axis or a shape, and so stays as it is.
_PLAIN_INPUT = {"Concat": 0, "Reshape": 1, "ResizeBilinear": 1}
_LEAST_WORTH_ROUNDING = 16
_LOGGED_RANGE = re.compile(r";([^;\n]+)__print__;__requant_min_max:\[([^\]\n]+)\]\[([^\]\n]+)\]")


def _weights(draft: Draft, least_size: int) -> Iterator[tuple[Node, np.ndarray, Range]]:
    for node in draft.of_type("Const"):
        values = values_from_const(node) if node.attr["dtype"].type == int(float32) else np.empty(0)
        # A mask of infinities has no range to divide.
        if values.size >= max(least_size, 1) and np.isfinite(values).all():
            yield node, values, Range(values.min(), max(values.max(), np.finfo(single).tiny))


def quantize_weights(draft: Draft, *, minimum_size: int = 1024) -> None:
    """Stores each large float constant as bytes, which a Dequantize of its name turns back."""
    for node, values, span in _weights(draft, minimum_size):
        span = Range(min(span.low, single(0)), span.high)
        parts = ("const", span.code(values, np.uint8), quint8), ("min", span.low, float32), ("max", span.high, float32)
        inputs = [draft.add_constant(f"{node.name}_quantized_{name}", *rest) for name, *rest in parts]
        draft.become(node, "Dequantize", inputs, **_BYTES)


def round_weights(draft: Draft, *, num_steps: int = 256) -> None:
    """Leaves each float constant so few distinct values that the file compresses well."""
    if num_steps < 1:
        raise errors.invalid(f"num_steps must be positive, not {num_steps}.")
    for node, values, (low, high) in _weights(draft, _LEAST_WORTH_ROUNDING):
        if width := (high - low) / single(num_steps):
            draft.set_value(node, low + width * (np.floor((values - low) / width) + single(0.5)))


def _ports(name: str) -> list[str]:
    return [f"{name}:{index}" for index in range(3)]


def _add_range(draft: Draft, prefix: str, ends: Iterable[Any], after: Sequence[str] = ()) -> list[str]:
    return [draft.add_constant(prefix + side, end, after=after) for side, end in zip(("min", "max"), ends)]


def _given_range(name: str, low: float | None, high: float | None) -> tuple[float, float] | None:
    if (low is None) != (high is None):
        raise errors.invalid(f"Give both {name}_min and {name}_max, or neither.")
    return None if low is None or high is None else (low, high)


class _Quantizer:
    """Rewrites float ops one by one. Each leaves a Dequantize of its name, which the next one looks behind."""

    def __init__(self, draft: Draft, fallback: tuple[float, float] | None) -> None:
        self._draft, self._fallback = draft, fallback
        self._measured: dict[str, list[str]] = {}

    def _codes(self, text: str, reader: Node) -> list[str]:
        draft, text = self._draft, text.removesuffix(":0")
        source = draft.nodes[node_name(text)]
        is_decoded = source.op == "Dequantize" and text_attr(source, "mode", "") == "MIN_FIRST"
        if is_decoded and source.attr["T"].type == int(quint8):
            return list(source.input[:3])
        if text not in self._measured:
            prefix, after = f"{reader.name}_eightbit/{text.replace(':', '__port__')}", [f"^{source.name}"]
            shape = draft.add_constant(f"{prefix}/reshape_dims", [-1], dtypes.int32, after)
            axes = draft.add_constant(f"{prefix}/reduction_dims", [0], dtypes.int32, after)
            flat = draft.add(f"{prefix}/reshape", "Reshape", [text, shape], T=float32)
            ends = [draft.add(f"{prefix}/{op.lower()}", op, [flat, axes], T=float32) for op in ("Min", "Max")]
            self._measured[text] = _ports(draft.add(f"{prefix}/quantize", "QuantizeV2", [text, *ends], **_BYTES))
        return self._measured[text]

    def _narrowed(self, wide: str) -> str:
        draft = self._draft
        if self._fallback:
            ends = _add_range(draft, f"{wide}/fallback_", self._fallback, [f"^{wide}"])
        else:
            ends = _ports(draft.add(f"{wide}/requant_range", "RequantizationRange", _ports(wide), Tinput=qint32))[:2]
        return draft.add(f"{wide}/requantize", "Requantize", _ports(wide) + ends, Tinput=qint32, out_type=quint8)

    def rewrite(self, node: Node) -> None:
        definition: Any = registry.lookup(f"Quantized{node.op}")
        inputs, triples = data_inputs(node), []
        for index, text in enumerate(inputs):
            if index != _PLAIN_INPUT.get(node.op):
                triples.append(self._codes(text, node))
                inputs[index] = triples[-1][0]
        ends = [each[1:] for each in triples]
        inputs += [end for group in (zip(*ends) if node.op == "Concat" else ends) for end in group]
        types = {each.type_attr: quint8 for each in definition.inputs if each.type_attr and not each.preferred}
        types[definition.outputs[0].type_attr] = qint32 if node.op in _WIDENING else quint8
        attrs = attrs_of(node, *definition.coercions) | types
        name = self._draft.add(f"{node.name}/eightbit", definition.type, inputs + control_inputs(node), **attrs)
        self._draft.become(node, "Dequantize", _ports(self._narrowed(name) if node.op in _WIDENING else name), **_BYTES)

    def use_trained_range(self, node: Node) -> None:
        """For a fake quantization. If a narrowing comes just before it, that takes its range."""
        draft, (text, *ends) = self._draft, data_inputs(node)
        before = draft.private_source(node, 0, "Dequantize")
        if before is not None and (narrowing := draft.source(before, 0)).op == "Requantize":
            narrowing.input[3:5], codes = ends, narrowing.name
        else:
            codes = draft.add(f"{node.name}_eightbit/quantize", "QuantizeV2", [text, *ends], **_BYTES)
        draft.become(node, "Dequantize", _ports(codes), **_BYTES)


def quantize_nodes(
    draft: Draft,
    *,
    ignore_op: Sequence[str] = (),
    input_min: float | None = None,
    input_max: float | None = None,
    fallback_min: float | None = None,
    fallback_max: float | None = None,
) -> None:
    """Replaces the float ops that have eight-bit forms. With an input range, the placeholders take bytes."""
    quantizer = _Quantizer(draft, _given_range("fallback", fallback_min, fallback_max))
    if fed := _given_range("input", input_min, input_max):
        floats = [node for node in draft.of_type("Placeholder") if node.attr["dtype"].type == int(float32)]
        names = {node.name: draft.free_name(f"{node.name}_eightbit/dequantize") for node in floats}
        draft.redirect(names)
        for node in floats:
            node.attr["dtype"].type = int(quint8)
            ends = _add_range(draft, f"{node.name}_eightbit/", fed)
            draft.add(names[node.name], "Dequantize", [node.name, *ends], **_BYTES)
    sort_by_execution_order(draft)
    for node in draft.of_type(*_WIDENING, *_KEEPING, "FakeQuantWithMinMaxVars"):
        if node.op in ignore_op or node.name in draft.inputs:
            continue
        if node.op == "FakeQuantWithMinMaxVars":
            if all(draft.constant_input(node, index) is not None for index in (1, 2)):
                quantizer.use_trained_range(node)
        elif node.attr["T"].type == int(float32) and is_dense_and_channels_last(node):
            quantizer.rewrite(node)
    draft.drop_abandoned()


def freeze_requantization_ranges(
    draft: Draft, *, min_max_log_file: str, min_percentile: float = 5, max_percentile: float = 5
) -> None:
    """Makes ranges constants, from what `insert_logging` printed. The percentiles leave out the extremes."""
    logged = defaultdict(list)
    for name, *ends in _LOGGED_RANGE.findall(
        gfile.read_file_to_string(min_max_log_file, True).decode(errors="replace")
    ):
        logged[name].append(list(map(float, ends)))
    if not logged:
        raise errors.invalid(
            f"{min_max_log_file} holds no ranges. Log them with "
            'insert_logging(op=RequantizationRange, show_name=true, message="__requant_min_max:").'
        )
    replacements: dict[str, str] = {}
    for node in draft.of_type("RequantizationRange"):
        if rows := logged.get(node.name):
            shares = min_percentile / 100, 1 - max_percentile / 100
            places = np.clip([int(len(rows) * share + 0.5) for share in shares], 0, len(rows) - 1)
            ends = _add_range(draft, f"{node.name}/frozen_", np.sort(rows, 0)[places, [0, 1]])
            replacements |= {node.name: ends[0], f"{node.name}:1": ends[1]}
    draft.redirect(replacements)
    draft.drop_abandoned()

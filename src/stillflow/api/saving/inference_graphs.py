"""`optimize_for_inference_lib` and `strip_unused_lib`: a frozen graph cut down to what serving needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.saving import graph_util
from stillflow.api.saving.graph_util import node_name
from stillflow.core import dtypes
from stillflow.core.kinds import Message
from stillflow.core.suggestions import did_you_mean
from stillflow.formats import protos, tensor_proto

# For each kind of batch norm: its epsilon attr, and the inputs that hold its mean, variance, offset and scale.
_BATCH_NORMS = {
    "BatchNormWithGlobalNormalization": ("variance_epsilon", (1, 2, 3, 4)),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), ("epsilon", (3, 4, 2, 1))),
}
_DEFAULT_EPSILON = 1e-4


def strip_unused(
    input_graph_def: Message,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: Any,
) -> Message:
    """A GraphDef of what the outputs need, with the named inputs made placeholders.

    `placeholder_type_enum` is the number of their type, or a list with one for each.
    """
    graph_def = protos.GraphDef.FromString(input_graph_def.SerializeToString())
    nodes = {node.name: node for node in graph_def.node}
    for index, name in enumerate(input_node_names):
        if ":" in name:
            raise ValueError(f"{name!r} names a tensor. Give its op, {node_name(name)!r}.")
        if name not in nodes:
            raise KeyError(f"The input node {name!r} is not in the graph.{did_you_mean(name, nodes)}")
        node = nodes[name]
        shapes = {key: node.attr[key] for key in ("_output_shapes", "shape") if key in node.attr}
        node.CopyFrom(protos.NodeDef(name=name, op="Placeholder", attr=shapes))
        kind = placeholder_type_enum[index] if isinstance(placeholder_type_enum, list) else placeholder_type_enum
        node.attr["dtype"].type = int(kind)
    return graph_util.extract_sub_graph(graph_def, output_node_names)


def ensure_graph_is_valid(graph_def: Message) -> None:
    """Raises ValueError if two nodes share a name, or if a node reads one that is not there."""
    counts = Counter(node.name for node in graph_def.node)
    for node in graph_def.node:
        if counts[node.name] > 1:
            raise ValueError(f"Several nodes are named {node.name!r}.")
        if lacking := [text for text in node.input if node_name(text) not in counts]:
            raise ValueError(f"The input {lacking[0]!r} of {node.name!r} is not in the graph.")


def values_from_const(node_def: Message) -> np.ndarray:
    """The value of a Const node, as an array."""
    if node_def.op != "Const":
        raise ValueError(f"{node_def.name!r} is a {node_def.op}, not a Const.")
    return np.array(tensor_proto.proto_to_array(node_def.attr["value"].tensor))


def affine_form(norm: Any, nodes: dict[str, Any]) -> tuple[np.ndarray, np.ndarray] | None:
    """The factor and the offset that a batch norm comes down to, if its statistics are constants."""
    epsilon_attr, positions = _BATCH_NORMS[norm.op]
    is_fused, statistics = norm.op.startswith("Fused"), [nodes[node_name(norm.input[each])] for each in positions]
    is_training = is_fused and ("is_training" not in norm.attr or norm.attr["is_training"].b)
    if is_training or any(each.op != "Const" for each in statistics):
        return None
    mean, variance, offset, scale = (values_from_const(each).astype(np.float64) for each in statistics)
    epsilon = norm.attr[epsilon_attr].f if epsilon_attr in norm.attr else _DEFAULT_EPSILON
    factor = (scale if is_fused or norm.attr["scale_after_normalization"].b else 1) / np.sqrt(variance + epsilon)
    return factor, offset - mean * factor


def _fold(norm: Any, nodes: dict[str, Any], reads: Counter[str], graph_def: Any) -> list[str]:
    """Scales the convolution's weights and turns the norm into a BiasAdd. Gives the constants that it let go."""
    conv = nodes[node_name(norm.input[0])]
    if conv.op not in ("Conv2D", "DepthwiseConv2dNative") or (affine := affine_form(norm, nodes)) is None:
        return []
    weights, statistics = nodes[node_name(conv.input[1])], list(map(node_name, norm.input[1:5]))
    if reads[conv.name] > 1 or reads[weights.name] > 1 or reads[f"{norm.name}:"] or weights.op != "Const":
        return []
    kernel, (factor, offset) = values_from_const(weights), affine
    kind = dtypes.as_dtype(kernel.dtype)
    graph_util.write_constant(weights, kernel * factor.reshape(-1, kernel.shape[3]), kind)
    bias = graph_def.node.add(name=f"{conv.name}_bn_offset")
    graph_util.write_constant(bias, offset, kind)
    attrs = {key: conv.attr[key] for key in ("T", "data_format") if key in conv.attr}
    norm.CopyFrom(protos.NodeDef(name=norm.name, op="BiasAdd", input=[conv.name, bias.name], attr=attrs))
    return statistics


def fold_batch_norms(input_graph_def: Message) -> Message:
    """A copy of a frozen graph with each batch norm after a convolution folded into its weights and a bias."""
    graph_def = protos.GraphDef.FromString(input_graph_def.SerializeToString())
    ensure_graph_is_valid(graph_def)
    nodes = {node.name: node for node in graph_def.node}
    inputs = [text.removesuffix(":0") for node in graph_def.node for text in node.input]
    # Reads of a node's later outputs are counted under "name:" as well.
    reads = Counter([*map(node_name, inputs), *(f"{node_name(text)}:" for text in inputs if ":" in text)])
    norms = [node for node in nodes.values() if node.op in _BATCH_NORMS]
    unused = {name for norm in norms for name in _fold(norm, nodes, reads, graph_def)}
    unused -= {node_name(text) for node in graph_def.node for text in node.input}
    kept = [node for node in graph_def.node if node.name not in unused]
    return protos.GraphDef(node=kept, library=graph_def.library, versions=graph_def.versions)


def optimize_for_inference(
    input_graph_def: Message,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
    toco_compatible: bool = False,
) -> Message:
    """The result always suits TOCO, since resizing and padding are never fused into a convolution."""
    ensure_graph_is_valid(input_graph_def)
    stripped = strip_unused(input_graph_def, input_node_names, output_node_names, placeholder_type_enum)
    return fold_batch_norms(graph_util.remove_training_nodes(stripped, output_node_names))

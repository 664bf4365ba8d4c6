"""Transforms that do work ahead of time, or join neighbouring ops into one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillflow.api.saving.graph_util import node_name
from stillflow.api.saving.importer import import_graph_def
from stillflow.api.saving.inference_graphs import affine_form, values_from_const
from stillflow.api.transforms.draft import (
    Draft,
    Node,
    attrs_of,
    control_inputs,
    data_inputs,
    is_dense_and_channels_last,
    is_set,
    text_attr,
)
from stillflow.api.transforms.tidying import remove_attribute
from stillflow.core import dtypes, errors, roles
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import known_values

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")
_KEPT_ROLES = {*roles.ROUTING, roles.PLACEHOLDER, roles.LOOP_CONDITION, roles.VARIABLE}


def _is_pure(op: Operation) -> bool:
    definition = op.definition
    if definition is None or definition.stateful or "ctx" in definition.keywords or op.role in _KEPT_ROLES:
        return False
    return bool(op.outputs) and all(each.dtype.is_numpy_compatible for each in op.outputs)


def _size_in_bytes(tensor: Tensor) -> int:
    return math.prod(extent or 1 for extent in tensor.extents or ()) * tensor.dtype.size


def _as_placeholders(draft: Draft) -> None:
    for name in draft.inputs:
        node = draft.nodes.get(name)
        if node is None or node.op not in ("Placeholder", "PlaceholderWithDefault"):
            raise errors.invalid(f"The input {name!r} must be a placeholder; strip_unused_nodes makes it one.")
        node.op, node.input[:] = "Placeholder", []


def fold_constants(
    draft: Draft,
    *,
    clear_output_shapes: bool = True,
    exclude_op: Sequence[str] = (),
    exclude_node: Sequence[str] = (),
    max_constant_size_in_bytes: int = 10 << 20,
) -> None:
    """Replaces what follows from constants and static shapes by its value, under the same name."""
    if clear_output_shapes:
        remove_attribute(draft, attribute_name="_output_shapes")
    _as_placeholders(draft)
    draft.drop_unneeded()
    with Graph().as_default() as graph:
        try:
            import_graph_def(draft.graph_def(), name="")
        except ValueError as error:
            raise errors.invalid(str(error)) from None
    values: dict[Operation, list[Any]] = {}
    # What a folded op must still wait for, which keeps it inside its loop or branch.
    awaited: dict[Operation, set[str]] = {}
    for op in graph.get_operations():
        sources, found = [each.op for each in op.inputs], None
        if op.type == "Const":
            found = [op.attrs["value"]]
        elif op.type in exclude_op or op.name in exclude_node:
            continue
        elif op.type in known_values.FROM_SHAPES:
            found = known_values.from_shapes(op)
        elif _is_pure(op) and max(map(_size_in_bytes, op.outputs)) <= max(
            [max_constant_size_in_bytes, *map(_size_in_bytes, op.inputs)]
        ):
            found = known_values.compute(op, [values.get(each) for each in sources])
        if found is not None:
            values[op] = found
            awaited[op] = set().union(*(awaited.get(each, {f"^{each.name}"}) for each in sources + op.control_inputs))
    replacements = {}
    for op, found in values.items():
        if op.type != "Const" and all(each.nbytes <= max_constant_size_in_bytes for each in found):
            node = draft.nodes[op.name]
            for index, value in enumerate(found[1:], 1):
                kind, name = op.outputs[index].dtype, f"{op.name}/output_{index}"
                replacements[f"{op.name}:{index}"] = draft.add_constant(name, value, kind, sorted(awaited[op]))
            draft.become(node, "Const", dtype=op.outputs[0].dtype)
            node.input[:] = sorted(awaited[op])
            draft.set_value(node, found[0])
    draft.redirect(replacements)
    draft.drop_unneeded()


def _channel_count(draft: Draft, product: Node | None) -> int | None:
    """How many channels a product gives, if its weights are a constant that nothing else uses."""
    weights = product and draft.private_source(product, 1, "Const")
    if product is None or weights is None:
        return None
    extents = [each.size for each in weights.attr["value"].tensor.tensor_shape.dim]
    if product.op == "DepthwiseConv2dNative":
        return extents[2] * extents[3]
    return extents[0 if is_set(product, "transpose_b") else -1]


def _scale_weights(draft: Draft, product: Node, factor: np.ndarray) -> None:
    weights = draft.source(product, 1)
    kernel = values_from_const(weights)
    draft.set_value(
        weights, kernel * (factor[:, None] if is_set(product, "transpose_b") else factor.reshape(-1, kernel.shape[-1]))
    )


def fold_batch_norms(draft: Draft) -> None:
    """Moves a multiplication by a constant vector into the weights of the product before it."""
    for node in draft.of_type("Mul"):
        product, factor = draft.private_source(node, 0, *_CONVOLUTIONS, "MatMul"), draft.constant_input(node, 1)
        if product is None or factor is None or text_attr(product, "data_format", "NHWC") != "NHWC":
            continue
        if factor.shape == (_channel_count(draft, product),):
            _scale_weights(draft, product, factor)
            draft.become(node, product.op, product.input, **product.attr)
    draft.drop_abandoned()


def _add_offset(draft: Draft, conv: Node, factor: np.ndarray, offset: np.ndarray, name: str) -> str:
    _scale_weights(draft, conv, factor)
    kind = dtypes.as_dtype(conv.attr["T"].type)
    bias = draft.add_constant(f"{conv.name}_bn_offset", offset, kind, control_inputs(draft.source(conv, 1)))
    return draft.add(name, "BiasAdd", [conv.name, bias], **attrs_of(conv, "T", "data_format"))


def _fold_norm(draft: Draft, norm: Node, factor: np.ndarray, offset: np.ndarray) -> None:
    before = draft.private_source(norm, 0, *_CONVOLUTIONS, "BatchToSpaceND", "ConcatV2")
    if before is None:
        return
    if before.op in _CONVOLUTIONS:
        if _channel_count(draft, before) == len(factor):
            added = draft.nodes.pop(_add_offset(draft, before, factor, offset, f"{norm.name}_folded"))
            draft.become(norm, added.op, added.input, **added.attr)
        return
    is_join = before.op == "ConcatV2"
    count = len(data_inputs(before)) - 1 if is_join else 1
    convs: list[Any] = [draft.private_source(before, index, *_CONVOLUTIONS) for index in range(count)]
    widths: list[Any] = [_channel_count(draft, each) for each in convs]
    axis = draft.constant_input(before, count) if is_join else 0
    if (
        None in widths
        or axis is None
        or any(text_attr(each, "data_format", "NHWC") != "NHWC" for each in (norm, *convs))
    ):
        return
    starts = np.cumsum([0, *widths]) * (axis in (3, -1))
    for index, conv in enumerate(convs):
        part, name = slice(starts[index], starts[index] + widths[index]), f"{before.name}_bn_in{index}"
        before.input[index] = _add_offset(
            draft, conv, factor[part], offset[part], name if is_join else f"{conv.name}/biasadd"
        )
    draft.become(norm, before.op, before.input, **before.attr)


def fold_old_batch_norms(draft: Draft) -> None:
    """Moves a FusedBatchNorm, or its forerunner, into the weights of the convolutions before it and a BiasAdd."""
    inputs = (text for node in draft.nodes.values() for text in node.input)
    with_statistics_read = {node_name(text) for text in inputs if ":" in text.removesuffix(":0")}
    for norm in draft.of_type("BatchNormWithGlobalNormalization", "FusedBatchNorm"):
        if norm.name not in with_statistics_read and (affine := affine_form(norm, draft.nodes)):
            _fold_norm(draft, norm, *affine)
    draft.drop_abandoned()


def flatten_atrous_conv(draft: Draft) -> None:
    """Makes a convolution between SpaceToBatchND and BatchToSpaceND a plain one, with zeros in its filter."""
    for node in draft.of_type("BatchToSpaceND"):
        conv = draft.private_source(node, 0, *_CONVOLUTIONS)
        spread = conv and draft.private_source(conv, 0, "SpaceToBatchND")
        if conv is None or spread is None or _channel_count(draft, conv) is None:
            continue
        rates, paddings, crops = (draft.constant_input(*each) for each in ((spread, 1), (spread, 2), (node, 2)))
        if rates is None:
            continue
        kernel = values_from_const(draft.source(conv, 1))
        wide = np.zeros((*(np.subtract(kernel.shape[:2], 1) * rates + 1), *kernel.shape[2:]), kernel.dtype)
        wide[:: rates[0], :: rates[1]] = kernel
        draft.set_value(draft.source(conv, 1), wide)
        is_valid = paddings is not None and crops is not None and np.array_equal(paddings, crops)
        attrs = attrs_of(conv, "T", "strides", "data_format", "use_cudnn_on_gpu")
        draft.become(node, conv.op, [spread.input[0], conv.input[1]], padding="VALID" if is_valid else "SAME", **attrs)
    draft.drop_abandoned()


def _fuse(draft: Draft, resizes: bool, pads: bool) -> None:
    for conv in filter(is_dense_and_channels_last, draft.of_type("Conv2D")):
        pad = draft.private_source(conv, 0, "MirrorPad") if pads else conv
        resize = pad and draft.private_source(pad, 0, "ResizeBilinear") if resizes else pad
        if pad is None or resize is None or is_set(resize, "half_pixel_centers"):
            continue
        attrs = attrs_of(conv, "T", "padding", "strides") | {"mode": text_attr(pad, "mode", "REFLECT")}
        margins = (
            pad.input[1] if pads else draft.add_constant(f"{conv.name}_dummy_paddings", np.zeros((4, 2)), dtypes.int32)
        )
        if resizes:
            attrs["resize_align_corners"] = is_set(resize, "align_corners")
        inputs = [*resize.input[: 1 + resizes], margins, conv.input[1]]
        draft.become(conv, "FusedResizeAndPadConv2D" if resizes else "FusedPadConv2D", inputs, **attrs)
    draft.drop_abandoned()


def fuse_pad_and_conv(draft: Draft) -> None:
    """Joins a MirrorPad and the Conv2D after it."""
    _fuse(draft, resizes=False, pads=True)


def fuse_resize_and_conv(draft: Draft) -> None:
    """Joins a ResizeBilinear and the Conv2D after it."""
    _fuse(draft, resizes=True, pads=False)


def fuse_resize_pad_and_conv(draft: Draft) -> None:
    """Joins a ResizeBilinear, a MirrorPad and a Conv2D."""
    _fuse(draft, resizes=True, pads=True)

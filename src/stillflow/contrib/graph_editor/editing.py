"""Copying ops and changing their inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stillflow.api.array import creation
from stillflow.contrib.graph_editor import selection
from stillflow.contrib.graph_editor.selection import SubGraphView, listed, listed_ops
from stillflow.core import nest
from stillflow.core.graph import Graph
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor


def _check_fits(new: Tensor, old: Tensor) -> None:
    if not (new.dtype.base_dtype is old.dtype.base_dtype and new.shape.is_compatible_with(old.shape)):
        raise ValueError(f"{new!r} cannot take the place of {old!r}: their types and shapes must agree.")


def reroute_ts(ts0: Any, ts1: Any, can_modify: Any = None, cannot_modify: Any = None) -> int:
    """Makes what consumes each of `ts1` consume its partner in `ts0`. Gives the number of changed inputs."""
    news, olds = listed(ts0), listed(ts1)
    if len(news) != len(olds):
        raise ValueError(f"Got {len(news)} tensors to take the place of {len(olds)}.")
    allowed, barred = None if can_modify is None else set(listed_ops(can_modify)), set(listed_ops(cannot_modify))
    changes = []
    for new, old in zip(news, olds):
        _check_fits(new, old)
        users = {op for op in old.uses if op not in barred and (allowed is None or op in allowed) and new is not old}
        changes += [(op, index, new) for op in users for index, each in enumerate(op.inputs) if each is old]
    for op, index, new in changes:
        op.replace_input(index, new)
    return len(changes)


def add_control_inputs(op: Operation, cops: Any) -> None:
    sources = listed_ops(cops)
    if repeated := [each.name for each in sources if each in op.control_inputs]:
        raise ValueError(f"{repeated[0]} is a control input of {op.name} already.")
    op.add_control_inputs(sources)


class TransformerInfo:
    """Leads from originals to their copies, and back."""

    def __init__(self, ops: dict[Operation, Operation]) -> None:
        # Programs read these two by TensorFlow's private names.
        self._transformed_ops = ops
        self._transformed_ts = {old: new for op, copy in ops.items() for old, new in zip(op.outputs, copy.outputs)}

    def _pairs(self) -> dict[Any, Any]:
        return {**self._transformed_ops, **self._transformed_ts}

    def transformed(self, original: Any, missing_fn: Any = None) -> Any:
        return _looked_up(self._pairs(), original, missing_fn)

    def original(self, transformed: Any, missing_fn: Any = None) -> Any:
        return _looked_up({new: old for old, new in self._pairs().items()}, transformed, missing_fn)


def _looked_up(pairs: dict[Any, Any], keys: Any, missing: Any) -> Any:
    table = pairs | {key.name: value for key, value in pairs.items()}
    return nest.map_structure(lambda key: table[key] if key in table else missing and missing(key), keys)


def _add_to_collections(info: TransformerInfo, source: Graph, target: Graph, renamed: Any) -> None:
    pairs = info._pairs()
    standard = {getattr(GraphKeys, name) for name in dir(GraphKeys) if isinstance(getattr(GraphKeys, name), str)}
    for key in source.get_all_collection_keys():
        for item in source.get_collection(key):
            if isinstance(item, Operation | Tensor) and item in pairs:
                target.add_to_collection(key if key in standard else renamed(key), pairs[item])


def copy_with_input_replacements(
    sgv: Any,
    replacement_ts: Mapping[Tensor, Tensor],
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    view = selection.make_view(sgv)
    source: Any = view.graph
    graph, copies, tensors = dst_graph or source, {}, {}
    before, after = (scope and scope.removesuffix("/") + "/" for scope in (src_scope, dst_scope))
    if after and not reuse_dst_scope:
        after = graph.unique_name(after[:-1]) + "/"

    def renamed(name: str) -> str:
        if not name.startswith(before):
            raise ValueError(f"{name} is not inside src_scope={src_scope!r}.")
        return after + name.removeprefix(before)

    for each in view.inputs:
        if each in replacement_ts or graph is source:
            tensors[each] = replacement_ts.get(each, each)
        else:
            with graph.as_default():
                name = f"geph__{each.op.name.rpartition('/')[2]}_{each.value_index}"
                tensors[each] = creation.placeholder(each.dtype, each.shape, name)
    for op in sorted(view.ops, key=lambda op: op.id):
        # An input that is made later, such as a loop's back edge, is put right below.
        inputs = [tensors.get(each, each) for each in op.inputs]
        kinds, name = [each.dtype for each in op.outputs], graph.unique_name(renamed(op.name))
        copies[op] = graph.add_op(op.type, inputs, kinds, name, dict(op.attrs), device=op.device)
        for old, new in zip(op.outputs, copies[op].outputs):
            new.set_shape(old.shape)
            tensors[old] = new
    for op, copy in copies.items():
        for index, each in enumerate(op.inputs):
            if copy.inputs[index] is not tensors[each]:
                copy.replace_input(index, tensors[each])
        copy.add_control_inputs(
            copies.get(each, each) for each in op.control_inputs if each in copies or graph is source
        )
    info = TransformerInfo(copies)
    if copies:
        _add_to_collections(info, source, graph, renamed)
    return SubGraphView([copies[op] for op in view.ops]), info


def graph_replace(
    target_ts: Any,
    replacement_ts: Mapping[Tensor, Tensor],
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> Any:
    """`target_ts` as they would be if computed from the replacements."""
    if wrong := [each for each in replacement_ts if not isinstance(each, Tensor)]:
        raise TypeError(
            f"Only tensors can be replaced, not {wrong[0]!r}. For a variable, give tf.convert_to_tensor of it."
        )
    targets = nest.flatten(target_ts)
    followers = selection.ControlOutputs(targets[0].graph)
    after = set(selection.get_forward_walk_ops(list(replacement_ts), control_outputs=followers))
    between = [op for op in selection.get_backward_walk_ops(targets, control_inputs=True) if op in after]
    if not between:
        raise ValueError("The targets do not depend on any of the tensors to replace.")
    _, info = copy_with_input_replacements(between, replacement_ts, None, dst_scope, src_scope, reuse_dst_scope)
    return info.transformed(target_ts, lambda tensor: tensor)

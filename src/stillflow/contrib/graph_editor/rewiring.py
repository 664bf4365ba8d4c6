"""Changing the inputs of existing ops. A session that has already run them does not see the change."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.api.array import creation
from stillflow.contrib.graph_editor import elements, selection
from stillflow.contrib.graph_editor.elements import ControlOutputs, Elements, make_list_of_op, make_list_of_t
from stillflow.contrib.graph_editor.views import SubGraphView, make_view
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor

Views = tuple[SubGraphView, SubGraphView]


def _pairs(news: Elements, olds: Elements) -> list[tuple[Tensor, Tensor]]:
    news, olds = make_list_of_t(news), make_list_of_t(olds)
    if len(news) != len(olds):
        raise ValueError(f"Got {len(news)} tensors to take the place of {len(olds)}.")
    elements.check_one_graph(news + olds)
    for new, old in zip(news, olds):
        if not (new.dtype.base_dtype is old.dtype.base_dtype and new.shape.is_compatible_with(old.shape)):
            raise ValueError(f"{new!r} cannot take the place of {old!r}: their types and shapes must agree.")
    return list(zip(news, olds))


def _replace(pairs: Iterable[tuple[Tensor, Tensor]], only: Elements | None, never: Elements | None) -> int:
    allowed, barred = None if only is None else set(make_list_of_op(only)), set(make_list_of_op(never or ()))
    changes = []
    for new, old in pairs:
        users = {op for op in old.uses if op not in barred and (allowed is None or op in allowed) and new is not old}
        changes += [(op, index, new) for op in users for index, each in enumerate(op.inputs) if each is old]
    for op, index, new in sorted(changes, key=lambda change: change[0].id):
        op.replace_input(index, new)
    return len(changes)


def reroute_ts(
    ts0: Elements, ts1: Elements, can_modify: Elements | None = None, cannot_modify: Elements | None = None
) -> int:
    """Makes what consumes each of `ts1` consume its partner in `ts0`. Gives the number of changed inputs."""
    return _replace(_pairs(ts0, ts1), can_modify, cannot_modify)


def swap_ts(
    ts0: Elements, ts1: Elements, can_modify: Elements | None = None, cannot_modify: Elements | None = None
) -> int:
    """Makes each two partners exchange their consumers. Gives the number of changed inputs."""
    pairs = _pairs(ts0, ts1)
    return _replace(pairs + [(old, new) for new, old in pairs], can_modify, cannot_modify)


def _take_inputs(view: SubGraphView, inputs: list[Tensor], passthroughs: list[Tensor]) -> None:
    moved = dict(zip(view.inputs, inputs))
    view.outputs = [moved.get(each, each) if view.is_passthrough(each) else each for each in view.outputs]
    view.inputs, view.passthroughs = list(inputs), list(passthroughs)


def _move_inputs(first: Any, second: Any, swaps: bool) -> Views:
    first, second = make_view(first), make_view(second)
    readers = first.ops + second.ops + elements.get_consuming_ops(first.passthroughs + second.passthroughs)
    (swap_ts if swaps else reroute_ts)(first.inputs, second.inputs, readers)
    others = second.inputs, second.passthroughs
    _take_inputs(second, first.inputs, first.passthroughs)
    if swaps:
        _take_inputs(first, *others)
    return first, second


def _move_outputs(first: Any, second: Any, swaps: bool) -> Views:
    first, second = make_view(first), make_view(second)
    (swap_ts if swaps else reroute_ts)(first.outputs, second.outputs, cannot_modify=first.ops + second.ops)
    return first, second


def reroute_inputs(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements) -> Views:
    """Gives the second view the inputs of the first."""
    return _move_inputs(sgv0, sgv1, swaps=False)


def swap_inputs(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements) -> Views:
    """Gives each view the inputs of the other."""
    return _move_inputs(sgv0, sgv1, swaps=True)


def reroute_outputs(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements) -> Views:
    """Makes the consumers of the second view read the first."""
    return _move_outputs(sgv0, sgv1, swaps=False)


def swap_outputs(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements) -> Views:
    """Makes the consumers of each view read the other."""
    return _move_outputs(sgv0, sgv1, swaps=True)


def reroute_ios(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements) -> Views:
    """`reroute_outputs`, and then `reroute_inputs`."""
    return reroute_inputs(*reroute_outputs(sgv0, sgv1))


def swap_ios(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements) -> Views:
    """Makes the two views change places."""
    return swap_inputs(*swap_outputs(sgv0, sgv1))


def _controls(op: Operation, cops: Elements, are_present: bool) -> list[Operation]:
    if not isinstance(op, Operation):
        raise TypeError(f"Expected an op, not {op!r}.")
    sources = make_list_of_op(cops, allow_graph=False)
    if wrong := [each.name for each in sources if (each in op.control_inputs) != are_present]:
        raise ValueError(f"{wrong[0]} is {'not' if are_present else 'already'} a control input of {op.name}.")
    return sources


def add_control_inputs(op: Operation, cops: Elements) -> None:
    """Makes an op wait for others."""
    sources = _controls(op, cops, are_present=False)
    op.add_control_inputs(sources)


def remove_control_inputs(op: Operation, cops: Elements) -> None:
    """Makes an op no longer wait for others."""
    removed = _controls(op, cops, are_present=True)
    op.control_inputs = [each for each in op.control_inputs if each not in removed]


def detach_control_inputs(sgv: SubGraphView | Elements) -> None:
    """Cuts the control edges that enter a view."""
    inside = set(make_view(sgv).ops)
    for op in inside:
        op.control_inputs = [each for each in op.control_inputs if each in inside]


def detach_control_outputs(sgv: SubGraphView | Elements, control_outputs: ControlOutputs) -> None:
    """Cuts the control edges that leave a view."""
    selection.check_cios(control_ios=control_outputs)
    inside = set(make_view(sgv).ops)
    for op in {follower for each in inside for follower in control_outputs.get(each)} - inside:
        op.control_inputs = [each for each in op.control_inputs if each not in inside]


def detach_inputs(sgv: SubGraphView | Elements, control_inputs: bool = False) -> tuple[SubGraphView, list[Tensor]]:
    """Makes a view read new placeholders. Gives the view and those."""
    view = make_view(sgv)
    with view.graph.as_default():
        stand_ins = [creation.placeholder(each.dtype, name=elements.placeholder_name(each)) for each in view.inputs]
    swap_inputs(view, stand_ins)
    if control_inputs:
        detach_control_inputs(view)
    return view, stand_ins


def detach_outputs(
    sgv: SubGraphView | Elements, control_outputs: ControlOutputs | None = None
) -> tuple[SubGraphView, list[Tensor]]:
    """Makes a view's consumers read new placeholders. Gives a view of the outputs that were in use, and those."""
    view = make_view(sgv)
    view = view.remap_outputs([each for each in view.outputs if each.uses])
    with view.graph.as_default():
        stand_ins = list(map(elements.make_placeholder_from_tensor, view.outputs))
    reroute_ts(stand_ins, view.outputs, cannot_modify=view.ops)
    if control_outputs is not None:
        detach_control_outputs(view, control_outputs)
    return view, stand_ins


def detach(
    sgv: SubGraphView | Elements,
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> tuple[SubGraphView, list[Tensor], list[Tensor]]:
    """Cuts a view loose on both sides. Gives it, and the placeholders for its inputs and for its outputs."""
    backwards, followers = selection.check_cios(control_inputs, control_outputs, control_ios)
    view, for_inputs = detach_inputs(sgv, backwards)
    return view, for_inputs, detach_outputs(view, followers)[1]


def connect(sgv0: SubGraphView | Elements, sgv1: SubGraphView | Elements, disconnect_first: bool = False) -> Views:
    """Makes the outputs of the first view the inputs of the second."""
    first, second = make_view(sgv0), make_view(sgv1)
    if disconnect_first:
        detach_outputs(first)
    reroute_inputs(SubGraphView(passthrough_ts=first.outputs), second)
    return first, second


def bypass(sgv: SubGraphView | Elements) -> tuple[SubGraphView, list[Tensor]]:
    """Makes a view's consumers read its inputs. Gives the view, and the placeholders that it now reads."""
    view = make_view(sgv)
    inputs = list(view.inputs)
    _pairs(inputs, view.outputs)
    stand_ins = detach_inputs(view)[1]
    reroute_ts(inputs, view.outputs)
    return view, stand_ins
